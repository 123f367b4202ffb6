"""Points in float32 keep their promises, in every format."""

import io
import json

import numpy as np
import pytest

import equipoint
from equipoint.errors import InvalidInput
from equipoint.io import tables


def written(sample, format, rows=slice(None)):
    return b"".join(tables.stream(sample.space, sample.points[rows], format, "float32", sample.recipe))


def as_text(sample):
    return np.array(json.loads(written(sample, "json"))["points"])


def test_coordinates_on_and_near_the_walls_stay_strictly_inside():
    sample = equipoint.import_sample([[0, 1], [1e-50, 1 - 1e-12], [0.25, 1e-10]])
    unit = sample.as_float32(unit=True)
    assert (unit.dtype, unit.min() > 0, unit.max() < 1) == (np.float32, True, True)
    np.testing.assert_allclose(unit, sample.unit, rtol=1e-7, atol=1e-37)
    assert sample.as_float32()[:2].tolist() == [[0, 1], unit[1].tolist()]


def test_values_stay_within_any_bounds():
    lows = np.random.default_rng(0).normal(size=200) * 10.0 ** np.random.default_rng(1).integers(-9, 9, 200)
    highs = lows + np.abs(lows) * 0.37
    variables = [{"low": low, "high": high} for low, high in zip(lows, highs, strict=True)]
    sample = equipoint.import_sample([lows, highs, np.nextafter(lows, highs)], variables=variables)
    assert (sample.points.astype(np.float32) < lows).any()
    for rounded in (sample.as_float32(), as_text(sample)):
        assert ((lows <= rounded) & (rounded <= highs)).all()
        np.testing.assert_allclose(rounded, sample.points, rtol=2.5e-7)


def test_rows_on_a_wall_still_meet_the_inequalities():
    a = np.random.default_rng(0).uniform(0.1, 0.5, 500)
    constraints = ["a + b + c == 1", "b <= 0.6 * a"]
    points = np.column_stack([a, 0.6 * a, 1 - 1.6 * a])
    sample = equipoint.import_sample(points, columns=list("abc"), constraints=constraints)
    plain = points.astype(np.float32).astype(float)
    assert (plain[:, 1] > 0.6 * plain[:, 0]).any()
    for rounded in (sample.as_float32().astype(float), as_text(sample)):
        assert (rounded[:, 1] <= 0.6 * rounded[:, 0]).all()
        np.testing.assert_allclose(rounded.sum(axis=1), 1, rtol=2.5e-7)
    assert np.array_equal(np.load(io.BytesIO(written(sample, "npy", slice(77, 99)))), sample.as_float32()[77:99])
    assert sample.estimate(np.column_stack([as_text(sample), a])[::-1]).results[0].mean == pytest.approx(a.mean())


@pytest.mark.parametrize("format", ["csv", "npy", "xlsx"])
def test_results_that_come_back_with_such_inputs_find_their_points(format):
    variables = [{"distribution": "lognormal"}, {"distribution": "categorical", "values": [0.123456789012, 2.1e11]}]
    sample = equipoint.sample(n=64, variables=variables, effort="none")
    table = tables.read(written(sample, format), "points")
    inputs = np.column_stack([table.numbers(0), table.numbers(1)])
    assert np.array_equal(inputs.astype(np.float32), sample.as_float32())
    assert np.array_equal(inputs[:, 1], sample.points[:, 1]) == (format != "npy")  # text keeps levels exact
    order = np.argsort(inputs[:, 0])
    answer = sample.estimate(np.column_stack([inputs, 3 * sample.points[:, 0]])[order])
    assert (answer.matched_by, answer.results[0].estimate) == ("columns", pytest.approx(3 * np.exp(0.5), rel=1e-3))


@pytest.mark.parametrize(
    "variable",
    [
        {"distribution": "integer", "low": 0, "high": 2**31},
        {"distribution": "categorical", "values": [1, 1 + 1e-9]},
        {"distribution": "constant", "value": 1e-60},
        {"low": 1.7e9, "high": 1.7e9 + 100},
        {"low": 0, "high": 1e40},
        {"low": 0, "high": 1e-44},
    ],
)
def test_a_variable_that_float32_would_spoil_is_named(variable):
    sample = equipoint.sample(n=4, variables=[{"name": "it", **variable}], effort="none")
    with pytest.raises(InvalidInput, match="float32 cannot hold the values of 'it'"):
        sample.as_float32()
    assert sample.as_float32(unit=True).shape == (4, 1)
