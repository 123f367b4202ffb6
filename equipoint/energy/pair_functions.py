"""The scalar functions of every potential, written once for all three back ends.

They use only arithmetic, comparisons and the methods `abs`, `sqrt` and `exp`, so the same function runs on torch
tensors, on Numba's `Simd` and in Triton. Each returns its value and its derivatives. Coordinates are measured from
the centre of the cube. Annotations are quoted, since Triton would look their names up.
"""

from typing import Any

Values = Any
Pair = tuple[Values, Values]
Triple = tuple[Values, Values, Values]
Parts = tuple[Values, ...]

# Factors of a product potential: (u, v, five coefficients) -> (factor, d/du, d/dv). Each comes in two halves, so
# that a loop can work out the parts that depend on u alone once, and then meet many v.


def sobolev(
    u: "Values",
    v: "Values",
    linear: "Values",
    quadratic: "Values",
    rough: "Values",
    smooth: "Values",
    width: "Values",
) -> "Triple":
    """linear B1 B1 + quadratic B2 B2 + rough h² + smooth h⁴, with h = (u - v mod 1) - 1/2, raised to a mean of 1.

    B1 and B2 are Bernoulli polynomials of u and of v. These terms span the kernels of the unanchored Sobolev spaces of
    order 1 and 2 (Wahba, "Spline Models for Observational Data", 1990). Their kink at u = v is rounded off within
    `width` of it, by a cubic in h² that keeps the kernel positive definite.
    """
    return sobolev_at(v, sobolev_parts(u, linear, quadratic, rough, smooth, width))


def sobolev_parts(
    u: "Values", linear: "Values", quadratic: "Values", rough: "Values", smooth: "Values", width: "Values"
) -> "Parts":
    """The separable terms as quadratics in v, for the factor and for d/du; then the terms in h²."""
    b2, b2_slope = quadratic * (u * u - 1 / 12), 2 * quadratic * u
    edge, rest = 0.5 - width, 1 - width
    kink = (rough + smooth / 2) / (3 * rest * rest)
    # What the rounding takes off the mean: the integral of its cubic over both ends of h.
    rounded_off = (
        kink * width * width * (edge * edge * (4 * edge + 4.8 * width) + width * width * (2 * edge + width / 3.5))
    )
    return (
        u - 0.5,
        1 - rough / 12 - smooth / 80 + rounded_off - b2 * (1 / 12),
        linear * u,
        b2,
        b2_slope * (-1 / 12),
        linear,
        b2_slope,
        rough,
        smooth,
        edge * edge,
        kink / (width * width),
    )


def sobolev_at(v: "Values", parts: "Parts") -> "Triple":
    shifted_u, value_0, value_1, value_2, by_u_0, by_u_1, by_u_2, rough, smooth, edge_squared, rounding = parts
    h = shifted_u - v
    h = h + (h < -0.5)
    hh = h * h
    past_edge = hh - edge_squared
    past_edge = past_edge * (past_edge > 0)
    bend = rounding * past_edge * past_edge
    inner = value_1 + value_2 * v
    over_hh = rough + smooth * hh
    value = value_0 + inner * v + hh * over_hh - bend * past_edge
    gap_slope = (h + h) * (over_hh + smooth * hh - 3 * bend)
    by_u = by_u_0 + (by_u_1 + by_u_2 * v) * v + gap_slope
    by_v = inner + value_2 * v - gap_slope
    return value, by_u, by_v


def discrepancy(
    u: "Values", v: "Values", constant: "Values", tilt: "Values", fold: "Values", gap: "Values", gap_squared: "Values"
) -> "Triple":
    """constant + tilt (u + v) + fold (|u| + |v|) + gap |u - v| + gap_squared (u - v)².

    These terms span the four kernels of `scipy.stats.qmc.discrepancy` (Hickernell, "A generalized discrepancy and
    quadrature error bound", 1998; Zhou, Fang and Ning, "Mixture discrepancy for quasi-random point sets", 2013).
    """
    return discrepancy_at(v, discrepancy_parts(u, constant, tilt, fold, gap, gap_squared))


def discrepancy_parts(
    u: "Values", constant: "Values", tilt: "Values", fold: "Values", gap: "Values", gap_squared: "Values"
) -> "Parts":
    slope_u = tilt + fold * ((u > 0) * 2.0 - 1.0)
    return u, constant + slope_u * u, slope_u, tilt - fold, 2 * fold, -gap, 2 * gap, gap_squared


def discrepancy_at(v: "Values", parts: "Parts") -> "Triple":
    u, value_u, slope_u, left_slope_v, fold_rise, left_gap_slope, gap_rise, gap_squared = parts
    apart = u - v
    slope_v = left_slope_v + fold_rise * (v > 0)
    gap_slope = left_gap_slope + gap_rise * (apart > 0) + gap_squared * apart
    value = value_u + slope_v * v + gap_slope * apart
    gap_slope = gap_slope + gap_squared * apart
    return value, slope_u + gap_slope, slope_v - gap_slope


HALVES = {sobolev: (sobolev_parts, sobolev_at), discrepancy: (discrepancy_parts, discrepancy_at)}

# What one coordinate adds to the separation s of a radial potential: u - v -> (its term, half the derivative).


def euclidean(apart: "Values") -> "Pair":
    return apart * apart, apart


def manhattan(apart: "Values") -> "Pair":
    return apart.abs(), (apart > 0) * 0.5 - (apart < 0) * 0.5


# Profiles of a radial potential: (s, rate, core ε) -> (potential, d/ds). Those with a pole are scaled to 1 at s = 0.


def yukawa(s: "Values", rate: "Values", core: "Values") -> "Pair":
    r = (s + core * core).sqrt()
    inverse = 1 / r
    value = (rate * (core - r)).exp() * (core * inverse)
    return value, -0.5 * value * inverse * (rate + inverse)


def yukawa2(s: "Values", rate: "Values", core: "Values") -> "Pair":
    r = (s + core * core).sqrt()
    inverse = 1 / r
    value = (rate * (core - r)).exp() * (core * inverse) * (core * inverse)
    return value, -0.5 * value * inverse * (rate + 2 * inverse)


def gaussian(s: "Values", rate: "Values", core: "Values") -> "Pair":
    value = (-rate * s).exp()
    return value, -rate * value


def root(s: "Values", rate: "Values", core: "Values") -> "Pair":
    r = (s + core * core).sqrt()
    return core - r, -0.5 / r


def negated(s: "Values", rate: "Values", core: "Values") -> "Pair":
    return -s, 0 * s - 1
