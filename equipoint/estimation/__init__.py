"""Answers from the user's own results at a sample's points: statistics, their bounds, and sensitivities.

`analysis.analyse_columns` does the work. It is not imported here, since it loads much of SciPy, which takes a second.
"""

from equipoint.estimation.options import EstimateOptions
from equipoint.estimation.results import Estimate, Estimates

__all__ = ["Estimate", "EstimateOptions", "Estimates"]
