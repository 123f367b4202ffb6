"""What a job costs, in estimated seconds on two cores, and so how many steps each effort buys.

These are constants, never timings, so that results repeat. Changing one can change points.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from equipoint.domains.cloud import Cloud, RegionCloud
from equipoint.formulas.sampling.measure import Measure
from equipoint.recipes.resolved import ResolvedRecipe
from equipoint.training import plan
from equipoint.training.phases import ExactPhase, JointPhase, LevellingPhase, NetworkPhase, Phase, PickPhase, SwapPhase
from equipoint.training.plan import LargeStage, Stage
from equipoint.variables import Space

PRODUCT_PAIR = 0.21e-9  # for each column
RADIAL_PAIR, RADIAL_COLUMN, RADIAL_BACKGROUND = 0.3e-9, 0.05e-9, 25e-9
MOMENT = 0.045e-9  # for each row
COORDINATE = 28e-9
STEP = 90e-6
NETWORK_ROW, NETWORK_LAYER = 0.85e-6, 50e-6  # for each layer
SWAP, SWAP_ROW = 60e-9, 0.8e-9
LANDMARK, LANDMARK_COLUMN, MIXING, SPECTRUM = 4e-9, 0.05e-9, 0.5e-9, 1.5e-9
PICKED_ROW, CANDIDATE_FEATURE = 60e-6, 0.02e-9
RULE_COORDINATE = 150e-9  # for each sweep
MENDING_TRIES = 2  # the others end after a step or two
PHASE = 1e-3
FROZEN_ROW = 1 / 4  # of a moving row's coordinates
EXACT_STEPS_USED = 0.35  # such a phase stops early
SCORING, SCORING_PAIR_SUMS, SCORING_PASSES = 5e-3, 2.6, 10
RANDOM_FUNCTIONS = 100e-9  # for each coordinate of a large set, with its baselines
DEALT_LEVEL, COUNTED_LEVEL = 200e-9, 5e-9  # the second for each stage
MOST_SCORED_IN_PAIRS = 8_192

LEG_SECONDS = 30
COSTED_STAGES = 40  # of very many stages, the first and about this many evenly spaced ones stand for all


class Effort(NamedTuple):
    steps: int  # for each stage
    seconds: float  # past which a large job gets fewer steps


EFFORTS = {"quick": Effort(110, 6), "standard": Effort(800, 60), "best": Effort(6_000, 600)}
JOINT_EFFORTS = {"quick": Effort(90, 4), "standard": Effort(330, 20), "best": Effort(2_400, 300)}  # they settle sooner
FEWEST_STEPS = 8
ANNEALING_FACTOR = 3  # annealing gains from time for longer than descent does
MANY_COLUMNS, MANY_COLUMNS_PERCENT = 16, 130  # descent slows as columns are added
CLOUD_PERCENT = 55  # features converge sooner
ADAPTIVE_DIVISOR, JOINT_ADAPTIVE_DIVISOR = 3, 2.5


def default_steps(recipe: ResolvedRecipe, frozen: int) -> int:
    if recipe.untrained:
        return 0
    joint = recipe.corrected and not recipe.cloud and not recipe.network_alone
    steps, seconds = (JOINT_EFFORTS if joint else EFFORTS)[recipe.effort]
    if recipe.cloud:
        steps = steps * CLOUD_PERCENT // 100
    elif recipe.classical and recipe.effort == "best":
        steps *= ANNEALING_FACTOR
    elif recipe.d > MANY_COLUMNS:
        steps = steps * MANY_COLUMNS_PERCENT // 100
    if recipe.adaptive:
        divisor = JOINT_ADAPTIVE_DIVISOR if joint else ADAPTIVE_DIVISOR
        steps, seconds = int(steps / divisor), seconds / divisor
    fixed, usual = (_training_work(replace(recipe, steps=count), frozen) for count in (1, steps))
    return steps if usual - fixed <= seconds else max(FEWEST_STEPS, int(steps * seconds / (usual - fixed)))


def work(recipe: ResolvedRecipe, frozen: int) -> float:
    return setup_work(recipe, frozen) + _training_work(recipe, frozen) + scoring_work(recipe)


def setup_work(recipe: ResolvedRecipe, frozen: int) -> float:
    """Summing the frozen rows' pairs; or drawing a cloud, finding its features, and taking their means."""
    cloud = recipe.cloud
    if not cloud:
        return _freezing_work(recipe, frozen)
    if recipe.outgrows_cloud and isinstance(cloud, RegionCloud):
        return cloud.population.row_seconds * recipe.n
    drawing = cloud.population.row_seconds * (cloud.size + 2 * recipe.n) if isinstance(cloud, RegionCloud) else 0.0
    return drawing + SPECTRUM * (cloud.landmarks + recipe.d) ** 3 + cloud.size * _feature_seconds(cloud)


def handing_work(recipe: ResolvedRecipe, space: Space, frozen: int) -> float:
    """Mapping the set and its two baselines to the variables' units, and dealing levels at each stage."""
    if recipe.cloud:
        return 0.0
    dealing = len(space.discrete_columns) * (DEALT_LEVEL + COUNTED_LEVEL * len(plan.stage_rows(recipe, frozen)))
    return recipe.n * (3e-9 * Measure.of(space).cost + dealing)


def scores_all_pairs(recipe: ResolvedRecipe) -> bool:
    """A large set in the cube is scored over all pairs only for the potentials that train over them anyway."""
    return recipe.n <= MOST_SCORED_IN_PAIRS or not (recipe.cloud or recipe.potential == "sobolev")


def scoring_work(recipe: ResolvedRecipe) -> float:
    if recipe.outgrows_cloud:
        return SCORING
    partners = recipe.n if scores_all_pairs(recipe) else 0
    if recipe.cloud:
        return SCORING + 3 * recipe.n * (_feature_seconds(recipe.cloud) + partners * recipe.d * RADIAL_COLUMN)
    if not partners:
        return SCORING + recipe.n * recipe.d * RANDOM_FUNCTIONS
    for_a_coordinate = SCORING_PAIR_SUMS * partners * PRODUCT_PAIR + SCORING_PASSES * COORDINATE
    return SCORING + recipe.n * recipe.d * for_a_coordinate


def stage_seconds(recipe: ResolvedRecipe, stage: Stage | LargeStage) -> float:
    if isinstance(stage, Stage):
        return sum(phase_seconds(recipe, stage, phase) for phase in stage.phases)
    moving, count = min(stage.moving, plan.MENDING_ROWS), plan.MENDED_MOMENTS[0]
    mending = plan.MENDING_STEPS * mending_step_seconds(recipe, moving, count)
    frozen_sums = MENDING_TRIES * FROZEN_ROW * mending_step_seconds(recipe, stage.end, count)
    return rule_seconds(recipe, stage) + mending + frozen_sums


def rule_seconds(recipe: ResolvedRecipe, stage: LargeStage) -> float:
    return RULE_COORDINATE * stage.sweeps * recipe.d * stage.moving


def mending_step_seconds(recipe: ResolvedRecipe, moving: int, moments: int) -> float:
    return STEP + moving * (COORDINATE * recipe.d + MOMENT * moments)


def phase_seconds(recipe: ResolvedRecipe, stage: Stage, phase: Phase) -> float:
    return PHASE + phase.steps * _step_seconds(recipe, stage, phase) * get_used_fraction(phase)


def get_used_fraction(phase: Phase) -> float:
    """The fraction of its steps that the phase is expected to take."""
    return EXACT_STEPS_USED if isinstance(phase, LevellingPhase | ExactPhase) else 1


def leg_steps(recipe: ResolvedRecipe, stage: Stage, phase: Phase) -> int:
    """Steps between checkpoints. The optimiser starts afresh at each, so that a resumed job gives the same points."""
    return max(plan.EXACT_STEPS, math.ceil(LEG_SECONDS / _step_seconds(recipe, stage, phase)))


def _step_seconds(recipe: ResolvedRecipe, stage: Stage, phase: Phase) -> float:
    if recipe.cloud:
        return _cloud_step_seconds(recipe.cloud, stage, phase)
    if isinstance(phase, SwapPhase):
        tries = plan.swap_tries(recipe.d, stage.moving)
        return STEP + tries * (SWAP + SWAP_ROW * stage.end)
    if isinstance(phase, NetworkPhase):
        network = recipe.layers * (NETWORK_LAYER + NETWORK_ROW * stage.moving)
        return network + _step_seconds(recipe, stage, phase.energy_of)
    seconds = STEP + COORDINATE * recipe.d * (stage.moving + FROZEN_ROW * stage.first)
    if isinstance(phase, JointPhase | ExactPhase):
        seconds += MOMENT * stage.moving * phase.moment_count
    return seconds if isinstance(phase, LevellingPhase | ExactPhase) else seconds + _pair_seconds(recipe, stage)


def _cloud_step_seconds(cloud: Cloud, stage: Stage, phase: Phase) -> float:
    if isinstance(phase, PickPhase):
        rows = min(stage.moving, plan.PICKED_AT_ONCE)
        candidates = min(cloud.candidate_count, plan.WINDOW)
        return STEP + rows * (PICKED_ROW + CANDIDATE_FEATURE * candidates * cloud.landmarks)
    assert isinstance(cloud, RegionCloud)
    background = cloud.background_rows(stage.end)
    pairs = stage.moving * (background + 2 * stage.end) if background else 0
    for_features = 2 * stage.moving * _feature_seconds(cloud) + MIXING * cloud.landmarks**2
    return 3 * STEP + for_features + pairs * (RADIAL_PAIR + len(cloud.weights) * RADIAL_COLUMN)


def _feature_seconds(cloud: Cloud) -> float:
    """For one row."""
    return cloud.landmarks * (LANDMARK + LANDMARK_COLUMN * len(cloud.weights))


def _pair_seconds(recipe: ResolvedRecipe, stage: Stage) -> float:
    pairs = stage.moving * (stage.first + stage.moving / 2)
    if recipe.potential == "sobolev" or recipe.classical:
        return pairs * recipe.d * PRODUCT_PAIR
    return pairs * (RADIAL_PAIR + recipe.d * RADIAL_COLUMN) + stage.moving * recipe.d * RADIAL_BACKGROUND


def _training_work(recipe: ResolvedRecipe, frozen: int) -> float:
    return sum_over_stages(recipe, frozen, stage_seconds)


def sum_over_stages(
    recipe: ResolvedRecipe, frozen: int, get_seconds: Callable[[ResolvedRecipe, Stage | LargeStage], float]
) -> float:
    first, *later = plan.stage_rows(recipe, frozen)
    stride = 1 + (1 + len(later)) // COSTED_STAGES
    counted = [(1, first)] + [(stride, rows) for rows in later[stride // 2 :: stride]]
    stages = [(count, plan.stage(recipe, *rows)) for count, rows in counted]
    return sum(count * get_seconds(recipe, stage) for count, stage in stages)


def _freezing_work(recipe: ResolvedRecipe, frozen: int) -> float:
    """The pairs among the rows before the last ordinary stage are summed for two kernels."""
    if recipe.untrained:
        return 0.0
    last = plan.stage(recipe, *plan.stage_rows(recipe, frozen)[-1])
    return _pair_seconds(recipe, Stage(0, last.first, [])) if isinstance(last, Stage) else 0.0
