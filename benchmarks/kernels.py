"""Energy and gradient by the fused pair loops, beside `torch.compile` of the same formula, in float64.

    python -m benchmarks.kernels [--cells 10x2000 ...] [--avx2] [--one-thread]

It also times one thread, and our loop in float32. `python -m benchmarks.gpu` makes the same comparison on a GPU.
`--avx2` holds both sides to AVX2, and reads their machine code to be sure; that needs `objdump`.
`--one-thread` holds both to one thread and counts CPU time, which suits a busy machine.
"""

import argparse
import operator
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from equipoint.energy import pair_functions, potentials
from equipoint.energy.backends.devices import device_named
from equipoint.energy.backends.numba import pairs
from equipoint.energy.kernels import ProductKernel
from equipoint.recipes.defaults import complete
from equipoint.recipes.request import Recipe
from equipoint.recipes.resolved import ResolvedRecipe

POTENTIALS = ("sobolev", "yukawa")
CELLS = ["2x256", "2x4000", "10x256", "10x2000", "100x256", "100x1000"]
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "TORCHINDUCTOR_CPP_MARCH": "haswell",  # else its C++ compiler would still use AVX-512
}
AVX512_REGISTER = re.compile(r"%(zmm|[xy]mm(1[6-9]|[23]\d)|k[0-7])")


def run_held_to_avx2():
    """In a new process with empty caches, since both libraries read these settings as they load."""
    with tempfile.TemporaryDirectory() as folder:
        caches = {"NUMBA_CACHE_DIR": f"{folder}/numba", "TORCHINDUCTOR_CACHE_DIR": f"{folder}/torch"}
        command = [sys.executable, "-m", "benchmarks.kernels", *sys.argv[1:], "--held"]
        subprocess.run(command, env=os.environ | AVX2 | caches, check=True)


def check_avx2(loop):
    ours = "".join(pairs._loop(loop.functions, loop.real, loop.sizes, True).inspect_asm().values())
    libraries = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.so")
    # torch also compiles small probes of what the CPU can do, which have no `kernel`.
    listings = (subprocess.check_output(["objdump", "-d", library], text=True) for library in libraries)
    theirs = "".join(listing for listing in listings if "<kernel>:" in listing)
    for side, code in {"Numba": ours, "torch.compile": theirs}.items():
        if "%ymm" not in code or AVX512_REGISTER.search(code):
            sys.exit(f"{side} did not compile for AVX2")


def fastest(call, clock, seconds=0.5):
    """The least time of at least 3 calls, after a first one."""
    call()
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        began = clock()
        call()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(clock() - began)
    return min(times)


def plain_coefficients(linear, quadratic, rough, smooth, width):
    _, constant, *_, edge_squared, rounding = pair_functions.sobolev_parts(0, linear, 0, rough, smooth, width)
    return constant, linear, quadratic, rough, smooth, edge_squared, rounding


def plain_sobolev(u, v, constant, linear, quadratic, rough, smooth, edge_squared, rounding):
    """Our factor is arranged for our loop, and would take `torch.compile` over twice as long as this form."""
    hh = ((u - v).abs() - 0.5) ** 2
    separable = constant + linear * u * v + quadratic * (u * u - 1 / 12) * (v * v - 1 / 12)
    return separable + hh * (rough + smooth * hh) - rounding * (hh - edge_squared).relu() ** 3


def trained_kernel(potential, d, n):
    recipe = ResolvedRecipe.of(*complete(Recipe(d=d, n=n, potential=potential)))
    if potential != "sobolev":
        return recipe.pair_potential().kernel
    tuning = recipe.cube.tuning(n, n)
    return potentials.sobolev(recipe.weights, tuning.shape, tuning.last_rounding / n).kernel


def compiled_peer(kernel, u, unrolled):
    """Over all columns at once, or with the loop over columns written out, which compiles only for a small d."""
    product, rows = isinstance(kernel, ProductKernel), kernel.coefficients.tolist()
    rows = [plain_coefficients(*row) for row in rows] if product else rows
    stacked = torch.tensor(np.transpose(rows)[:, :, None, None], device=u.device)

    def term(a, b, coefficients):
        return plain_sobolev(a, b, *coefficients) if product else kernel.gap(a - b)[0]

    def plain_energy(u):
        if unrolled:
            terms = [term(u[k, :, None], u[k, None, :], rows[k * product]) for k in range(len(u))]
            combined = reduce(operator.mul if product else operator.add, terms)
        else:
            terms = term(u[:, :, None], u[:, None, :], stacked)
            combined = terms.prod(0) if product else terms.sum(0)
        return (combined if product else kernel.profile(combined, *rows[0])[0]).sum()

    torch.compiler.reset()
    energy = torch.compile(plain_energy, dynamic=False, fullgraph=True)

    def call():
        value = energy(u)
        return value.detach(), torch.autograd.grad(value, u)[0]

    return call


class KernelTimes(NamedTuple):
    """Seconds for the energy and its gradient."""

    fused: float
    fused_float32: float
    compiled: float


def build_loop(potential, d, n, device, coarse=False):
    """Return a kernel, its loop, and random (d, n) rows on the device."""
    kernel = trained_kernel(potential, d, n)
    u = device.put(kernel.axes * (np.random.default_rng(0).random((d, n)) - 0.5))
    return kernel, device.pair_loop(kernel, u[:, :0], n, coarse=coarse), u


def time_loop(potential, d, n, device, clock, coarse=False):
    _, loop, u = build_loop(potential, d, n, device, coarse)
    return fastest(lambda: loop(u), clock)


def time_kernels(potential, d, n, device, clock=time.perf_counter):
    """Raises if the fused loop and `torch.compile` disagree."""
    (kernel, loop, u), peer_times = build_loop(potential, d, n, device), []
    for unrolled in (False, True)[: 1 + (d <= 10)]:
        peer = compiled_peer(kernel, torch.as_tensor(u).clone().requires_grad_(), unrolled)
        for results in zip(loop(u), peer(), strict=True):
            torch.testing.assert_close(*(torch.as_tensor(result, dtype=torch.float64).cpu() for result in results))
        peer_times.append(fastest(peer, clock))
    fused_times = (time_loop(potential, d, n, device, clock, coarse) for coarse in (False, True))
    return KernelTimes(*fused_times, min(peer_times))


def measure_row(potential, d, n, arguments):
    device, clock = device_named("cpu"), time.process_time if arguments.one_thread else time.perf_counter
    times = time_kernels(potential, d, n, device, clock)
    if arguments.held:
        check_avx2(build_loop(potential, d, n, device)[1])
    cells = [potential, f"{d} × {n:,}", f"{1e3 * times.fused:.3g}", f"{1e3 * times.fused_float32:.3g}"]
    if not arguments.one_thread:
        os.environ["NUMBA_NUM_THREADS"] = "1"
        cells.append(f"{time_loop(potential, d, n, device, clock) / times.fused:.2f}")
        del os.environ["NUMBA_NUM_THREADS"]
    return [*cells, f"{1e3 * times.compiled:.3g}", f"{times.compiled / times.fused:.3g}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", nargs="+", default=CELLS)
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--one-thread", action="store_true")
    parser.add_argument("--held", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.avx2 and not arguments.held:
        run_held_to_avx2()
        return
    if arguments.one_thread:
        os.environ["NUMBA_NUM_THREADS"] = "1"
        torch.set_num_threads(1)
    scaling = ["times one thread"] * (not arguments.one_thread)
    header = ["potential", "d × n", "fused, ms", "in float32, ms", *scaling, "`torch.compile`, ms", "times faster"]
    print("|", " | ".join(header), "|\n" + "| --- " * len(header) + "|")
    for potential in POTENTIALS:
        for cell in arguments.cells:
            print("|", " | ".join(measure_row(potential, *map(int, cell.split("x")), arguments)), "|", flush=True)


if __name__ == "__main__":
    main()
