"""What FastAPI cannot read off the routes: their raw bodies, other media types, errors and examples."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from equipoint import plots
from equipoint.integration import IntegralRequest
from equipoint.io import tables
from equipoint.recipes.request import Recipe
from equipoint.training.job import prepare
from equipoint.variables import Variable
from equipoint_app.http import problems
from equipoint_app.http.access import OPEN_PATHS
from equipoint_app.schemas import EstimateBody, ImportBody, PointsQuery, SampleView, ThinBody

Json = dict[str, Any]
Responses = dict[int | str, Json]

DESCRIPTION = (
    "Sample points trained to least energy, and integrals over them. "
    "Run the first examples of `POST /samples` and `POST /studies` first: the others use their sample and study."
)
MEDIA_TYPES = tables.MEDIA_TYPES | plots.MEDIA_TYPES | {"npz": "application/octet-stream"}
EXAMPLE = {"d": 2, "n": 8}

_REFERENCE = "#/components/schemas/{model}"
BINARY = {"schema": {"type": "string", "format": "binary"}}
_TEXT = {"schema": {"type": "string"}}
_BINARY_TABLES = {MEDIA_TYPES["npy"]: BINARY, MEDIA_TYPES["xlsx"]: BINARY}


def _schema(model: type[BaseModel]) -> Json:
    return {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}


def body_of(model: type[BaseModel], examples: Json, csv: str | None = None) -> Json:
    named = {name: {"value": value} for name, value in examples.items()}
    content: Json = {"application/json": _schema(model) | {"examples": named}}
    if csv:
        content |= {"text/csv": _TEXT | {"examples": {"csv": {"value": csv}}}} | _BINARY_TABLES
    return {"requestBody": {"required": True, "content": content}}


def _header(description: str) -> Json:
    return {"description": description} | _TEXT


def _kinds(schema: Json) -> list[Json]:
    """Return the members of a union, less null. Any other schema is its own only member."""
    return [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]


def _parameters(model: type[BaseModel]) -> list[Json]:
    """In a query, a field that may be a list or an object is text that holds JSON."""
    parameters = []
    for name, field in model.model_json_schema()["properties"].items():
        kinds = _kinds(field)
        plain = len(kinds) == 1 and kinds[0].get("type") in ("integer", "number", "string", "boolean")
        parameter = {"name": name, "in": "query", "description": field.get("description", "")}
        if plain:
            parameter["schema"] = kinds[0]
        else:
            parameter["description"] += " Lists and objects go as JSON."
            parameter |= _TEXT
        if name in EXAMPLE:
            parameter["example"] = EXAMPLE[name]
        parameters.append(parameter)
    return parameters


_PROBLEM = {"content": {problems.MEDIA_TYPE: _schema(problems.Problem)}}
PROBLEMS: Responses = {
    "4XX": {"description": "Bad input (422), no such sample (404), not finished (409), a full queue (429)."} | _PROBLEM,
    503: {"description": "Redis is out of reach; try again after `Retry-After`."} | _PROBLEM,
    507: {"description": "The store or its disk is full."} | _PROBLEM,
}
QUEUED: Responses = {
    202: {
        "model": SampleView,
        "description": "The sample is not finished.",
        "headers": {"Location": _header("The sample."), "Retry-After": _header("Seconds until it is worth asking.")},
    }
}
POINTS: Responses = {
    200: {
        "content": {"text/csv": _TEXT} | _BINARY_TABLES,
        "headers": {"ETag": _header("A hash of the content, for `If-None-Match`.")},
    },
    304: {"description": "The points match `If-None-Match`."},
}
PICTURE: Responses = {200: {"content": {MEDIA_TYPES["png"]: BINARY, MEDIA_TYPES["svg"]: BINARY}}}
ESTIMATES: Responses = {200: {"content": PICTURE[200]["content"] | {MEDIA_TYPES["npz"]: BINARY}}}

LOOKUP = {"parameters": _parameters(Recipe) + _parameters(PointsQuery)}
RECIPE = body_of(
    Recipe,
    {
        "cube": EXAMPLE,
        "yukawa": {"d": 2, "n": 32, "potential": "yukawa", "mu": 2, "effort": "quick"},
        "variables": {
            "n": 40,
            "variables": [
                {"name": "radius", "low": 0.05, "high": 0.15},
                {"name": "load", "distribution": "normal", "mean": 900, "sd": 50, "unit": "N"},
            ],
        },
    },
)
IMPORT = body_of(
    ImportBody,
    {"cube": {"points": [[0.1, 0.6], [0.4, 0.1], [0.6, 0.9], [0.9, 0.4]]}},
    "a,b\n0.1,0.6\n0.4,0.1\n0.6,0.9\n0.9,0.4\n",
)
THIN = body_of(
    ThinBody,
    {"rows": {"points": [[1.2, "dry"], [0.7, "wet"], [1.9, "dry"], [0.4, "wet"]], "columns": ["load", "weather"]}},
    "load,weather\n1.2,dry\n0.7,wet\n1.9,dry\n0.4,wet\n",
)
ESTIMATE = body_of(
    EstimateBody,
    {
        "one failed run": {"values": [1.2, 0.7, 1.9, None, 1.1, 0.4, 1.6, 0.9]},
        "quantiles, probabilities and predictions": {
            "values": {"yield": [1.2, 0.7, 1.9, 1.3, 1.1, 0.4, 1.6, 0.9]},
            "quantiles": [0.25, 0.75],
            "above": {"yield": [1.5]},
            "predict": [[0.5, 0.5]],
        },
    },
    "yield\n1.2\n0.7\n1.9\n#N/A\n1.1\n0.4\n1.6\n0.9\n",
)
INTEGRAL = body_of(
    IntegralRequest,
    {
        "at once": {"function": "prod(exp(x[j] / j^2))", "d": 50},
        "bounds": {"function": "exp(-x1^2)", "bounds": [["-inf", "inf"]]},
        "formula bounds": {"function": "x2 * sin(x1)", "bounds": [[0, "2*pi"], [0, "x1"]]},
        "constraints": {"function": "x1 * x2", "constraints": ["x1 + x2 + x3 == 1"]},
        "over a trained set": {"function": "exp(x1 * x2)", "n": 64},
    },
)


def _respell_unions(node: Any) -> None:
    """Respell each `anyOf` of a model and something else, which `typescript-fetch` would take for the model alone.

    Other unions stay `anyOf`, which it passes on untouched; as `oneOf` it would send nested lists as `{}`.
    """
    if isinstance(node, list):
        for child in node:
            _respell_unions(child)
    elif isinstance(node, dict):
        kinds = _kinds(node)
        if len(kinds) > 1 and _schema(Variable)["schema"] in kinds:
            # Its test for a `Variable`, which has no required field, is true of a list too. So `oneOf` is no way out.
            # With no type, this member takes a `Variable` in the Python client too.
            one_for_all = {"description": "One `Variable` object, for every column."}
            node["anyOf"] = [one_for_all if "$ref" in kind else kind for kind in node["anyOf"]]
        elif len(kinds) > 1 and any("$ref" in kind for kind in kinds):
            node["oneOf"] = node.pop("anyOf")
        _respell_unions(list(node.values()))


def _untype_numbers_or_text(schemas: Json) -> None:
    """Generators wrap such a union in a class, and their users could then no longer pass a plain number."""
    for end in ("low", "high"):
        del schemas["Variable"]["properties"][end]["anyOf"]
    for schema in schemas.values():
        for kind in _kinds(schema.get("properties", {}).get("correlation", {})):
            if kind.get("type") == "array":
                kind["items"]["items"] = {}


def install(app: FastAPI, study_bodies: Sequence[type[BaseModel]], example_study: str) -> None:
    generate = app.openapi

    @cache
    def complete() -> Json:
        spec = generate()
        models: list[type[BaseModel]] = [Recipe, ImportBody, ThinBody, EstimateBody, IntegralRequest, problems.Problem]
        models += study_bodies
        _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)
        spec["components"]["schemas"] |= schemas["$defs"]
        spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        examples = {"id": prepare(Recipe.parse(EXAMPLE)).id, "kind": "points"}
        for path, operations in spec["paths"].items():
            for operation in operations.values():
                if path not in OPEN_PATHS:
                    operation["security"] = [{"key": []}, {}]
                if "parameters" in operation:
                    # `params` works, but a query parameter of that name breaks the code from openapi-python-client.
                    operation["parameters"] = [each for each in operation["parameters"] if each["name"] != "params"]
                for parameter in operation.get("parameters", ()):
                    if parameter["in"] == "path" and path.startswith("/studies"):
                        parameter["example"] = example_study
                    elif parameter["name"] == "run":
                        parameter["example"] = ["7-8"]
                    elif parameter["name"] == "reuse":
                        parameter["example"] = True
                    elif parameter["in"] == "path":
                        parameter["example"] = examples[parameter["name"]]
                    elif (path, parameter["name"]) == ("/samples/thin", "n"):
                        parameter["example"] = 2
        _untype_numbers_or_text(spec["components"]["schemas"])
        _respell_unions(spec)
        return spec

    app.openapi = complete  # type: ignore[method-assign]
