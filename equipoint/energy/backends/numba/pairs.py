"""The two fused pair loops on a CPU: energy and gradient in one pass, in O(n d) memory.

Rows are the frozen ones, then the moving ones. The moving ones are also held in blocks of `WIDTH`. A chunk takes a run
of blocks, and meets each with every row up to the block's own, a few rows at a time: each pair once.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.energy.backends.numba.blocks import REGISTER_BYTES, aligned_zeros
from equipoint.energy.backends.numba.compiling import compiled, inlined, specialised
from equipoint.energy.backends.numba.simd import Vector, add_products, add_to, filled, load, numbers, store, total
from equipoint.energy.backends.numba.threads import chunk_count, run_chunks
from equipoint.energy.kernels import PairFunction, PairKernel
from equipoint.energy.pair_functions import HALVES

# A block spans several registers, so that one's work hides the latency of another's. A factor needs many registers of
# its own, while a profile is a long chain that needs few.
PRODUCT_REGISTERS, RADIAL_REGISTERS = 2, 8
MOST_BLOCK_BYTES = 16_000  # a radial block of more is halved, so that it and its gradient fit a first-level cache
MOST_TILE_ROWS = 16  # they meet a block while it is in the first-level cache
KEPT = 3  # vectors that the product loop keeps for each column: the factor, and its slopes by row and by block

# Set by `_loop` in its own copy of each function below.
real: Any = np.float64
WIDTH = NARROW = 0  # the numbers in a block, and in one register
TILE = 0  # rows
PARTS = 0  # the numbers that stand for one coordinate of a row
factor_parts: Any = None
factor_at: Any = None
gap: Any = None
profile: Any = None
parts_of: Any = None
meet: Any = None
with_gradient = True


@inlined
def coefficients_of(coefficients: Array, k: int) -> tuple[float, ...]:
    """Column k's arguments to the factor of a product kernel."""
    return coefficients[k, 0], coefficients[k, 1], coefficients[k, 2], coefficients[k, 3], coefficients[k, 4]


def _product_parts(u: float, coefficients: Array, k: int) -> tuple[float, ...]:
    return factor_parts(u, *coefficients_of(coefficients, k))


def _radial_parts(u: float, coefficients: Array, k: int) -> tuple[float, ...]:
    return (u,)


def _meet_product(
    parts: Array,
    row: int,
    blocks: Array,
    at: int,
    weight: Vector,
    coefficients: Array,
    scratch: Array,
    row_sums: Array,
    block_gradient: Array,
) -> Vector:
    """U for a row of the tile and the block that starts `at`. Its gradient goes to `row_sums` and `block_gradient`.

    A column's slope is multiplied by all the other factors. Running products from both ends spare a division.
    """
    d = parts.shape[1]
    before = weight
    for k in range(d):
        v = load(blocks, at + k * WIDTH, WIDTH)
        value, by_row, by_block = factor_at(v, numbers(parts, (row * d + k) * PARTS, PARTS))
        if with_gradient:
            kept = KEPT * k * WIDTH
            store(scratch, kept, value)
            store(scratch, kept + WIDTH, before * by_row)
            store(scratch, kept + 2 * WIDTH, before * by_block)
        before = before * value
    if with_gradient:
        after = filled(real(1), WIDTH)
        for k in range(d - 1, -1, -1):
            kept = KEPT * k * WIDTH
            add_products(row_sums, (row * d + k) * NARROW, after, load(scratch, kept + WIDTH, WIDTH), NARROW)
            add_to(block_gradient, at + k * WIDTH, after * load(scratch, kept + 2 * WIDTH, WIDTH))
            after = after * load(scratch, kept, WIDTH)
    return before


def _meet_radial(
    parts: Array,
    row: int,
    blocks: Array,
    at: int,
    weight: Vector,
    coefficients: Array,
    scratch: Array,
    row_sums: Array,
    block_gradient: Array,
) -> Vector:
    """As `_meet_product`, for a radial kernel."""
    d = parts.shape[1]
    separation = filled(real(0), WIDTH)
    for k in range(d):
        separation = separation + gap(numbers(parts, row * d + k, 1)[0] - load(blocks, at + k * WIDTH, WIDTH))[0]
    value, slope = profile(separation, coefficients[0, 0], coefficients[0, 1])
    if with_gradient:
        slope = 2 * slope * weight
        against = -slope
        for k in range(d):
            by_gap = gap(numbers(parts, row * d + k, 1)[0] - load(blocks, at + k * WIDTH, WIDTH))[1]
            add_products(row_sums, (row * d + k) * NARROW, slope, by_gap, NARROW)
            add_to(block_gradient, at + k * WIDTH, against * by_gap)
    return value * weight


def _sweep(
    u: Array,
    gradient: Array,
    start: int,
    stop: int,
    blocks: Array,
    block_gradient: Array,
    parts: Array,
    row_sums: Array,
    scratch: Array,
    frozen: Array,
    present: Array,
    triangle: Array,
    coefficients: Array,
) -> float:
    """One chunk: Σ U over the ordered pairs whose later row lies in the blocks from `start` to `stop`."""
    d, first_moving = frozen.shape
    end = min(u.shape[1], stop * WIDTH)
    for k in range(d):
        for j in range(start * WIDTH, end):
            blocks[j // WIDTH - start, k, j % WIDTH] = u[k, j]
            block_gradient[j // WIDTH - start, k, j % WIDTH] = 0

    energy, lost = 0.0, 0.0
    # Rows are counted from the first moving one, and no tile straddles two blocks.
    for tile in range(-first_moving // TILE * TILE, end, TILE):
        rows = range(max(0, -first_moving - tile), min(TILE, end - tile))
        for row in rows:
            for k in range(d):
                coordinate = u[k, tile + row] if tile >= 0 else frozen[k, first_moving + tile + row]
                own_parts = parts_of(coordinate, coefficients, k)
                for part in range(PARTS):
                    parts[row, k, part] = own_parts[part]
                store(row_sums, (row * d + k) * NARROW, filled(real(0), NARROW))

        for block in range(max(start, tile // WIDTH), stop):
            sums, at = filled(real(0), WIDTH), (block - start) * d * WIDTH
            for row in rows:
                weight = load(present, block * WIDTH, WIDTH)
                if block == tile // WIDTH:
                    weight = weight * load(triangle, (tile % WIDTH + row) * WIDTH, WIDTH)
                sums = sums + meet(parts, row, blocks, at, weight, coefficients, scratch, row_sums, block_gradient)
            # The energy is a tiny difference of this sum and the background, so it needs compensated summation
            # (Kahan, "Further remarks on reducing truncation errors", 1965).
            addend = total(sums) - lost
            grown = energy + addend
            lost = (grown - energy) - addend
            energy = grown

        if with_gradient and tile >= 0:
            for row in rows:
                for k in range(d):
                    gradient[k, tile + row] = 2 * total(load(row_sums, (row * d + k) * NARROW, NARROW))
    if with_gradient:
        for k in range(d):
            for j in range(start * WIDTH, end):
                gradient[k, j] += 2 * block_gradient[j // WIDTH - start, k, j % WIDTH]
    return 2 * energy


class _Sizes(NamedTuple):
    WIDTH: int
    NARROW: int
    TILE: int
    PARTS: int


def _sizes(functions: tuple[PairFunction, ...], real: Any, d: int) -> _Sizes:
    narrow, halves = REGISTER_BYTES // real().nbytes, HALVES.get(functions[0])
    radial = RADIAL_REGISTERS if d * RADIAL_REGISTERS * REGISTER_BYTES <= MOST_BLOCK_BYTES else RADIAL_REGISTERS // 2
    width = narrow * (PRODUCT_REGISTERS if halves else radial)
    parts = len(halves[0](*np.full(6, 0.25))) if halves else 1
    return _Sizes(width, narrow, min(width, MOST_TILE_ROWS), parts)


@cache
def _loop(functions: tuple[PairFunction, ...], real: Any, sizes: _Sizes, with_gradient: bool) -> Callable[..., float]:
    names = sizes._asdict() | {"real": real, "with_gradient": with_gradient}
    match functions:
        case [factor]:
            factor_parts, factor_at = map(inlined, HALVES[factor])
            parts_of = specialised(_product_parts, factor_parts=factor_parts)
            meet = specialised(_meet_product, factor_at=factor_at, **names)
        case [gap, profile]:
            parts_of = _radial_parts
            meet = specialised(_meet_radial, gap=inlined(gap), profile=inlined(profile), **names)
    return compiled(specialised(_sweep, parts_of=inlined(parts_of), meet=inlined(meet), **names))


def _balanced_chunks(blocks: int, width: int, frozen: int, pair_work: float) -> list[tuple[int, int]]:
    """Runs of blocks with about equal work. A later block meets more rows."""
    rows_met = frozen + width * np.arange(1, blocks + 1)
    met_before = np.append(0, np.cumsum(rows_met))
    count = chunk_count(met_before[-1] * width * pair_work)
    targets = met_before[-1] * np.arange(count + 1) / count
    cuts = np.abs(met_before[:, None] - targets).argmin(axis=0)
    return list(pairwise(np.unique(cuts).tolist()))


class PairLoop:
    """Σ U over the ordered pairs of which at least one moves. It keeps its buffers from call to call.

    A `coarse` one works in float32, which is twice as fast, and adds up the energy in float64.
    """

    def __init__(
        self, kernel: PairKernel, frozen: Array, moving: int, self_pairs: bool = True, coarse: bool = False
    ) -> None:
        self.functions, self.real = kernel.functions, np.float32 if coarse else np.float64
        d = len(frozen)
        self.sizes = width, narrow, tile, parts = _sizes(self.functions, self.real, d)
        blocks = -(-moving // width)
        present = aligned_zeros(blocks * width, real=self.real)  # 1 for a point, and 0 for padding
        present[:moving] = 1
        # The weights of pairs within a block. The sum is doubled at the end, so a row with itself counts as half.
        triangle = (np.triu(np.ones((width, width)), 1) + self_pairs * np.eye(width) / 2).astype(self.real)
        common = (np.array(frozen, order="C"), present, triangle, kernel.coefficients)

        self.chunks: list[tuple[Any, ...]] = []
        for start, stop in _balanced_chunks(blocks, width, frozen.shape[1], d / 2 if coarse else d):
            by_block, by_row = (stop - start, d, width), (tile, d)
            shapes = by_block, by_block, (*by_row, parts), (*by_row, narrow), (d, KEPT, width)
            self.chunks.append((start, stop, *(aligned_zeros(*shape, real=self.real) for shape in shapes), *common))
        self.gradients = [np.zeros((d, min(moving, stop * width))) for _, stop, *_ in self.chunks]

    def value(self, u: Array) -> float:
        return self._run(u, with_gradient=False)

    def __call__(self, u: Array) -> tuple[float, Array]:
        energy = self._run(u, with_gradient=True)
        gradient = self.gradients[-1].copy()
        for of_chunk in self.gradients[:-1]:
            gradient[:, : of_chunk.shape[1]] += of_chunk
        return energy, gradient

    def _run(self, u: Array, with_gradient: bool) -> float:
        u, loop = np.ascontiguousarray(u), _loop(self.functions, self.real, self.sizes, with_gradient)
        chunks = [(u, gradient, *chunk) for gradient, chunk in zip(self.gradients, self.chunks, strict=True)]
        return sum(run_chunks(loop, chunks))
