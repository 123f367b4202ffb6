"""Integrals and expectations of formulas and Python functions."""

from equipoint.integration.answers import Baselines, Integral, Integrals, Reference
from equipoint.integration.evaluation import evaluate
from equipoint.integration.request import IntegralRequest

__all__ = ["Baselines", "Integral", "IntegralRequest", "Integrals", "Reference", "evaluate"]
