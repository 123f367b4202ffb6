import io
from zipfile import ZipFile

import numpy as np
import pytest

from equipoint import Estimates
from equipoint.errors import InvalidInput
from equipoint.io import archives
from tests.support.data import sample_of

VARIABLES = [{"distribution": "lognormal"}, {"distribution": "categorical", "values": ["a", "b"]}, {}]


@pytest.fixture(scope="module")
def answer():
    design = sample_of(40, variables=VARIABLES)
    x, level, z = design.points.T
    patchy = np.where(np.arange(40) % 9, np.abs(z - 0.4) + level, np.nan)
    return design.estimate({"smooth": x * (1 + z + level), "patchy": patchy, "flat": 0 * x, "dead": np.nan * x})


@pytest.fixture(scope="module")
def saved(answer):
    answer.save(file := io.BytesIO())
    return file.getvalue()


def rewritten(saved, **changes):
    about, arrays = archives.read(io.BytesIO(saved))
    archives.write(file := io.BytesIO(), about | changes, arrays.items())
    return file


def test_loaded_estimates_answer_and_predict_alike(answer, tmp_path):
    answer.save(tmp_path / "answer.npz")
    loaded = Estimates.load(tmp_path / "answer.npz")
    assert loaded == answer
    points = {"x1": [0.7, 2.0], "x2": ["b", "a"], "x3": [0.1, 0.8]}
    assert np.isfinite(loaded.predict(points)["patchy"].values).all()
    for before, after in zip(answer.predict(points), loaded.predict(points), strict=True):
        assert after.name == before.name
        np.testing.assert_allclose(after.values, before.values, rtol=1e-7)
        np.testing.assert_allclose(after.errors, before.errors, rtol=1e-3)


def test_nothing_is_pickled(saved):
    with np.load(io.BytesIO(saved), allow_pickle=False) as archive:
        assert {archive[name].dtype.kind for name in archive if name != archives.ABOUT} == {"f"}


def test_a_pickled_array_is_refused(saved):
    with ZipFile(file := io.BytesIO(saved), "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([{}]))
    with pytest.raises(InvalidInput, match="not estimates"):
        Estimates.load(file)


def test_a_later_format_asks_for_an_upgrade(saved):
    with pytest.raises(InvalidInput, match=r"^a later Equipoint.*format 99.*upgrade"):
        Estimates.load(rewritten(saved, format=99, outputs="of another shape"))


@pytest.mark.parametrize("changes", [{"format": "one"}, {"outputs": [{}]}, {"outputs": []}, {"estimates": None}])
def test_a_wrong_description_is_refused(saved, changes):
    with pytest.raises(InvalidInput, match="not estimates"):
        Estimates.load(rewritten(saved, **changes))


def test_a_damaged_file_is_refused(saved):
    flipped = bytearray(saved)
    flipped[saved.index(b"\x93NUMPY") + 200] ^= 0xFF
    archives.save(sample_of(4, 2), sample := io.BytesIO())
    for damaged in (b"", saved[: len(saved) // 2], bytes(flipped), sample.getvalue()):
        with pytest.raises(InvalidInput, match="not estimates"):
            Estimates.load(io.BytesIO(damaged))


def test_a_loaded_series_shares_its_smoothers_and_predicts_each_output():
    def series(points):
        return np.exp(np.outer(points @ [1, 0.5], np.linspace(0.5, 1, 20)))

    design, points = sample_of(30, variables=[{}, {}]), np.array([[0.3, 0.6], [0.7, 0.2]])
    results = series(design.points)
    results[3, 7] = np.nan
    answer = design.estimate(results)
    loaded = Estimates.from_bytes(answer.as_bytes())
    before, after = (
        {fit.smoother for output in each.fits().outputs for fit in output.surrogate.fits} for each in (answer, loaded)
    )
    assert len(after) <= len(before) < 20
    assert np.transpose([each.values for each in loaded.predict(points)]) == pytest.approx(series(points), rel=1e-3)
