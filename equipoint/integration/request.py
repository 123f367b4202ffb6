"""The body of `POST /integrate`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from equipoint.common.limits import MAX_D, MAX_FORMULA_LENGTH
from equipoint.common.text import format_count
from equipoint.domains.region import Region
from equipoint.domains.region.constraints import Comparison, comparisons_in, named
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.formulas.formula import Formula, InferredDimension, dimension_of
from equipoint.formulas.integrands import Function
from equipoint.formulas.language.names import NeedsDimension, Params
from equipoint.formulas.language.syntax import about, blaming, field_of, names_in, parse
from equipoint.formulas.sampling.measure import Measure
from equipoint.integration.answers import Goal
from equipoint.integration.limits import Limits
from equipoint.recipes.regions import region_for
from equipoint.recipes.request import Recipe
from equipoint.variables import Space, Variable
from equipoint.variables.correlation import are_pairs
from equipoint.variables.model import Bound

MAX_FORMULAS = 100
MAX_SIZES = 32
OWN_FIELDS = {"function", "params", "n", "bounds", "sample", "tolerance", "max_evaluations", "tune"}
FIELDS_WITHOUT_A_SET = OWN_FIELDS | {"d", "variables", "correlation", "constraints", "seed"}
UNKNOWN_DIMENSION = InferredDimension(0, matters=True)

Given = str | Callable[..., Any]
Size = Annotated[int, Field(ge=1)]
End = Annotated[Bound | str, Field(union_mode="left_to_right")]


class IntegralRequest(Recipe):
    """What to integrate. With `n`, the other fields of a recipe describe the set to take the mean over."""

    function: str | list[str] | dict[str, str] = Field(  # type: ignore[assignment]
        description="A formula, a list of them, or an object of named ones.", examples=["exp(x1 + x2)"]
    )
    n: Size | Annotated[list[Size], Field(min_length=1, max_length=MAX_SIZES)] | None = Field(  # type: ignore[assignment]
        None, description="Take the mean over a trained set of this size, or of each size in a list."
    )
    sample: str | None = Field(None, min_length=1, max_length=200, description="Take the mean over this stored set.")
    bounds: list[Annotated[list[End], Field(min_length=2, max_length=2)]] | None = Field(
        None,
        min_length=1,
        max_length=MAX_D,
        description='[from, to] for each variable. Each is a number, "inf", "-inf" or a formula of earlier variables.',
    )
    tolerance: float = Field(1e-6, ge=0, le=1, description="The relative error at which to stop.")
    max_evaluations: int | None = Field(None, ge=1, le=2**62, description="Default: about a second's work.")
    tune: StrictBool = Field(False, description="Tune the set to the formula's variance shares.")

    @field_validator("d", "n")
    @classmethod
    def _within_limits(cls, value: Any, info: Any) -> Any:
        for each in value if isinstance(value, list) else [value]:
            super()._within_limits(each, info)
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        texts = list(self.functions().values())
        if not 1 <= len(texts) <= MAX_FORMULAS:
            kind = LimitExceeded if texts else InvalidInput
            raise kind(f"has {len(texts)} formulas; give from 1 to {MAX_FORMULAS}", "function")
        if len(texts) > 1 and sum(len(str(text)) for text in texts) > MAX_FORMULA_LENGTH:
            raise LimitExceeded(
                f"the formulas pass the limit of {MAX_FORMULA_LENGTH:,} characters; send fewer", "function"
            )
        self._check_bounds()
        given = [name for name, value in self if value is not None and name not in FIELDS_WITHOUT_A_SET]
        given += ["tune"] * self.tune
        if self.sample and (self.n is not None or given):
            raise InvalidInput("describes a set to train, so it cannot go with `sample`; drop one", [*given, "n"][0])
        if given and not self.trains:
            raise InvalidInput("describes a set to train; give `n` too, or leave it out", given[0])
        if self.tune and len(texts) > 1:
            raise InvalidInput("needs a single formula; tune a set with POST /samples and give its `sample`", "tune")
        if self.anchor and not self.tune:
            raise InvalidInput("fits the set to the formula; set `tune` to true, or leave it out", "anchor")
        return self

    @property
    def trains(self) -> bool:
        return self.n is not None or self.improve is not None

    @property
    def several(self) -> bool:
        """Whether the answer is a list of results."""
        return isinstance(self.function, list | dict) or isinstance(self.n, list)

    @property
    def goal(self) -> Goal:
        return Goal(self.tolerance, self.max_evaluations, self.seed or 0)

    def functions(self) -> Mapping[Any, Given]:
        """By name, by place in the list, or under None."""
        if isinstance(self.function, dict):
            return self.function
        return dict(enumerate(self.function)) if isinstance(self.function, list) else {None: self.function}

    def name(self, key: str | int | None) -> str | None:
        """What a result is called: its function's name, or its text where it is one of a list."""
        if not isinstance(key, int):
            return key
        given = self.functions()[key]
        return given if isinstance(given, str) else None

    def recipes(self) -> list[Recipe]:
        """The sets to train: none, one, or one for each n. A bad formula is refused here, before any is queued."""
        if not self.trains:
            return []
        fields = {name: value for name, value in self if value is not None and name not in OWN_FIELDS}
        if self.extend or self.improve:  # the variables may be the parent's, so only the grammar can be checked yet
            self.check_grammar()
            if self.limits:  # they name no variable of the parent's
                self.bind(self.limits.box)
        else:
            measure = self.measure()
            self.bind(measure)
            fields["d"] = measure.d
        if self.constraints:
            fields |= self._constrained_fields()
        if self.tune:
            if not isinstance(text := next(iter(self.functions().values())), str):
                raise InvalidInput("needs a formula; for a Python function give `importance`", "tune")
            fields |= {"function": text, "params": self.params}
            if self.limits:
                if not self.limits.is_finite_box:
                    cause = "needs `bounds` that are finite, apart, and free of variables"
                    raise InvalidInput(f"{cause}; give `variables` or `importance` instead", "tune")
                fields["variables"] = _sides_of(self.limits.box)
        return [Recipe.parse(fields | {"n": n}) for n in (self.n if isinstance(self.n, list) else [self.n])]

    def check_grammar(self) -> None:
        for key, given in self.functions().items():
            if isinstance(given, str):
                with about(key):
                    parse(given)

    def measure(self, d: int | None = None) -> Measure:
        """The measure that the request itself describes; `d` is the dimension of a set, if it has one."""
        if self.limits:
            return self.limits.box
        if self.d or self._listed:
            d = self.d
        elif d is None:
            d = self._inferred.d
        if d is not None and self.variables is None and self.correlation is None:
            return Measure.cube(d)
        return Measure.of(Space.of(d, self.variables, self.correlation))

    @property
    def limits(self) -> Limits | None:
        return self._limits

    @cached_property
    def _limits(self) -> Limits | None:  # under a public name, pydantic would list it among the fields
        return Limits(self.bounds, self.params) if self.bounds else None

    def region(self, d: int, described_by: Recipe | None = None) -> Region | None:
        """What the constraints leave of a finite box, of the request's variables, or of another recipe's."""
        source = described_by or self
        fields = {"d": d, "variables": source.variables, "correlation": source.correlation}
        return region_for(Recipe.parse(fields | self._constrained_fields()))

    def comparisons_in_bounds(self) -> list[Comparison]:
        comparisons = comparisons_in(self.constraints or [], self.params, Space.of(len(self.bounds or [])))
        refuse_equalities(comparisons)
        return comparisons

    def _constrained_fields(self) -> dict[str, Any]:
        """Those of a recipe whose points meet the constraints. Only a finite box can be its variables."""
        fields: dict[str, Any] = {"constraints": self.constraints}
        if self.limits:
            self.comparisons_in_bounds()  # so that a bad one is refused before any set is queued
            if not self.limits.is_finite_box:
                return {"constraints": None}
            fields["variables"] = _sides_of(self.limits.box)
        return fields | {"params": params_in(self.constraints or [], self.params) or None}

    def bind(self, measure: Measure) -> dict[Any, Function]:
        functions: dict[Any, Function] = {}
        for key, given in self.functions().items():
            with about(key):
                functions[key] = Formula.of(given, self.params, measure) if isinstance(given, str) else given
        return functions

    @property
    def warnings(self) -> list[str]:
        if self.d or self.bounds or self._listed or not self._inferred.matters:
            return []
        d = self._inferred.d
        return [f"d was taken as {d}, the highest index written out. Give `d` if there are more variables."]

    @property
    def _listed(self) -> bool:
        is_matrix = isinstance(self.correlation, list) and not are_pairs(self.correlation)
        return isinstance(self.variables, list) or is_matrix

    @cached_property
    def _inferred(self) -> InferredDimension:
        if isinstance(self.variables, Variable) and self.variables.name:
            return InferredDimension(1, matters=False)
        found, missing = [], "give the number of variables, or `variables` or `bounds`"
        for field, given in self._with_variables():
            try:
                with blaming(field):
                    found.append(dimension_of(given, self.params) if isinstance(given, str) else UNKNOWN_DIMENSION)
            except NeedsDimension as error:
                found.append(UNKNOWN_DIMENSION)
                missing = error.detail
        highest = max([each.d for each in found] + self._paired_indices)
        if not highest:
            raise InvalidInput(missing, "d")
        if highest > MAX_D:
            raise LimitExceeded(f"has the index {highest:,}, past the limit of {MAX_D:,} variables", "function")
        return InferredDimension(highest, any(each.matters for each in found))

    def _with_variables(self) -> Iterator[tuple[str, Given]]:
        """The functions and the constraints, each with its field."""
        yield from ((field_of(key), given) for key, given in self.functions().items())
        yield from ((f"constraints.{i}", text) for i, text in enumerate(self.constraints or []))

    @property
    def _paired_indices(self) -> list[int]:
        """Those of the default names in `correlation`, which count as written out."""
        names = [name for pair in self.correlation or [] for name in pair] if are_pairs(self.correlation) else []
        return [int(found[1]) for name in names if (found := re.fullmatch(r"x([0-9]{1,9})", str(name)))]

    def _check_bounds(self) -> None:
        if self.bounds is None:
            return
        if self.variables is not None or self.correlation is not None:
            raise InvalidInput("cannot go with `variables` or `correlation`, which ask for an expectation", "bounds")
        if self.d not in (None, len(self.bounds)):
            raise InvalidInput(
                f"has {format_count(len(self.bounds), 'pair')} where `d` is {self.d}; give one for each variable",
                "bounds",
            )
        if sum(len(end) for pair in self.bounds for end in pair if isinstance(end, str)) > MAX_FORMULA_LENGTH:
            raise LimitExceeded(f"are past the limit of {MAX_FORMULA_LENGTH:,} characters in all; use `sum`", "bounds")


def params_in(constraints: Sequence[str], params: Params | None) -> dict[str, Any]:
    """Only those that the constraints name, so that changing a formula's own trains no new set."""
    names = {name for text in constraints for name in names_in(text)}
    return {name: value for name, value in (params or {}).items() if name in names}


def refuse_equalities(comparisons: Sequence[Comparison]) -> None:
    for each in comparisons:
        if each.sign == "==":
            cause = f"{named(each.text)} is an equality, which leaves none of the volume of `bounds`"
            raise InvalidInput(
                f"{cause}; give `variables` instead, for the mean given it", f"constraints.{each.number}"
            )


def _sides_of(box: Measure) -> list[Variable]:
    return [Variable(low=low, high=high) for low, high in zip(box.low.tolist(), box.high.tolist(), strict=True)]


class LocalRequest(IntegralRequest):
    """In one process, Python functions can stand for formulas."""

    function: Given | list[Given] | dict[str, Given]  # type: ignore[assignment]
