"""What a job will do: its stages, and the phases of each. Pure arithmetic on the recipe."""

import math
from dataclasses import dataclass, replace

from equipoint.domains.cloud import Cloud, RegionCloud
from equipoint.domains.cube.tuning import MomentRanking
from equipoint.recipes.request import Groups
from equipoint.recipes.resolved import ResolvedRecipe
from equipoint.training.phases import (
    AdamPhase,
    BarePhase,
    ExactPhase,
    FeaturePhase,
    FillingPhase,
    JointPhase,
    LastResortPhase,
    LevellingPhase,
    NetworkPhase,
    Phase,
    PickPhase,
    SwapPhase,
)

SMALLEST_DOUBLING_STAGE = 32
LEAST_GROWTH = 1.5  # of the first doubling stage over the frozen rows
NETWORK_PARTS = 8  # the network gets one of them, if particles finish its work

MOST_MOMENTS = 2**17
# Under these numbers of steps, the points do not settle; one phase is all there is time for; the points hardly move.
STEPS_TO_SETTLE, STEPS_FOR_PHASES, STEPS_TO_MOVE = 200, 60, 40
# Exact moments for each free coordinate. Under the least, low moments do better offsetting the others' bias. The less
# the points settle or move, the more of the work the exact moments must do.
LEAST_EXACT_SHARE, UNSETTLED_EXACT_SHARE, UNMOVED_EXACT_SHARE = 0.035, 0.04, 0.12
# Total degree suits smooth functions best. A set that has hardly moved keeps its start's virtues only if its columns
# and pairs of columns are held to high degrees.
BY_DEGREE = MomentRanking(degree_power=1.0, factor_cost=0.25)
LOW_ORDERS = MomentRanking(degree_power=0.7, factor_cost=1.5)
EXACT_STEPS = 100  # feasible moments take about 30
FILLING_STEPS = 100

# In a region, the pair term spreads the rows and then makes way for the features, while the walls harden. Each phase
# has its share of the steps, the weights of the pairs and of the walls, and whether it pins.
FEATURE_SCHEDULE = [(0.3, (0.3, 0.1, False)), (0.35, (0.03, 1.0, False)), (0.35, (0.002, 1.0, True))]
PICKED_AT_ONCE, WINDOW = 128, 4_096  # a step of picks weighs so many rows against so many candidates
STEPS_PER_SWEEP = 28  # of a recipe's steps, for each pass of the picks over all rows

# A set of more rows is a net or a lattice, as is any later stage of at least half as many.
MOST_PAIRED_ROWS, MOST_PAIRED_ROWS_AT_BEST = 4_096, 16_384
RULE_SWEEPS = {"none": 0, "quick": 1, "standard": 3, "best": 10}
MOST_SWEPT_VALUES = 2**24  # below `best`, a larger job gets fewer sweeps, since the first gains the most
MENDING_ROWS, MENDING_STEPS = 8_192, 20
MENDED_MOMENTS = (1_024, 512, 256, 128, 64, 32)  # each is tried in turn

MOST_SWAP_ROWS = 4_096  # swaps hold an n × n matrix
FEWEST_SWAP_TRIES = 1_000


@dataclass(frozen=True)
class Stage:
    """Rows from `first` up to `end` move; those before them are frozen."""

    first: int
    end: int
    phases: list[Phase]

    @property
    def moving(self) -> int:
        return self.end - self.first


@dataclass(frozen=True)
class LargeStage:
    """Rows from `first` up to `end` are a trained net or lattice."""

    first: int
    end: int
    sweeps: int  # over its columns

    @property
    def moving(self) -> int:
        return self.end - self.first


def stage_rows(recipe: ResolvedRecipe, frozen: int) -> list[tuple[int, int]]:
    """The first and the end of each stage's rows."""
    ends = [recipe.n]
    if isinstance(recipe.adaptive, Groups):
        ends = [end for end in range(recipe.adaptive.first, recipe.n, recipe.adaptive.step) if end > frozen] + ends
    while recipe.adaptive is True and ends[0] // 2 >= max(SMALLEST_DOUBLING_STAGE, LEAST_GROWTH * frozen):
        ends.insert(0, ends[0] // 2)
    return list(zip([frozen, *ends], ends, strict=False))


def stage(recipe: ResolvedRecipe, first: int, end: int) -> Stage | LargeStage:
    if recipe.untrained:
        return Stage(first, end, [])
    most_paired = MOST_PAIRED_ROWS_AT_BEST if recipe.effort == "best" else MOST_PAIRED_ROWS
    if recipe.may_be_a_rule and end > most_paired and end - first >= most_paired // 2:
        return LargeStage(first, end, sweeps(recipe, end - first))
    phases: list[Phase]
    if recipe.cloud:
        phases = _in_cloud(recipe.cloud, recipe.steps, first, end)
    elif recipe.bare:
        phases = [BarePhase(recipe.steps)]
    elif recipe.classical:
        phases = _classical(recipe, first, end)
    else:
        phases = _joint(recipe, end, end - first) + _exact(recipe, end, end - first)
    if recipe.method == "network":
        phases = _with_network(recipe, phases)
    return Stage(first, end, [phase for phase in phases if phase.steps])


def filling(recipe: ResolvedRecipe, stage: Stage) -> list[Phase]:
    """In place of a stage's phases, after lopsided rows: the new ones flow to the gaps, then spread out."""
    if recipe.cloud:  # whose features need not be met
        return stage.phases
    # A lone row would flow to the corner that the one before it took, and could not leave it. The loop finds its gap.
    spreads = (False, True) if stage.moving > 1 else (True,)
    return [FillingPhase(min(recipe.steps, FILLING_STEPS), spreading) for spreading in spreads]


def last_resort(recipe: ResolvedRecipe) -> list[Phase]:
    """After a stage's phases in the cube, unless the user asked for the thesis's energy or for the network alone."""
    if recipe.cloud or recipe.bare or recipe.network_alone:
        return []
    return [LastResortPhase(min(recipe.steps, FILLING_STEPS))]


def swap_tries(d: int, moving: int) -> int:
    """Swaps tried in one step."""
    return max(FEWEST_SWAP_TRIES, d * moving)


def sweeps(recipe: ResolvedRecipe, moving: int) -> int:
    """Over the columns of a net or a lattice."""
    affordable = math.inf if recipe.effort == "best" else max(1, MOST_SWEPT_VALUES // (moving * recipe.d))
    return int(min(RULE_SWEEPS[recipe.effort], affordable))


def _in_cloud(cloud: Cloud, steps: int, first: int, end: int) -> list[Phase]:
    phases: list[Phase] = []
    if not isinstance(cloud, RegionCloud) or cloud.has_levels:
        blocks = math.ceil((end - first) / PICKED_AT_ONCE)
        features = round(cloud.tuning.picked_features_per_row * end)
        phases.append(PickPhase(blocks * math.ceil(steps / STEPS_PER_SWEEP), features))
    if isinstance(cloud, RegionCloud) and cloud.freedom:
        phases += [FeaturePhase(math.ceil(share * steps), *rest) for share, rest in FEATURE_SCHEDULE]
    return phases


def _joint(recipe: ResolvedRecipe, n: int, moving: int) -> list[Phase]:
    """The moments come in gently, and the kink sharpens slowly: either would lock the points where they began."""
    tuning, steps = recipe.cube.tuning(n, moving), recipe.steps
    count = min(MOST_MOMENTS, round(tuning.soft_share * (moving * recipe.d)))
    early_weight = tuning.early_moment_factor * tuning.moment_weight
    if steps < STEPS_FOR_PHASES:
        return [JointPhase(steps, early_weight, count, tuning.last_rounding)]
    third = steps // 3
    return [
        JointPhase(third, early_weight, count, tuning.first_rounding),
        JointPhase(third, tuning.moment_weight, count, math.sqrt(tuning.first_rounding * tuning.last_rounding)),
        JointPhase(steps - 2 * third, tuning.moment_weight, count, tuning.last_rounding),
    ]


def _exact(recipe: ResolvedRecipe, n: int, moving: int) -> list[Phase]:
    if recipe.penalised:
        return []
    share = recipe.cube.tuning(n, moving).exact_share
    unmoved = recipe.steps < STEPS_TO_MOVE
    if unmoved:
        share = UNMOVED_EXACT_SHARE
    elif recipe.steps < STEPS_TO_SETTLE:
        share = max(share, UNSETTLED_EXACT_SHARE)
    elif share <= LEAST_EXACT_SHARE:
        share = 0
    count = min(MOST_MOMENTS, round(share * (moving * recipe.d)))
    # Too many exact moments are infeasible or raise the energy, so smaller sets go first.
    counts = [count // 3, count, count * 3 // 2] if recipe.effort == "best" else [count // 3, count]
    ranking = LOW_ORDERS if unmoved else BY_DEGREE
    exact = [ExactPhase(EXACT_STEPS, each, ranking) for each in counts if 2 * recipe.d < each <= MOST_MOMENTS]
    return [LevellingPhase(EXACT_STEPS), *exact]


def _classical(recipe: ResolvedRecipe, first: int, end: int) -> list[Phase]:
    """The least discrepancy lies at uneven columns, which bias estimates, so only `best` goes after it."""
    steps, free_columns = recipe.steps, recipe.effort == "best"
    if recipe.penalised or end > MOST_SWAP_ROWS or end - first < 2:
        return [AdamPhase(steps, heat=0.1, even_columns=not free_columns)]
    if free_columns:
        # Small sets need their coordinates free, and large ones need their order melted.
        part = steps // 40
        return [
            AdamPhase(2 * part, heat=0.7),
            SwapPhase(steps - 5 * part, heat=0.06 * end**0.4, shifting=min(0.5, max(0.05, 16 / end))),
            AdamPhase(2 * part, heat=0.03),
            AdamPhase(part, heat=0.002),
        ]
    if not first:
        return [SwapPhase(steps, heat=0.3)]
    # Swaps alone would leave the new values where they are, not in the gaps between the frozen ones.
    quarter = steps // 4
    return [
        AdamPhase(quarter, heat=0.3, even_columns=True),
        SwapPhase(steps - 2 * quarter, heat=0.3),
        AdamPhase(quarter, heat=0.1, even_columns=True),
    ]


def _with_network(recipe: ResolvedRecipe, phases: list[Phase]) -> list[Phase]:
    energy_of = AdamPhase(0, heat=0.0, even_columns=True) if recipe.classical and not recipe.bare else phases[0]
    if not recipe.finish:
        return [NetworkPhase(recipe.steps, energy_of)]
    finish = [
        phase
        if isinstance(phase, LevellingPhase | ExactPhase)
        else replace(phase, steps=phase.steps * (NETWORK_PARTS - 1) // NETWORK_PARTS)
        for phase in phases
    ]
    return [NetworkPhase(max(1, round(recipe.steps / NETWORK_PARTS)), energy_of), *finish]
