"""Families of formulas with known integrals, from closed forms or from SciPy's `quad` in one variable."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import pairwise
from math import comb, exp, factorial, gamma, lgamma, log, pi, sqrt
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats
from scipy.integrate import quad

NORMAL = {"variables": {"distribution": "normal"}}


class Case(NamedTuple):
    function: Any
    exact: float
    fields: Mapping[str, Any] = MappingProxyType({})


class Draw:
    """One member's random parameters: weights `a` of length 1, equal or decaying, and places `u`."""

    def __init__(self, d: int, random: np.random.Generator) -> None:
        self.d, self.between = d, random.uniform
        a = random.uniform(0.5, 1.5, d) / np.arange(1, d + 1) ** random.choice([0, 1])
        self.a, self.u = a / np.linalg.norm(a), random.uniform(0.1, 0.9, d)


Family = Callable[[Draw], Case]
FAMILIES: dict[str, list[Family]] = {}


def family(kind: str) -> Callable[[Family], Family]:
    return lambda draw: FAMILIES.setdefault(kind, []).append(draw) or draw


def line(function: Callable[[float], float], *cuts: float) -> float:
    return sum(quad(function, a, b, epsabs=0, epsrel=1e-12, limit=500)[0] for a, b in pairwise(cuts))


def inverse_power(a: np.ndarray, shift: float, p: float) -> float:
    """The mean of (shift + a·x)^-p, through its Laplace transform in log t."""
    return line(
        lambda s: exp(p * s - shift * exp(s) + np.log(special.exprel(-a * exp(s))).sum()), -400, -20, 0, 20, 400
    ) / gamma(p)


def sum_ramp(d: int, t: float, power: int) -> float:
    """The mean of max(t - sum of d uniform variables, 0)^power, in exact arithmetic."""
    total = sum((-1) ** k * comb(d, k) * (Fraction(t) - k) ** (d + power) for k in range(min(int(t), d) + 1))
    return float(total * factorial(power) / factorial(d + power))


@family("smooth")
def oscillatory(p: Draw) -> Case:
    c, phase = p.between(1, 8), p.between(0, 2 * pi)
    return Case(
        f"cos({phase} + {c} * sum(a[j] * x[j]))", np.cos(phase + c * p.a.sum() / 2) * np.sinc(c * p.a / (2 * pi)).prod()
    )


@family("smooth")
def corner_peak(p: Draw) -> Case:
    c, power = p.between(0.5, 3), p.between(1, 4)
    return Case(f"(1 + {c} * sum(a[j] * x[j]))^-{power}", inverse_power(c * p.a, 1, power))


@family("smooth")
def product_peak(p: Draw) -> Case:
    c = p.between(1, 10)
    exact = np.prod((np.arctan(c * p.a * (1 - p.u)) + np.arctan(c * p.a * p.u)) / (c * p.a))
    return Case(f"prod(1 / (1 + ({c} * a[j] * (x[j] - u[j]))^2))", exact)


def gaussian_integral(a: np.ndarray, u: np.ndarray) -> float:
    return float(np.prod(sqrt(pi) / (2 * a) * (special.erf(a * (1 - u)) + special.erf(a * u))))


@family("smooth")
def narrow_gaussian(p: Draw) -> Case:
    c = 10 ** p.between(0, 3)
    return Case(f"exp(-sum(({c} * a[j] * (x[j] - u[j]))^2))", gaussian_integral(c * p.a, p.u))


@family("smooth")
def hill_on_a_wave(p: Draw) -> Case:
    c, wave = p.between(1, 6), oscillatory(p)
    return Case(
        f"{wave.function} + exp(-sum(({c} * a[j] * (x[j] - u[j]))^2))", wave.exact + gaussian_integral(c * p.a, p.u)
    )


@family("kinked")
def ramp(p: Draw) -> Case:
    t = p.d / 2 + p.between(-1.7, 1.7) * sqrt(p.d / 12)
    return Case(f"max({t} - sum(x[j]), 0)", sum_ramp(p.d, t, 1))


@family("kinked")
def greatest(p: Draw) -> Case:
    power = p.between(0.5, 3)
    return Case(f"max(x[j])^{power}", p.d / (p.d + power))


@family("kinked")
def neighbours(p: Draw) -> Case:
    return Case("x1 + sum(a[i] * abs(x[i] - x[i - 1]), i, 2, d)", 0.5 + p.a[1:].sum() / 3)


def tent_integral(a: np.ndarray, u: np.ndarray) -> float:
    return float(np.prod(-(np.expm1(-a * u) + np.expm1(-a * (1 - u))) / a))


@family("kinked")
def tent(p: Draw) -> Case:
    c = p.between(1, 8)
    return Case(f"exp(-{c} * sum(a[j] * abs(x[j] - u[j])))", tent_integral(c * p.a, p.u))


@family("kinked")
def tent_in_python(p: Draw) -> Case:
    a = p.between(1, 4) * p.a
    return Case(lambda x: np.exp(-np.abs(x - p.u) @ a), tent_integral(a, p.u))


@family("jumps")
def half_space(p: Draw) -> Case:
    t = p.d / 2 + p.between(-1.7, 1.7) * sqrt(p.d / 12)
    return Case(f"sum(x[j]) < {t}", sum_ramp(p.d, t, 0))


@family("jumps")
def ball(p: Draw) -> Case:
    k, radius = min(p.d, 5), p.between(0.25, 0.5)
    return Case(f"sum((x[i] - 0.5)^2, i, 1, {k}) < {radius}^2", (sqrt(pi) * radius) ** k / gamma(k / 2 + 1))


@family("jumps")
def cut_wave(p: Draw) -> Case:
    top = np.where(np.arange(p.d) < 2, p.u, 1)
    exact = np.prod(np.expm1(2j * p.a * top) / (2j * p.a)).real
    return Case("where(prod(x[i] < u[i], i, 1, min(d, 2)), cos(2 * sum(a[j] * x[j])), 0)", exact)


@family("jumps")
def stairs(p: Draw) -> Case:
    c = p.between(2, 20)
    whole = int(c)
    return Case(f"sum(a[j] * floor({c} * x[j]))", p.a.sum() * (whole * (whole - 1) / 2 + whole * (c - whole)) / c)


@family("jumps")
def cut_in_python(p: Draw) -> Case:
    top = np.where(np.arange(p.d) < 2, p.u, 1)
    return Case(lambda x: np.all(x <= top, axis=1) * np.exp(x @ p.a), np.prod(np.expm1(p.a * top) / p.a))


@family("singular")
def corner_pole(p: Draw) -> Case:
    k = min(p.d, 4)
    power = p.between(0.1, 0.6) * k
    return Case(
        f"sum(a[i] * x[i], i, 1, {k})^-{power}",
        inverse_power(p.a[:k], 0, power) if k > 1 else p.a[0] ** -power / (1 - power),
    )


@family("singular")
def diagonal_pole(p: Draw) -> Case:
    power = p.between(0.1, 0.6)
    if p.d == 1:
        return Case(f"abs(x - u[1])^-{power}", (p.u[0] ** (1 - power) + (1 - p.u[0]) ** (1 - power)) / (1 - power))
    return Case(f"abs(x1 - x[d])^-{power} + sum(a[j] * x[j])", 2 / ((1 - power) * (2 - power)) + p.a.sum() / 2)


@family("singular")
def logarithmic(p: Draw) -> Case:
    return Case("-log(min(x[j]))", sum(1 / k for k in range(1, p.d + 1)))


@family("singular")
def wall_poles(p: Draw) -> Case:
    c = p.between(0.2, 0.9)
    return Case(f"prod(where(u[j] < 0.5, x[j], 1 - x[j])^(-{c} * a[j]))", np.prod(1 / (1 - c * p.a)))


@family("singular")
def wall_poles_in_python(p: Draw) -> Case:
    a = p.between(0.1, 0.5) * p.a
    return Case(lambda x: np.exp(-np.log(x) @ a), np.prod(1 / (1 - a)))


def call_price(mean: float, sd: float, strike: float) -> float:
    """The mean of max(exp(z) - strike, 0) for a normal z."""
    z = (mean - log(strike)) / sd
    return exp(mean + sd**2 / 2) * special.ndtr(z + sd) - strike * special.ndtr(z)


@family("normal tails")
def call(p: Draw) -> Case:
    sd, strike = p.between(0.1, 1.2), p.between(0.8, 1.25)
    return Case(f"max(exp({sd} * sum(a[j] * x[j])) - {strike}, 0)", call_price(0, sd, strike), NORMAL)


@family("normal tails")
def geometric_asian(p: Draw) -> Case:
    sd, strike, d = p.between(0.1, 0.6), p.between(0.85, 1.15), p.d
    exact = call_price(0, sd * sqrt((d + 1) * (2 * d + 1) / (6 * d * d)), strike)
    return Case(f"max(prod(exp({sd} * x[j]))^(1 / d) - {strike}, 0)", exact, {"correlation": "brownian"})


@family("normal tails")
def rare_event(p: Draw) -> Case:
    t = p.between(0, 3)
    return Case(f"sum(a[j] * x[j]) > {t}", special.ndtr(-t), NORMAL)


@family("normal tails")
def radius(p: Draw) -> Case:
    power = p.between(0.5, 3)
    return Case(
        f"sqrt(sum(x[j]^2))^{power}", 2 ** (power / 2) * exp(lgamma((p.d + power) / 2) - lgamma(p.d / 2)), NORMAL
    )


@family("normal tails")
def correlated_maximum(p: Draw) -> Case:
    rho, c = p.between(0, 0.9), p.between(0.2, 1.2)
    own = line(
        lambda z: p.d * exp(c * sqrt(1 - rho) * z) * stats.norm.pdf(z) * special.ndtr(z) ** (p.d - 1), -12, 2, 14
    )
    matrix = np.where(np.eye(p.d), 1, rho).tolist()
    return Case(f"exp({c} * max(x[j]))", own * exp(c * c * rho / 2), NORMAL | {"correlation": matrix})


@family("normal tails")
def lognormal(p: Draw) -> Case:
    c = p.between(0.5, 6)
    return Case(f"exp({c} * sum(a[j] * x[j]))", exp(c * c / 2), NORMAL)


@family("smooth")
def squared_wave_of_squares(p: Draw) -> Case:
    c = p.between(1, 6)
    sine, cosine = special.fresnel(scale := np.sqrt(4 * c * p.a / pi))
    return Case(f"sin({c} * sum(a[j] * x[j]^2))^2", (1 - np.prod((cosine + 1j * sine) / scale).real) / 2)


@family("kinked")
def range_of_the_variables(p: Draw) -> Case:
    t = p.between(0.2, 0.8)
    above = (1 - t) - (1 - t ** (p.d + 1)) / (p.d + 1)
    return Case(f"max(max(x[j]), {t}) - min(x[j])", t + above - 1 / (p.d + 1))


@family("jumps")
def majority(p: Draw) -> Case:
    t = p.between(0.3, 0.7)
    return Case(f"sum(x[j] < {t}) > {int(t * p.d)}", stats.binom.sf(int(t * p.d), p.d, t))


@family("singular")
def power_of_a_logarithm(p: Draw) -> Case:
    power = p.between(-0.5, 2.5)
    return Case(f"(-sum(log(x[j])))^{power}", exp(lgamma(p.d + power) - lgamma(p.d)))


@family("normal tails")
def damped_wave(p: Draw) -> Case:
    c, s = p.between(0.5, 2), p.between(0.2, 1.2)
    return Case(
        f"exp({s} * sum(a[j] * x[j])) * cos({c} * sum(a[j] * x[j]))", exp((s * s - c * c) / 2) * np.cos(s * c), NORMAL
    )
