"""A job in, a set out: the start, the loop, the score, and faults turned into clear errors."""

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.threads import one_blas_thread
from equipoint.energy.backends.devices import Device, device_named
from equipoint.energy.kernels import PairKernel
from equipoint.errors import Conflict, TrainingFailed
from equipoint.formulas.integrands import on_cube
from equipoint.recipes.point_set import NOT_IMPROVED, PointSet
from equipoint.recipes.request import ENGINE, Recipe
from equipoint.training import costs, plan
from equipoint.training.device_selection import select_device
from equipoint.training.job import TrainingJob, prepare
from equipoint.training.loop import Training
from equipoint.training.progress import Progress
from equipoint.training.quality import assess, with_level_warning
from equipoint.training.state import TrainingState
from equipoint.training.watcher import Watcher

UNTRAINED = NOT_IMPROVED + ", so the new rows are {}; raise `effort` or `steps`."
NUDGE = 1e-6  # of the finite difference that checks a loop's gradient


def train(
    job: TrainingJob, device: str = "auto", watcher: Watcher | None = None, resume: bytes | None = None
) -> PointSet:
    """`resume` is a state that the job's watcher was given in an earlier attempt."""
    if not job.trainable:
        raise Conflict(f"only engine {ENGINE} trains, and no such set is stored; leave it out", "engine")
    if not all(np.isfinite(rows).all() for rows in job.given.values()):
        raise TrainingFailed("the parent's rows hold NaN; import or train them again")
    try:
        with one_blas_thread():
            return _train(job, select_device(device, job.resolved, job.frozen), watcher, resume)
    except (MemoryError, RuntimeError) as error:
        # torch reports a full host as a plain RuntimeError.
        if isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error):
            raise TrainingFailed("training ran out of memory; lower `n` or `d`, or use a larger worker") from error
        raise


def warm_up(device_name: str = "auto") -> str:
    """Compile the device's loops and check them against the plain formulas. Returns the device's name."""
    device = device_named(device_name)
    for fields in ({}, {"potential": "yukawa"}):
        job = prepare(Recipe.parse({"d": 3, "n": 70, "steps": 8, **fields}))
        recipe = job.resolved
        if not _loop_is_right(
            device, recipe.pair_potential().kernel, recipe.domain.start("random", recipe.n, 0).T - 0.5
        ):
            cause = f"the fused loop on `{device.name}` disagrees with the reference"
            raise TrainingFailed(f"{cause}; try another EQUIPOINT_DEVICE")
        for name in {device.name, select_device(device_name, recipe, job.frozen).name}:
            train(job, name)
    return device.name


def _train(job: TrainingJob, device: Device, watcher: Watcher | None, resume: bytes | None) -> PointSet:
    inputs = job.inputs()
    state = TrainingState.load(resume) if resume else TrainingState(inputs.T.copy())
    if job.frozen:
        state.rows[:, : job.frozen] = job.frozen_rows.T
    progress = Progress(state, costs.work(job.resolved, job.frozen), watcher, job.resolved.domain)
    progress.done = costs.setup_work(job.resolved, job.frozen)
    if not job.resolved.untrained:
        function = job.recipe.function
        anchored = on_cube(function, job.recipe.params, job.space) if function and job.resolved.anchor else None
        Training(job.resolved, job.frozen, progress, device, anchored).run(inputs)

    trained = np.ascontiguousarray(state.rows.T)
    if not np.isfinite(trained).all():
        raise TrainingFailed("some points became NaN; try other parameters")
    quality, warnings = assess(job.resolved, trained, device, report=progress.advance)
    if not job.resolved.untrained:
        state.note(quality["energy"]["points"] or 0.0)
        if not (state.trained or (job.resolved.cloud and job.resolved.cloud.leaves_no_choice)):
            from_sobol = job.resolved.start == "sobol" and not job.data_set
            warnings.append(UNTRAINED.format("plain Sobol' points" if from_sobol else "untrained"))
    stages = job.earlier_stages + [end for _, end in plan.stage_rows(job.resolved, job.frozen)]
    unit, points, quality = job.handed_out(trained, stages, quality)
    return PointSet(
        id=job.id,
        recipe=job.recipe,
        points=points,
        unit=unit,
        input=job.input_in_cube(inputs),
        stages=stages,
        trained=state.trained,
        quality=quality,
        warnings=with_level_warning(warnings, job.resolved, job.space, points),
        seconds=progress.seconds,
        device=device.name,
        history=np.array(state.history, float).reshape(-1, 2),
        snapshots=np.array(state.snapshots),
        snapshot_steps=np.array(state.snapshot_steps, float),
        data_set=job.data_set,
        rows=job.data_set.rows_of(points) if job.data_set else None,
    )


def _loop_is_right(device: Device, kernel: PairKernel, u: Array) -> bool:
    nudge = np.zeros_like(u)
    nudge[0, 0] = NUDGE
    expected, above, below = (kernel.between(each, each).sum() for each in (u, u + nudge, u - nudge))
    loop = device.pair_loop(kernel, device.put(u[:, :0]), u.shape[1])
    energy, gradient = loop(device.put(u))
    sums_agree = np.allclose([float(energy), loop.value(device.put(u))], expected, rtol=1e-12)
    return sums_agree and bool(np.isclose(float(gradient[0, 0]), (above - below) / (2 * NUDGE), rtol=1e-4))
