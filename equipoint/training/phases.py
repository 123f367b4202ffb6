"""The kinds of phase. Each is a number of steps of one optimiser on one weighted sum of terms."""

from dataclasses import dataclass

from equipoint.domains.cube.tuning import MomentRanking


@dataclass(frozen=True)
class Phase:
    steps: int


@dataclass(frozen=True)
class JointPhase(Phase):
    """L-BFGS on the potential together with the moments, columns and shells. Most of the training."""

    moment_weight: float
    moment_count: int
    rounding: float  # of the `sobolev` potential's kink, in strata


@dataclass(frozen=True)
class LevellingPhase(Phase):
    """L-BFGS on each column's mean and variance, if they are not near enough already."""


@dataclass(frozen=True)
class ExactPhase(Phase):
    """L-BFGS on the moments alone. It is kept only if they reach 0."""

    moment_count: int
    ranking: MomentRanking


@dataclass(frozen=True)
class BarePhase(Phase):
    """L-BFGS on the thesis's energy as written."""


@dataclass(frozen=True)
class AdamPhase(Phase):
    """Adam on a classical discrepancy. Its large early steps carry points over the kinks."""

    heat: float
    even_columns: bool = False


@dataclass(frozen=True)
class SwapPhase(Phase):
    """Simulated annealing on a classical discrepancy, over swaps of one coordinate between two rows."""

    heat: float
    shifting: float = 0.0  # the share of tries that move one row alone


@dataclass(frozen=True)
class NetworkPhase(Phase):
    """Adam on a network's weights, with the energy of a phase of particles."""

    energy_of: Phase


@dataclass(frozen=True)
class FillingPhase(Phase):
    """L-BFGS on the potential, after lopsided rows. Moments that can hardly be met would drive new rows together."""

    spreading: bool  # with a wide berth for all rows


@dataclass(frozen=True)
class PickPhase(Phase):
    """Simulated annealing on the features, over exchanges of a row for one from the cloud."""

    feature_count: int


@dataclass(frozen=True)
class FeaturePhase(Phase):
    """L-BFGS on the features, the pairs and a region's walls."""

    pair_weight: float
    wall_weight: float
    pinning: bool  # rows that an earlier phase left at a wall stay there


@dataclass(frozen=True)
class LastResortPhase(Phase):
    """L-BFGS on the potential alone, which can only go down, for a stage whose every other phase was dropped."""
