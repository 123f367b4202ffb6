"""JSON snapshots of stored objects, taken through the documented interface.

`write_fixtures.py` records them under the commit that writes the fixtures, and the tests take them again.
"""

import hashlib

import numpy as np


def hash_array(array):
    return hashlib.sha256(np.ascontiguousarray(array, "<f8")).hexdigest()


def encode_floats(values):
    """JSON has no NaN, so it becomes null."""
    return [None if np.isnan(value) else float(value) for value in values]


def describe_sample(sample):
    return {
        "id": sample.id,
        "columns": sample.columns,
        "recipe": sample.recipe.as_json(),
        "stages": sample.stages,
        "quality": sample.quality,
        "points": hash_array(sample.points),
        "unit": hash_array(sample.unit),
        "input": hash_array(sample.input),
        "rows": None if sample.rows is None else sample.rows.tolist(),
    }


def describe_study(study):
    """The summary and the runs. Neither needs a fit."""
    runs = study.runs()
    return {
        "summary": study.summary().model_dump(mode="json"),
        "recipe": study.recipe.as_json(),
        "points": hash_array(runs.points),
        "numbers": runs.numbers.tolist(),
        "status": runs.status,
        "reasons": runs.reasons,
        "rows": runs.rows,
        "results": {name: encode_floats(values) for name, values in runs.results.items()},
    }


def describe_predictions(predictions):
    return {
        prediction.name: {"values": encode_floats(prediction.values), "errors": encode_floats(prediction.errors)}
        for prediction in predictions
    }
