"""One output's statistics as users get them: in their units, with a bound only where one holds, and with warnings."""

import math
import sys
from typing import Any

import numpy as np

from equipoint.common.rounding import format_rounded
from equipoint.common.text import listed
from equipoint.estimation import allowances, checks, tails
from equipoint.estimation.allowances import Unseen
from equipoint.estimation.options import EstimateOptions
from equipoint.estimation.outputs import Output
from equipoint.estimation.plain import Bounded
from equipoint.estimation.results import Estimate, FitSummary, Probability, Quantile, Statistic
from equipoint.estimation.statistics import POOR_FIT, ExactStatistics, FittedStatistics, Statistics
from equipoint.surrogates.surrogate import FEWEST_RUNS, Surrogate

FAILED_DRIFT = 3.0  # standard deviations, where runs fail together: what stops them may also change the result

ALL_FAILED = "every run failed, so there is nothing to estimate"
ALMOST_EXACT = 1e-6  # of the standard deviation; a smaller miss would be written with an exponent
CONSTANT = "the results do not vary, so they cannot bound what a rare input might give; add runs if one may differ"
FEW_RUNS = f"with under {FEWEST_RUNS} distinct runs, the estimates are the plain statistics, with no `fit`; add runs"
NO_TIME = "there was no time to fit so many outputs, so the estimates are the plain statistics; send fewer at once"
PATTERN = (
    "the failed runs are not scattered at random, so `mean` is biased. The estimates extrapolate to them and each "
    "`error` is wider for it, but none can see a jump where no run finished; rerun them if you can"
)
UNEVEN = (
    "the points do not follow {} evenly, so `mean` is biased and the estimates extrapolate; "
    "`extend` the sample to fill its gaps"
)
HEAVY_ROWS = "some of the table's rows weigh far more than one run, so `mean` is biased; the estimates allow for that"
OUTSIDE = "runs outside {} ({:,} of them) inform any fit, but are left out of `mean` and `sd`"
SET_ASIDE = "runs outside {} ({:,} of them) made the fit worse inside it, so they are left out of everything"
BIASED = "the runs do not cover {} evenly, so no `error` can be given"
DOMINATED = (
    "a few results dominate, so `spread` and `sensitivity` have no `error`, and the expectation may have none; "
    "add runs, or use the logarithm"
)
HEAVY_TAIL = (
    "it grows with {}, whose tail is so heavy that its {} may not exist, and so has no `error`, nor has "
    "`sensitivity`; use the quantiles, or truncate the variable with `low` and `high`"
)
STRAY_ROWS = (
    "a few of the table's rows lie far beyond every run in {}, and may sway the expectation and `spread`; "
    "check them for mistakes"
)
OUTLIERS = (
    "some of the table's values of {} lie too far from every run to extrapolate to, so the estimates are the runs' own "
    "statistics, with no `error` or `sensitivity`; if they are fill values, remove those rows and thin again"
)
TOO_FAR_OUT = "some quantiles lie too far out for so few runs to bound, so they have no `error`; add runs"
UNEXPLAINED = "the fit explains under half of the variance (see `r2`), so `sensitivity` is rough; add runs"
DEPENDENT = (
    "the columns {} depend on each other, as shares do, while their variables are described as independent. "
    "So the estimates are the runs' own statistics, with no `error` or `sensitivity`; "
    "state the relation in `constraints`, or leave out a column that the others fix"
)


class Answer:
    """`bounded` says whether any bound can be given. `notes` are the warnings."""

    def __init__(
        self, output: Output, statistics: Statistics, surrogate: Surrogate | None, options: EstimateOptions
    ) -> None:
        self.output, self.statistics, self.surrogate, self.options = output, statistics, surrogate, options
        coverage = output.coverage
        counts = {OUTSIDE: coverage.outside, SET_ASIDE: coverage.set_aside}
        self.notes = [note.format(coverage.design.subject, count) for note, count in counts.items() if count]
        self.bounded = isinstance(statistics, ExactStatistics) or self._note_doubts()
        self.unseen = self._unseen() if self.bounded and not isinstance(statistics, ExactStatistics) else Unseen()
        self.sd = float(output.plain_values.std(ddof=1)) if output.varies else 0.0

    def estimate(self) -> Estimate:
        output, options = self.output, self.options
        if not len(output.values):
            return self._of_no_runs()
        mean, spread = self._moments()
        quantiles = self._quantiles()
        if self.bounded and any(quantile.error is None for quantile in quantiles):
            self.notes.append(TOO_FAR_OUT)
        return Estimate(
            name=output.name,
            **self._in_units(mean),
            **self._plain(),
            missing=output.missing,
            spread=Statistic(**self._in_units(spread)),
            quantiles=quantiles,
            above=[self._probability(each, above=True) for each in options.thresholds("above", output.name)],
            below=[self._probability(each, above=False) for each in options.thresholds("below", output.name)],
            fit=self._fit(),
        )

    def _plain(self) -> dict[str, Any]:
        values, size = self.output.counted_values, self.output.size
        if not len(values):
            return {"mean": None, "sd": None}
        if not np.ptp(values):
            return {"mean": size * float(values[0]), "sd": 0.0 if len(values) > 1 else None}
        return {"mean": size * float(values.mean()), "sd": size * float(values.std(ddof=1))}

    def _note_doubts(self) -> bool:
        output, coverage, statistics = self.output, self.output.coverage, self.statistics
        subject = coverage.design.subject
        if not output.varies:
            self.notes.append(CONSTANT if len(output.values) else ALL_FAILED)
            return False
        if coverage.dependent:
            self.notes.append(DEPENDENT.format(listed(coverage.dependent)))
            return False
        if coverage.outlier_columns:
            self.notes.append(OUTLIERS.format(listed(coverage.outlier_columns)))
            return False
        if isinstance(statistics, FittedStatistics):
            fair = True  # the fit makes up for it
            signs = {
                HEAVY_ROWS if coverage.has_heavy_rows else UNEVEN.format(subject): not output.even,
                PATTERN: output.even and not statistics.scattered,
                UNEXPLAINED: statistics.surrogate.unexplained > POOR_FIT,
            }
        else:
            fair, few = output.even and coverage.scattered, len(output.distinct) < FEWEST_RUNS
            signs = {FEW_RUNS: few, NO_TIME: not few, BIASED.format(subject): not fair}
        self.notes += [note for note, seen in signs.items() if seen]
        if coverage.reach.places:
            self.notes.append(coverage.reach.warning())
        return fair and coverage.reach.allows_bounds

    def _unseen(self) -> Unseen:
        coverage, statistics = self.output.coverage, self.statistics
        failed = Unseen()
        if isinstance(statistics, FittedStatistics) and statistics.fail_together:
            failed = Unseen(coverage.failed_share, FAILED_DRIFT)
        return max(coverage.reach.unseen, failed, tails.rare_levels(self.output), key=lambda unseen: unseen.of_mean)

    def _moments(self) -> tuple[Bounded, Bounded]:
        mean, spread = self.statistics.mean(), self.statistics.sd()
        if not self.bounded or isinstance(self.statistics, ExactStatistics):
            return mean, spread
        unexplained = self.surrogate.unexplained if self.surrogate else 1.0
        mean_dominated, spread_dominated = checks.dominated(self.output.plain_values, mean, spread, unexplained)
        of_mean, of_sd = allowances.of_rare_events(self.output.plain_values)
        mean = mean._replace(error=max(mean.error, of_mean) + self.unseen.of_mean * self.sd)
        spread = spread._replace(error=max(spread.error, of_sd) + self.unseen.of_sd * self.sd)
        mean_dominated |= math.isinf(mean.error)
        if mean_dominated:
            mean = mean._replace(error=math.inf)
        if mean_dominated or spread_dominated:
            spread = spread._replace(error=math.inf)
            self.notes.append(DOMINATED)
        return self._with_tails(mean, spread)

    def _with_tails(self, mean: Bounded, spread: Bounded) -> tuple[Bounded, Bounded]:
        beyond = tails.beyond_runs(self.output, self.surrogate)
        if beyond.heavy:
            moment = "expectation" if math.isinf(beyond.of_mean) else "`spread`"
            self.notes.append(HEAVY_TAIL.format(listed(beyond.heavy), moment))
        if beyond.stray:
            self.notes.append(STRAY_ROWS.format(listed(beyond.stray)))
        of_sd = math.hypot(self.sd, math.sqrt(beyond.of_variance)) - self.sd
        return mean._replace(error=mean.error + beyond.of_mean), spread._replace(error=spread.error + of_sd)

    def _quantiles(self) -> list[Quantile]:
        """Each is blended on its own, so close levels could come out of order."""
        found: dict[float, Bounded] = {}
        highest = -math.inf
        for level in sorted(set(self.options.quantiles)):
            estimate, error = self._quantile(level)
            highest = max(highest, estimate)
            found[level] = Bounded(highest, error + highest - estimate)
        return [Quantile(level=level, **self._in_units(found[level])) for level in self.options.quantiles]

    def _quantile(self, level: float) -> Bounded:
        """Whatever an unseen share of the inputs gives, it moves the level by no more than that share."""
        estimate, error = self.statistics.quantile(level)
        if not self.unseen.share:
            return Bounded(estimate, error)
        extreme, kept = self.unseen.of_extreme * self.sd, 1 - self.unseen.share
        shifts = [
            abs(self.statistics.quantile(moved).estimate - estimate) if 0 < moved < 1 else extreme
            for moved in (level / kept, 1 - (1 - level) / kept)
        ]
        return Bounded(estimate, error + min(max(shifts), extreme))

    def _probability(self, threshold: float, above: bool) -> Probability:
        below, error = self.statistics.share_below(self.output.scaled(threshold), inclusive=above)
        below = min(max(below, 0.0), 1.0)
        farthest = max(below, 1 - below)
        stated = self._stated(1 - below if above else below, min(error + self.unseen.share * farthest, farthest))
        return Probability(threshold=threshold, **stated)

    def _in_units(self, statistic: Bounded) -> dict[str, Any]:
        return self._stated(self.output.size * float(statistic.estimate), self.output.size * float(statistic.error))

    def _stated(self, estimate: float, error: float) -> dict[str, Any]:
        if not math.isfinite(estimate):
            return {"estimate": None, "error": None}
        rounding = 4 * sys.float_info.epsilon * abs(estimate)
        return {"estimate": estimate, "error": error + rounding if self.bounded and math.isfinite(error) else None}

    def _fit(self) -> FitSummary | None:
        surrogate = self.surrogate
        if surrogate is None:
            return None
        values, r2 = surrogate.runs.values, 1 - surrogate.unexplained
        rmse = self.output.size * math.sqrt(surrogate.unexplained * values.var())
        share = math.sqrt(surrogate.unexplained)
        misses = f"to about {format_rounded(rmse)}, or {format_rounded(100 * share)}% of the standard deviation"
        how_well = "almost exactly" if share < ALMOST_EXACT else misses
        what = surrogate.describe()
        description = f"{what[0].upper()}{what[1:]}, from {len(values):,} runs. It predicts a run left out {how_well}."
        return FitSummary(description=description, runs=len(values), r2=r2, rmse=rmse)

    def _of_no_runs(self) -> Estimate:
        name, unknown = self.output.name, self._stated(math.nan, math.nan)
        above, below = (
            [Probability(threshold=each, **unknown) for each in self.options.thresholds(side, name)]
            for side in ("above", "below")
        )
        quantiles = [Quantile(level=level, **unknown) for level in self.options.quantiles]
        plain = {"mean": None, "sd": None, **unknown}
        return Estimate(
            name=name,
            missing=self.output.missing,
            spread=Statistic(**unknown),
            quantiles=quantiles,
            above=above,
            below=below,
            **plain,
        )
