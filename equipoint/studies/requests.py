"""What callers ask of a study: the models behind Python's keywords and the API's bodies."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, Strict, StrictBool, StringConstraints, field_validator, model_validator

from equipoint.common.limits import MAX_RUN_NUMBER, MAX_RUNS
from equipoint.common.validation import Model
from equipoint.errors import InvalidInput
from equipoint.goals import Goal
from equipoint.recipes.request import Recipe

MAX_LABELS = 50
MAX_MODEL_PARTS = 10_000
MAX_TEXT = 200  # characters of a name or a label
LONGEST_LEASE = 7 * 86_400  # seconds
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]
Labels = Annotated[list[Text], Field(max_length=MAX_LABELS)] | Annotated[dict[Text, Text], Field(max_length=MAX_LABELS)]
Count = Annotated[int, Field(ge=1, le=MAX_RUNS)]
RunNumber = Annotated[int, Field(ge=1, le=MAX_RUN_NUMBER)]


class StudyAttributes(Model):
    """The fields that a new study and an update share."""

    name: Text | None = Field(None, description="What to call the study.")
    labels: Labels | None = Field(None, description="Words to find it by: a list of texts, or an object of them.")
    goal: Goal | None = Field(None, description="The statistic to place runs for, and when to stop.")

    @field_validator("name")
    @classmethod
    def _is_not_null(cls, name: str | None) -> str:
        if name is None:
            raise InvalidInput("a study must have a name; give one")
        return name


class StudyChanges(StudyAttributes):
    """A field that is left out stays as it is."""

    rename: dict[str, Text] | None = Field(
        None, description="New names of outputs, by old name. Two outputs are merged if no run has both."
    )

    @field_validator("rename")
    @classmethod
    def _check_single_line(cls, rename: dict[str, str] | None) -> dict[str, str] | None:
        for name in (rename or {}).values():
            if _CONTROL_CHARACTER.search(name):
                raise InvalidInput(f"the output name {name!r} contains a control character; remove it")
        return rename


class StudyRequest(StudyAttributes, Recipe):
    """A new study. Its first runs are those of a recipe, or of a finished sample."""

    name: Text = Field(description="What to call the study.")
    sample: str | None = Field(None, min_length=1, max_length=200, description="Id of a finished sample to start from.")

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.sample and (fields := self.recipe.as_json()):
            raise InvalidInput(
                "cannot go with `sample`, which has its own recipe; give one of them", next(iter(fields))
            )
        return self

    @property
    def recipe(self) -> Recipe:
        return Recipe.model_construct(**{name: getattr(self, name) for name in Recipe.model_fields})


class ResultsRequest(Model):
    """Results for any runs. Without `runs` or `points`, `values` has a `run` column or the inputs' columns."""

    values: Any = Field(description="Records, named lists or rows, with null for a failed run.")
    runs: Any = Field(None, description="The run of each row of `values`, by its number.")
    points: Any = Field(None, description="Or the inputs of each row of `values`.")
    replace: StrictBool = Field(False, description="Overwrite results that differ from those already stored.")
    add: StrictBool = Field(False, description="Add the rows whose inputs no run has, as runs made elsewhere.")

    @classmethod
    def aliases(cls) -> dict[str, str]:
        return {"results": "values"}


class RemovalRequest(Model):
    """Runs to delete, with their results."""

    # Strict, so that a boolean mask is refused and not read as run 1.
    runs: list[Annotated[RunNumber, Strict()]] = Field(max_length=MAX_RUN_NUMBER, description="Their numbers.")


class ModelRequest(Model):
    """The model that computes a study's results."""

    digests: dict[Text, Text] = Field(max_length=MAX_MODEL_PARTS, description="A digest of each part, by its name.")
    replace: StrictBool = Field(False, description="Accept digests that differ from those already stored.")


class NextRequest(Model):
    """More runs."""

    n: Count = Field(description="How many runs to add.")
    after: int | None = Field(
        None, ge=0, description="Add none unless the study still has this many, so that rival callers add one batch."
    )


class LeaseRequest(Model):
    holder: Text = Field(description="A name that no other caller uses.")
    seconds: float = Field(ge=0, le=LONGEST_LEASE, description="How long the runs are the holder's. 0 frees them.")


class ClaimRequest(LeaseRequest):
    """Runs that nobody holds."""

    n: Count = Field(description="The most runs to take.")
    status: Literal["pending", "failed"] = Field("pending", description="Take `failed` runs to retry them.")
    grace: float = Field(
        0,
        ge=0,
        le=LONGEST_LEASE,
        description="Take an expired lease only after extending it once by this many seconds, for its holder to renew.",
    )


class RenewalRequest(LeaseRequest):
    """More time for runs that the holder has claimed."""

    runs: list[RunNumber] = Field(max_length=MAX_RUNS, description="Their numbers.")
