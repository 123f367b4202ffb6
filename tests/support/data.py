"""Samples that need no training: the data tests are about what happens to points, not how good they are."""

from scipy.stats import qmc

from equipoint import import_sample
from equipoint.io.tables import rows_of, stream
from equipoint.recipes.request import Recipe
from equipoint.variables import Space


def space_of(d=None, variables=None, correlation=None):
    recipe = Recipe.parse({"variables": variables, "correlation": correlation})
    return Space.of(d, recipe.variables, recipe.correlation)


def sobol(n, d, seed=0):
    return qmc.Sobol(d, rng=seed).random_base2((n - 1).bit_length())[:n]


def sample_of(n, d=None, variables=None, correlation=None):
    space = space_of(d, variables, correlation)
    return import_sample(rows_of(space, space.to_units(sobol(n, space.d))), None, variables, correlation)


def written(space, points, format="csv"):
    return b"".join(stream(space, points, format))
