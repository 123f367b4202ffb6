"""Which device trains a job. `auto` decides from the cost model, so the same job always gets the same device."""

from equipoint.energy.backends.devices import Device, device_named
from equipoint.recipes.resolved import ResolvedRecipe
from equipoint.training import costs
from equipoint.training.phases import SwapPhase
from equipoint.training.plan import LargeStage, Stage

# Approximate seconds for one step on an H200, mostly the host's: replayed as a CUDA graph, or launched eagerly.
GRAPH_STEP_SECONDS, EAGER_STEP_SECONDS = 1e-3, 5e-3
MIN_SAVED_SECONDS = 1.0  # a process's first job on a GPU also pays a few seconds to load torch and start CUDA


def select_device(name: str, recipe: ResolvedRecipe, frozen: int) -> Device:
    """Where a GPU would save less than `MIN_SAVED_SECONDS`, `auto` takes the CPU and does not look for one."""
    if name == "auto" and costs.sum_over_stages(recipe, frozen, _estimate_saved_seconds) < MIN_SAVED_SECONDS:
        name = "cpu"
    return device_named(name)


def _estimate_saved_seconds(recipe: ResolvedRecipe, stage: Stage | LargeStage) -> float:
    """Nets, lattices and swaps train on the CPU whatever the device."""
    if isinstance(stage, LargeStage):
        return 0.0
    step_seconds = EAGER_STEP_SECONDS if recipe.cloud or recipe.anchor else GRAPH_STEP_SECONDS
    return sum(
        costs.phase_seconds(recipe, stage, phase) - phase.steps * costs.get_used_fraction(phase) * step_seconds
        for phase in stage.phases
        if not isinstance(phase, SwapPhase)
    )
