"""Tables in which a few rows hold a fill value, such as netCDF's 9.97e36."""

import numpy as np
import pytest

import equipoint
from equipoint.plots import plot_sample


def create_table(fill_value):
    table = np.random.default_rng(0).normal(size=(3_000, 3))
    table[[5, 700, 2_000], 0] = fill_value
    return table


def simulate(points):
    return np.exp(points.clip(-9, 9).sum(axis=1) / 3)


@pytest.mark.parametrize("fill_value", [9.97e36, -1e12, 1e300])
def test_fill_values_that_no_run_has_leave_an_estimate_with_no_bound(fill_value):
    table = create_table(fill_value)
    sample = equipoint.thin(table, n=40)
    estimates = sample.estimate(simulate(sample.points))
    (result,), (warning,) = estimates.results, estimates.warnings
    assert result.estimate == pytest.approx(simulate(table[table[:, 0] != fill_value]).mean(), rel=0.05)
    assert (result.error, result.spread.error, result.sensitivity) == (None, None, None)
    assert "values of x1 lie too far" in warning
    assert estimates.predict(table[:4])[0].values == pytest.approx(simulate(table[:4]), rel=1e-3)


def test_a_fill_value_among_the_runs_is_fitted():
    table = create_table(9.97e36)
    sample = equipoint.thin(table, n=1_200, effort="quick")
    assert sample.points.max() == 9.97e36
    assert sample.estimate(simulate(sample.points)).results[0].estimate == pytest.approx(
        simulate(table).mean(), rel=0.05
    )


def test_the_service_estimates_over_a_table_with_fill_values(service):
    with equipoint.Client(service.url) as client:
        sample = client.thin(create_table(9.97e36), n=40)
    response = service.http.post(f"/samples/{sample.id}/estimate", json={"values": simulate(sample.points).tolist()})
    assert response.status_code == 200, response.text
    assert response.json()["results"][0]["error"] is None


@pytest.mark.parametrize(("small", "large"), [(1e-170, 1e160), (1e-300, 1e300), (1e-100, 1e100)])
def test_a_column_that_mixes_extreme_magnitudes_is_estimated(small, large):
    table = np.random.default_rng(0).random((300, 2))
    table[:, 0] *= np.tile([small, large], 150)
    sample = equipoint.thin(table, n=24, effort="quick")
    (result,) = sample.estimate(sample.points[:, 0] / large + sample.points[:, 1]).results
    assert result.estimate == pytest.approx((table[:, 0] / large + table[:, 1]).mean(), rel=1e-3)


@pytest.mark.parametrize("fill_value", [-1.7e308, 1.7e308])
def test_a_table_with_the_largest_floats_is_plotted(fill_value):
    sample = equipoint.thin(create_table(fill_value), n=24, effort="quick")
    assert b"e+308" in plot_sample(sample, "points", "svg")
