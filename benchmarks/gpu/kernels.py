"""The fused pair loops against `torch.compile` of the same formula, both in float64."""

from benchmarks import kernels
from benchmarks.gpu import get_status, run_isolated
from equipoint.energy.backends.devices import device_named

TARGET_SPEEDUP = 5
CELLS = [(2, 16_000), (10, 2_000), (50, 4_000)]


def compare_kernel(potential, d, n, device):
    times = kernels.time_kernels(potential, d, n, device_named(device))
    speedup = times.compiled / times.fused
    result = f"{1e3 * times.fused:.3g} ms against {1e3 * times.compiled:.3g} ms: {speedup:.1f} times"
    result += f"; {1e3 * times.fused_float32:.3g} ms in float32"
    return result, f"{TARGET_SPEEDUP} times", get_status(meets_target=speedup >= TARGET_SPEEDUP)


def run_checks(device):
    for potential in kernels.POTENTIALS:
        for d, n in CELLS:
            yield run_isolated(f"`{potential}`, {d} × {n:,}", compare_kernel, potential, d, n, device)
