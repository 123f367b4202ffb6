"""The fits' algebra: against finite differences, against refitting, and on functions that each should get exactly."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from equipoint.estimation.design import Design
from equipoint.surrogates.chaos import fit_chaos
from equipoint.surrogates.fitting import Effort, fit_candidates
from equipoint.surrogates.likelihood import Start, _Posterior
from equipoint.surrogates.process import GaussianProcess
from equipoint.surrogates.scales import OutputScale, input_scales
from equipoint.surrogates.surrogate import Runs, Surrogate
from tests.support.data import sobol, space_of

MIXED = [
    {"low": 2, "high": 3},
    {"distribution": "normal"},
    {"distribution": "lognormal", "log_sd": 0.5},
    {"distribution": "categorical", "values": ["a", "b", "c"]},
]


def runs_at(n, d=None, variables=None, seed=0):
    space = space_of(d, variables)
    return space.to_units(sobol(n, space.d, seed)), Design(space).axes


@pytest.mark.parametrize("smoothness", ["smooth", "rough"])
@pytest.mark.parametrize("offset", [0, 5], ids=["both signs", "positive"])
def test_the_likelihoods_gradient_matches_finite_differences(smoothness, offset):
    (inputs, axes), rng = runs_at(30, variables=MIXED), np.random.default_rng(0)
    values = rng.normal(offset, 1, 30)
    start = Start(dict.fromkeys(range(4), 1.0), 0.6, (np.array([0.3, -0.2, 0.4, 0]),))
    posterior = _Posterior(inputs, axes, values, (values.min(), values.max()), smoothness, start)
    free = np.array([low < high for low, high in posterior.bounds])
    at = posterior.first + free * rng.normal(0, 0.3, len(free))
    expected = approx_fprime(at, lambda parameters: posterior(parameters)[0], 1e-6)
    assert posterior(at)[1][free] == pytest.approx(expected[free], rel=1e-3, abs=2e-3)


@pytest.fixture(params=["process", "chaos"])
def smoother_and_runs(request):
    inputs, axes = runs_at(40, variables=MIXED)
    values = inputs[:, 0] * np.sin(inputs[:, 1]) + np.log(inputs[:, 2]) * (inputs[:, 3] == 1)
    scales = input_scales(inputs, axes, {0: 1.0, 1: 1.0, 2: 0.0, 3: 1.0})
    if request.param == "chaos":
        return fit_chaos(inputs, scales, values), inputs, values
    return GaussianProcess(inputs, scales, "smooth", [0.6] * 5, [2.0] * 4, [[0.3, 0.2, 0, 0]], 1e-6), inputs, values


def test_residuals_left_out_are_those_of_fitting_again(smoother_and_runs):
    smoother, inputs, values = smoother_and_runs
    for run in (0, 17, 39):
        others = np.arange(40) != run
        without = smoother.through(inputs[others])
        predicted = without.predict(inputs[[run]], without.coefficients(values[others]))[0]
        assert smoother.left_out(values)[run] == pytest.approx(values[run] - predicted, rel=1e-5, abs=1e-8)
        assert smoother.left_out_variances()[run] == pytest.approx(
            without.variances(without.basis(inputs[[run]]))[0], rel=1e-4
        )


def test_influence_is_the_derivative_by_each_result(smoother_and_runs):
    smoother, _, values = smoother_and_runs
    gradient = np.random.default_rng(0).normal(size=smoother.size)
    assert smoother.influence(gradient) @ values == pytest.approx(gradient @ smoother.coefficients(values), rel=1e-6)


def test_a_basis_is_the_product_of_its_factors(smoother_and_runs):
    smoother, inputs, _ = smoother_and_runs
    product = np.prod([smoother.factors(j, inputs[:, j]) for j in smoother.scales], axis=0)
    np.testing.assert_allclose(product * smoother.joint_factors(inputs), smoother.basis(inputs), rtol=1e-12)


@pytest.mark.parametrize("power", [0, 0.3, 1, 2.2])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_output_scale_rises_and_inverts(power, sign):
    scale = OutputScale.about(2.0, 2 + sign * np.array([1.0, 5.0]), power)
    values = np.sort(2 + sign * np.linspace(-3 if power else 0.1, 9, 50))
    assert (np.diff(scale.latent(values)) > 0).all()
    np.testing.assert_allclose(scale.values(scale.latent(values)), values, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "variables", "d", "accuracy"),
    [
        (lambda x: x[:, 3] * x[:, 11] ** 2 - x[:, 7] + 2 * x[:, 0] ** 3, {"low": -1}, 15, 1e-9),
        (lambda x: x[:, 0] ** 2.5 / np.sqrt(x[:, 1] * x[:, 2]), {"low": 0.5, "high": 4}, 4, 1e-6),
        (lambda x: np.cos(x @ [2.0, -3, 1, 2.5, 1.5]), None, 5, 1e-2),
        (lambda x: x[:, 0] + np.array([0, 4, -1])[x[:, 3].astype(int)] * x[:, 1], MIXED, None, 1e-6),
    ],
    ids=["sparse polynomial", "power law", "ridge", "slope by label"],
)
def test_each_kind_of_model_finds_its_fit(model, variables, d, accuracy):
    (inputs, axes), (fresh, _) = runs_at(100, d, variables), runs_at(256, d, variables, seed=1)
    surrogate = Surrogate.blending(fit_candidates(Runs(inputs, model(inputs)), axes, Effort(100, 100, 100)))
    assert np.std(surrogate.values_at(fresh) - model(fresh)) < accuracy * model(fresh).std()
