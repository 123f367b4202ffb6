"""What SciPy and its users pass to an engine."""

import numpy as np
import pytest
from scipy import stats

import equipoint
from equipoint.qmc import Equipoint


def test_the_engine_takes_what_scipys_own_take():
    def draw():
        return Equipoint(2, seed=np.random.RandomState(0), device="cpu", effort="quick").random(8).tolist()

    assert draw() == draw()
    normals = stats.Normal().sample(16, rng=Equipoint(1, rng=0))
    assert sorted(np.floor(4 * stats.norm.cdf(normals))) == [0] * 4 + [1] * 4 + [2] * 4 + [3] * 4
    with pytest.raises(equipoint.InvalidInput, match="device"):
        Equipoint(2, device="abacus").random(4)
    with pytest.raises(equipoint.InvalidInput, match="scramble"):
        Equipoint(2, scramble=False)
