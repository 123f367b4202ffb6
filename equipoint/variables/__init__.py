"""Named variables with distributions, and the map between their units and the unit cube."""

from equipoint.variables.correlation import Correlation
from equipoint.variables.discrete import Categories, Discrete
from equipoint.variables.marginals import Marginal
from equipoint.variables.model import Variable, Variables
from equipoint.variables.space import Space

__all__ = ["Categories", "Correlation", "Discrete", "Marginal", "Space", "Variable", "Variables"]
