"""Settings, read from the environment."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from redis.connection import parse_url

from equipoint.common import limits
from equipoint.errors import InvalidInput


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Secrets = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]
Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="EQUIPOINT_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    redis_url: SecretStr | None = Field(default=None, validation_alias="REDIS_URL")
    data: Path = Path(".equipoint")
    device: Literal["auto", "cpu", "cuda"] = "auto"

    api_keys: Secrets = []
    read_keys: Secrets = []
    hosts: Names = []

    store_bytes: int = Field(default=2 << 30, ge=0)
    max_work: float = Field(default=limits.MAX_WORK, gt=0)
    max_queued: int = Field(default=1_000, ge=1)
    body_bytes: int = Field(default=64 << 20, ge=1)
    task_seconds: float = Field(default=30, gt=0)
    task_bytes: int = Field(default=1 << 30, ge=1)
    task_processes: int = Field(default=max(8, os.cpu_count() or 1), ge=1)
    lease_seconds: float = Field(default=10, ge=1)

    @classmethod
    def load(cls) -> Self:
        """Pydantic's own message would quote the value, which may be a secret."""
        try:
            return cls()
        except ValidationError as error:
            complaint = error.errors()[0]
            name = str(complaint["loc"][0]).upper()
            raise InvalidInput(complaint["msg"], name if name == "REDIS_URL" else f"EQUIPOINT_{name}") from None

    @field_validator("redis_url")
    @classmethod
    def _is_redis_url(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            if url:
                parse_url(url.get_secret_value())
        except ValueError:
            raise ValueError("should look like redis://:PASSWORD@HOST:6379/0, rediss://… or unix:///PATH") from None
        return url

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.read_keys)
