"""The Triton loops and CUDA graphs: on a GPU where there is one, else in Triton's interpreter and as recordings."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

from benchmarks import launches
from benchmarks.recording import recorded_graphs
from equipoint.domains.cube import moments
from equipoint.domains.cube.starts import sobol_points
from equipoint.energy.backends import devices
from equipoint.energy.backends.devices import device_named, has_cuda, reference_device, triton_device
from equipoint.energy.backends.runners import eagerly
from equipoint.training import plan
from equipoint.training.cube_objectives import CubeObjectives
from equipoint.training.loop import Training
from equipoint.training.movers import mover_for
from equipoint.training.progress import Progress
from equipoint.training.state import TrainingState
from tests.support.potentials import POTENTIALS, pair_term, resolved

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Triton is built for Linux only")


@pytest.fixture(scope="module")
def gpu():
    if has_cuda():
        yield device_named("cuda")
    else:
        with recorded_graphs():
            yield devices._checked(triton_device("cpu"))


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("name", sorted(set(POTENTIALS) - {"coulomb", "wrap-around", "centered"}))
def test_the_loops_agree_with_the_reference(gpu, name, bare):
    moving = 131 if name in ("sobolev", "yukawa") else 21  # more than one block of rows, for each loop
    x, results = np.random.default_rng(0).random((3, 11 + moving)), []
    for device in (gpu, reference_device(gpu.name)):
        pairs = pair_term(resolved(3, **POTENTIALS[name]), device, bare)
        pairs.freeze(device.put(x[:, :11]))
        results.append(pairs(device.put(x[:, 11:])))
    assert float(results[0][0]) == pytest.approx(float(results[1][0]), abs=1e-13)
    np.testing.assert_allclose(results[0][1].cpu(), results[1][1].cpu(), rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("name", ["sobolev", "l2-star", "yukawa"])
@pytest.mark.parametrize(("coarse", "tolerance"), [(False, 1e-12), (True, 1e-5)])
def test_the_pair_loop_agrees_with_the_cpus_in_each_precision(gpu, name, d, coarse, tolerance):
    kernel = resolved(d, **POTENTIALS[name]).pair_potential().kernel
    frozen, moving = np.split(kernel.axes * (np.random.default_rng(d).random((d, 25)) - 0.5), [6], axis=1)
    moving[:, 0] = kernel.axes[:, 0] / 2  # in a corner, where the factors of `l2-star` are 0
    energy, gradient = gpu.pair_loop(kernel, gpu.put(frozen), 19, coarse=coarse)(gpu.put(moving))
    expected_energy, expected_gradient = device_named("cpu").pair_loop(kernel, frozen, 19)(moving)
    assert float(energy) == pytest.approx(expected_energy, rel=tolerance)
    np.testing.assert_allclose(gradient.cpu(), expected_gradient, atol=tolerance * abs(expected_gradient).max())


@pytest.mark.parametrize("fields", [{}, {"mu": 2, "layers": 2}, {"variables": {"distribution": "normal"}}])
def test_training_on_tensors_follows_training_on_arrays(gpu, fields):
    asked, start = replace(resolved(2, 16, **fields), steps=12), sobol_points(2, 16, 0)
    trained = []
    if not has_cuda():  # hundreds of steps on the moments would take the interpreter too long
        gpu = replace(gpu, moment_loop=reference_device().moment_loop, runner=eagerly)
    for device in (gpu, device_named("cpu")):
        record = TrainingState(start.T.copy())
        Training(asked, 0, Progress(record, 1.0, None, asked.domain), device).run(start)
        trained.append(record)
    # Rounding differences, which are float32's in a network, grow from step to step, so only the early ones agree.
    np.testing.assert_allclose(trained[0].history[:6], trained[1].history[:6], rtol=1e-3)
    assert np.abs(trained[0].rows - trained[1].rows).max() < np.abs(trained[0].rows - start.T).max() / 4


@pytest.mark.parametrize(("count", "n", "blocks"), [(150, 131, 1), (0, 9, 2)])
def test_the_moment_loop_agrees_with_the_cpus(gpu, count, n, blocks):
    cube, rng = resolved(4).cube, np.random.default_rng(0)
    tree = moments.soft(cube.weights, cube.unbounded, cube.tuning(n, n), n, count).tree
    assert tree.depth > 1 if count else tree.depth == 0
    channels, weights = rng.uniform(-1, 1, (12, n)), rng.normal(size=len(tree.rows))
    loop, expected = gpu.moment_loop(tree, n), device_named("cpu").moment_loop(tree, n)
    loop.step = -(-n // blocks)
    np.testing.assert_allclose(loop.sums(gpu.put(channels)).cpu(), expected.sums(channels), atol=1e-11)
    np.testing.assert_allclose(loop.pull_back(gpu.put(weights)).cpu(), expected.pull_back(weights), atol=1e-11)


@pytest.mark.parametrize(
    "fields",
    [
        {"potential": "l2-star", "movement": 1.0},
        {"potential": "distance", "norm": 1, "method": "particles"},
        {"potential": "yukawa", "layers": 2, "confinement": "quartic"},
        {"potential": "yukawa", "method": "particles", "variables": [{"distribution": "normal"}, {}]},
        {"potential": "l2-star", "function": "x1", "anchor": 1.0},
    ],
)
def test_a_graph_takes_the_steps_that_its_function_does(gpu, fields):
    recipe, start = replace(resolved(2, 6, **fields), steps=3), sobol_points(2, 6, 0).T
    phase, none, ends = plan.stage(recipe, 0, 6).phases[0], start[:, :0], []
    objectives = CubeObjectives(recipe, gpu, lambda places: places[:, 0])
    objectives.begin_stage(none, 6)
    energy = objectives.of(phase, gpu.put(start), gpu.put(start), gpu.put(none))
    for device in (gpu, replace(gpu, runner=eagerly)):
        mover = mover_for(phase, recipe, energy, none, start, none, device)
        places, energies = zip(*islice(mover.descend(mover.initial, range(3)), 3), strict=True)
        ends.append([*places[-1].tolist(), *energies])
    np.testing.assert_allclose(*ends, rtol=1e-6, atol=1e-8)
    assert energies[2] != energies[0]


def test_a_device_whose_graphs_ignore_new_inputs_is_refused():
    def stuck(step):
        first = eagerly(step)([torch.eye(2).double()], 1.0)
        return lambda vectors, scale: first

    with pytest.raises(RuntimeError, match="wrong sum"):
        devices._checked(replace(reference_device(), runner=stuck))


@pytest.mark.skipif(has_cuda(), reason="it counts in Triton's interpreter")
@pytest.mark.parametrize(("fields", "most"), [({}, 8), ({"potential": "l2-star", "movement": 1.0}, 3)])
def test_a_step_is_a_few_launches_one_read_and_one_upload(fields, most):
    events = launches.step_of({"d": 2, "n": 6, **fields}, count=4)
    launched, _, reads, uploads = launches.counts(events)
    assert (reads, uploads) == (1, 1)
    assert launched <= most


COMPILE = """
import torch, triton
from triton.backends.compiler import GPUTarget
from equipoint.energy.backends.triton import OPTIONS, moments, pairs
from tests.support.potentials import POTENTIALS, pair_term, resolved

for name in ("sobolev", "yukawa"):
    kernel = resolved(3, **POTENTIALS[name]).pair_potential().kernel
    constants = pairs.PairLoop(kernel, torch.zeros((3, 0)), 9).constants | {"with_gradient": True}
    signature = dict.fromkeys(["rows", "parts", "coefficients", "sums"], "*fp64")
    signature |= dict.fromkeys(["d", "moving_count", "frozen_count", "stride"], "i32")
    source = triton.compiler.ASTSource(pairs._sweep_pairs, signature | dict.fromkeys(constants, "constexpr"), constants)
    print("fma.rn.f64" in triton.compile(source, GPUTarget("cuda", 90, 32), OPTIONS).asm["ptx"])

types = dict.fromkeys(["n", "depth", "branches"], "i32")
types |= dict.fromkeys(["offsets", "paths", "users", "first_users"], "*i64")
for loop in (moments._tabulate, moments._multiply, moments._pull_back_products, moments._pull_back_table):
    constants = {name: getattr(moments, name) for name in loop.arg_names if name.isupper()}
    signature = {name: "constexpr" if name.isupper() else types.get(name, "*fp64") for name in loop.arg_names}
    source = triton.compiler.ASTSource(loop, signature, constants)
    print("mul.f64" in triton.compile(source, GPUTarget("cuda", 90, 32), OPTIONS).asm["ptx"])
"""


def test_the_loops_compile_for_an_h100(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    printed = subprocess.run([sys.executable, "-c", COMPILE], env=environment, capture_output=True, text=True)
    assert printed.stdout.split() == ["True"] * 6, printed.stderr
