"""The two fused pair loops on a GPU, from the same pair functions as the CPU's, in O(n d) memory.

A program owns a block of moving rows and a chunk of the tiles of partner rows. Each pair is evaluated from both sides,
so no two programs write to one address and the sums are reproducible bit for bit. A tile takes two passes over the
columns, one for the pairs' values and one for the gradient, so one compiled kernel serves every d.
"""

from functools import cache
from types import FunctionType
from typing import Any

import torch
import triton
import triton.language as tl

from equipoint.energy.backends.triton import OPTIONS
from equipoint.energy.kernels import PairFunction, PairKernel, RadialKernel, called_by
from equipoint.energy.pair_functions import HALVES

# A tile of pairs, as (moving rows, partner rows, warps). A thread holds whole rows, so its sums need no other thread.
PRODUCT_TILE, RADIAL_TILE = (128, 32, 4), (128, 8, 2)
PROGRAM_COUNT = 2_048  # enough to fill the largest GPUs
MAX_CHUNKS = 64  # each has its own gradient in memory
NEAR_ZERO = tl.constexpr(1e-30)  # added to each factor, so that a factor of 0 can be divided out again


@cache
def _jit(function: PairFunction) -> Any:
    callees = {name: _jit(callee) for name, callee in called_by(function).items()}
    # Triton's interpreter looks for its language among a function's globals.
    copy = FunctionType(function.__code__, function.__globals__ | callees | {"tl": tl})
    return triton.jit(copy)


@triton.jit(do_not_specialize=["d", "moving_count", "frozen_count"])
def _prepare_rows(
    u: tl.tensor,
    coefficients: tl.tensor,
    rows: tl.tensor,
    parts: tl.tensor,
    d: tl.tensor,
    moving_count: tl.tensor,
    frozen_count: tl.tensor,
    stride: tl.tensor,
    compute_parts: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Copy `u` behind the frozen rows, and store the terms of each factor that depend on one moving row alone."""
    k, i = tl.program_id(1), tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    coordinate = tl.load(u + k * moving_count + i, i < moving_count, 0.0)
    tl.store(rows + k * stride + frozen_count + i, coordinate, i < moving_count)
    if compute_parts is not None:
        c = coefficients + 5 * k
        terms = compute_parts(coordinate, tl.load(c), tl.load(c + 1), tl.load(c + 2), tl.load(c + 3), tl.load(c + 4))
        parts += (tl.program_id(0) * d + k).to(tl.int64) * (len(terms) * ROWS) + tl.arange(0, ROWS)
        for index in tl.static_range(len(terms)):
            tl.store(parts + index * ROWS, terms[index])


@triton.jit
def _evaluate_factor(
    parts: tl.tensor, v: tl.tensor, factor_at: tl.constexpr, PARTS: tl.constexpr, ROWS: tl.constexpr
) -> "tuple[tl.tensor, tl.tensor, tl.tensor]":
    """Return one column's factor between a block of rows and `v`, with its derivatives by the rows and by `v`."""
    terms: "tuple[tl.tensor, ...]" = ()  # noqa: UP037
    for index in tl.static_range(PARTS):
        terms += (tl.load(parts + index * ROWS + tl.arange(0, ROWS))[None, :],)
    value, by_u, by_v = factor_at(v, terms)
    return value + NEAR_ZERO, by_u, by_v


@triton.jit
def _invert(x: tl.tensor) -> tl.tensor:
    """In float64, a cubic correction of float32's reciprocal takes far fewer instructions than a division."""
    inverse = (1 / x.to(tl.float32)).to(x.dtype)
    if x.dtype == tl.float64:
        error = 1 - x * inverse
        inverse += inverse * (error + error * error)
    return inverse


@triton.jit(do_not_specialize=["d", "moving_count", "frozen_count"])
def _sweep_pairs(
    rows: tl.tensor,
    parts: tl.tensor,
    coefficients: tl.tensor,
    sums: tl.tensor,
    d: tl.tensor,
    moving_count: tl.tensor,
    frozen_count: tl.tensor,
    stride: tl.tensor,
    column_function: tl.constexpr,
    profile: tl.constexpr,
    self_pairs: tl.constexpr,
    with_gradient: tl.constexpr,
    PARTS: tl.constexpr,
    ROWS: tl.constexpr,
    PARTNERS: tl.constexpr,
) -> None:
    """Add to this chunk's (1 + d, moving_count) `sums`: each row's energy, then its gradient.

    `column_function` is the factor of a product potential, whose `profile` is None, or the gap of a radial one.
    """
    chunk, n = tl.program_id(1), frozen_count + moving_count
    own = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    i = frozen_count + own
    real: tl.constexpr = rows.dtype.element_ty
    sums += chunk.to(tl.int64) * (1 + d * with_gradient) * moving_count + own
    parts += (tl.program_id(0) * d).to(tl.int64) * (PARTS * ROWS)
    energy = tl.zeros((ROWS,), tl.float64)
    for start in range(chunk * PARTNERS, n, tl.num_programs(1) * PARTNERS):
        j = start + tl.arange(0, PARTNERS)
        is_pair = (j[:, None] < n) & (i[None, :] != j[:, None])
        if profile is None:
            value = is_pair.to(real)
            for k in range(d):
                v = tl.load(rows + k * stride + j)[:, None]
                value *= _evaluate_factor(parts + k * PARTS * ROWS, v, column_function, PARTS, ROWS)[0]
        else:
            separation = tl.zeros((PARTNERS, ROWS), real)
            for k in range(d):
                u, v = tl.load(rows + k * stride + i)[None, :], tl.load(rows + k * stride + j)[:, None]
                separation += column_function(u - v)[0]
            value, slope = profile(separation, tl.load(coefficients), tl.load(coefficients + 1))
            if self_pairs:
                is_pair = j[:, None] < n
            value, slope = tl.where(is_pair, value, 0.0), tl.where(is_pair, 2 * slope, 0.0)
        # A pair with a frozen row is evaluated from this side only.
        energy += tl.sum(value.to(tl.float64) * tl.where(j < frozen_count, 2.0, 1.0)[:, None], 0)
        if with_gradient:
            for k in range(d):
                v = tl.load(rows + k * stride + j)[:, None]
                if profile is None:
                    factor, by_u, _ = _evaluate_factor(parts + k * PARTS * ROWS, v, column_function, PARTS, ROWS)
                    gradient = value * by_u * _invert(factor)
                else:
                    gradient = slope * column_function(tl.load(rows + k * stride + i)[None, :] - v)[1]
                tl.atomic_add(sums + (1 + k) * moving_count, 2 * tl.sum(gradient, 0), i < n, sem="relaxed")
    if profile is None and self_pairs:  # noqa: SIM102
        if chunk == 0:  # a row paired with itself lies on the factor's kink, and both arguments move
            product = tl.full((1, ROWS), 1.0, real)
            for k in range(d):
                u = tl.load(rows + k * stride + i)[None, :]
                product *= _evaluate_factor(parts + k * PARTS * ROWS, u, column_function, PARTS, ROWS)[0]
            energy += tl.sum(product, 0)
            if with_gradient:
                for k in range(d):
                    u = tl.load(rows + k * stride + i)[None, :]
                    own_factor, by_first, by_second = _evaluate_factor(
                        parts + k * PARTS * ROWS, u, column_function, PARTS, ROWS
                    )
                    own_gradient = tl.sum(product * (by_first + by_second) / own_factor, 0)
                    tl.atomic_add(sums + (1 + k) * moving_count, own_gradient, i < n, sem="relaxed")
    tl.store(sums, energy, i < n)


class PairLoop:
    """Σ U over the ordered pairs of which at least one moves. A `coarse` one works in float32, and sums in float64."""

    def __init__(
        self, kernel: PairKernel, frozen: torch.Tensor, moving: int, self_pairs: bool = True, coarse: bool = False
    ) -> None:
        (d, frozen_count), real = frozen.shape, torch.float32 if coarse else torch.float64
        if isinstance(kernel, RadialKernel):
            compute_parts, column_function, profile = None, _jit(kernel.gap), _jit(kernel.profile)
            (row_count, partner_count, warp_count), part_count = RADIAL_TILE, 0
        else:
            halves, profile = HALVES[kernel.functions[0]], None
            compute_parts, column_function = map(_jit, halves)
            (row_count, partner_count, warp_count), part_count = PRODUCT_TILE, len(halves[0](*[0.25] * 6))
        block_count, tile_count = triton.cdiv(moving, row_count), triton.cdiv(frozen_count + moving, partner_count)
        max_chunks = min(MAX_CHUNKS, triton.cdiv(PROGRAM_COUNT, block_count))
        self.chunk_count = triton.cdiv(tile_count, triton.cdiv(tile_count, max_chunks))
        self.block_count, self.d = block_count, d

        # Padding lets a whole block or tile be loaded without a mask.
        stride = (triton.cdiv(frozen_count, row_count) + block_count) * row_count
        self.rows = frozen.new_zeros((d, stride), dtype=real)
        self.rows[:, :frozen_count] = frozen
        self.parts = frozen.new_empty((block_count, d, max(1, part_count), row_count), dtype=real)
        self.coefficients = frozen.new_tensor(kernel.coefficients).contiguous()
        self.rounded_coefficients = self.coefficients.to(real)
        self.sizes = d, moving, frozen_count, stride
        self.preparation = {"compute_parts": compute_parts, "ROWS": row_count}
        self.constants = {
            "column_function": column_function,
            "profile": profile,
            "self_pairs": self_pairs,
            "PARTS": part_count,
            "ROWS": row_count,
            "PARTNERS": partner_count,
        }
        self.options = OPTIONS | {"num_warps": warp_count}

    def value(self, u: torch.Tensor) -> float:
        return self._compute_sums(u, with_gradient=False).sum().item()

    def __call__(self, u: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        sums = self._compute_sums(u, with_gradient=True).sum(0)
        return sums[0].sum(), sums[1:]

    def _compute_sums(self, u: torch.Tensor, with_gradient: bool) -> torch.Tensor:
        _prepare_rows[self.block_count, self.d](
            u.contiguous(), self.coefficients, self.rows, self.parts, *self.sizes, **self.preparation, **OPTIONS
        )
        sums = u.new_zeros((self.chunk_count, 1 + self.d * with_gradient, u.shape[1]))
        arguments = (self.rows, self.parts, self.rounded_coefficients, sums, *self.sizes)
        _sweep_pairs[self.block_count, self.chunk_count](
            *arguments, with_gradient=with_gradient, **self.constants, **self.options
        )
        return sums
