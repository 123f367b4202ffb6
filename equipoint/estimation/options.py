"""What to estimate, beyond each output's expectation."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator

from equipoint.common.names import resolve_output_name
from equipoint.common.validation import Model

MAX_LEVELS = 100

Level = Annotated[float, Field(gt=0, lt=1)]
Thresholds = Annotated[list[float], Field(max_length=MAX_LEVELS)]


class EstimateOptions(Model):
    outputs: list[str] | None = Field(
        None, min_length=1, description="The columns to analyse. Default: all numeric ones but inputs and run numbers."
    )
    quantiles: list[Level] = Field([0.05, 0.5, 0.95], max_length=MAX_LEVELS, description="Levels, between 0 and 1.")
    above: Thresholds | dict[str, Thresholds] = Field(
        [], description="Thresholds to give the probability of lying above: a list, or an object of lists by output."
    )
    below: Thresholds | dict[str, Thresholds] = Field([], description="The same, for lying below.")

    @field_validator("outputs", "quantiles", "above", "below", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: cls._one_is_a_list(each) for name, each in given.items()}
        given = given.tolist() if hasattr(given, "tolist") else given
        return [given] if isinstance(given, str | int | float) else given

    def thresholds(self, side: str, output: str) -> list[float]:
        given = getattr(self, side)
        return given.get(output, []) if isinstance(given, dict) else given

    def resolve_names(self, outputs: list[str]) -> Self:
        """Return a copy in which `above` and `below` are keyed by the exact names of `outputs`."""
        resolved: dict[str, dict[str, list[float]]] = {}
        for side in ("above", "below"):
            if isinstance(given := getattr(self, side), dict):
                by_output = resolved[side] = {}
                for name, thresholds in given.items():
                    by_output.setdefault(resolve_output_name(name, outputs, side), []).extend(thresholds)
        return self.model_copy(update=resolved)
