"""The manual's commands work, and give what it says they do."""

import json
import math
import re

import numpy as np
import pytest
from scipy import stats

from tests.support.manual import ROOT, run_python, run_shell

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
CHANCE_OF_HIGH_STRESS = stats.norm.sf(60 / np.linspace(1, 1.3, 10_001), 40, 6).mean()  # in the examples' bridge


@pytest.fixture
def follow(service, tmp_path):
    def run(page):
        done = run_shell((ROOT / page).read_text(), service, tmp_path)
        assert done.returncode == 0, done.stdout[-2_000:] + done.stderr
        return done.stdout

    return run


def test_the_readme(follow, service, tmp_path):
    printed = follow("README.md")
    assert '"status":"finished"' in printed
    assert '"estimate":' in printed
    study = run_python((ROOT / "README.md").read_text(), service, tmp_path)["study"]
    assert study.progress.estimate == pytest.approx(CHANCE_OF_HIGH_STRESS, rel=0.05)
    assert "Goal met" in (tmp_path / "bridge.html").read_text()


def test_the_runner_fills_in_ids_and_notices_a_refusal(service, tmp_path):
    page = """```sh
./run --port 9000
curl --json '{"d": 2, "n": 9}' 'localhost:8000/samples?wait=300'
curl 'localhost:8000/samples/ID/points?format=csv'
curl localhost:8000/samples/ID/points
curl --json '{"extend": "ID", "n": 3}' localhost:8000/samples
```"""
    done = run_shell(page, service, tmp_path)
    assert done.returncode != 0
    assert all(text in done.stdout for text in ("x1,x2", '"columns"', "above the 9 rows"))


def test_the_engineers_guide(follow, tmp_path):
    assert '"recorded":31,"failed":1' in follow("docs/guide-simulation.md")
    u = stats.qmc.Sobol(8, rng=0).random_base2(20)
    rw, r = stats.truncnorm.ppf(u[:, 0], -3.125, 3.125, 0.1, 0.016), 100 * 500 ** u[:, 1]
    lows, highs = [63070, 990, 63.1, 700, 1120, 9855], [115600, 1110, 116, 820, 1680, 12045]
    tu, hu, tl, hl, length, kw = stats.qmc.scale(u[:, 2:], lows, highs).T
    k = np.log(r / rw)
    flows = 2 * np.pi * tu * (hu - hl) / (k * (1 + 2 * length * tu / (k * rw**2 * kw) + tu / tl))
    assert round(np.mean(flows > 150), 3) == 0.014
    for file in ("estimate.json", "local.json"):
        answer = json.loads((tmp_path / file).read_text())
        (flow,), goal = answer["results"], answer["goal"]
        assert goal["met"]
        assert goal["estimate"] == pytest.approx(np.mean(flows > 150), rel=0.05)
        assert abs(flow["estimate"] - flows.mean()) <= flow["error"] < flows.std() / 100
        assert flow["sensitivity"]["total"][0] > 0.5
    assert "the solver diverged" in (tmp_path / "borehole.html").read_text()
    assert "Goal met" in (tmp_path / "local.html").read_text()


def test_the_page_on_the_runner(follow, tmp_path):
    assert follow("docs/runner.md").startswith("load ")
    first, deck, shared = (json.loads((tmp_path / f"{f}.json").read_text()) for f in ("answers", "deck", "shared"))
    assert first["goal"]["estimate"] == pytest.approx(CHANCE_OF_HIGH_STRESS, rel=0.05)
    for answer in (deck, shared):
        assert abs(answer["results"][0]["estimate"] - 40 * 1.15) <= answer["results"][0]["error"]


def test_the_analysts_guide(follow, tmp_path):
    follow("docs/guide-option.md")
    call, several, trained = (json.loads((tmp_path / f"{f}.json").read_text()) for f in ("price", "prices", "trained"))
    put, geometric = several["results"]
    times, discount = np.arange(1, 33) / 32, math.exp(-0.05)
    mean, sd = 0.03 * times.mean(), 0.2 * math.sqrt(np.minimum.outer(times, times).mean())
    closed = 100 * discount * (math.exp(mean + sd**2 / 2) * stats.norm.cdf(mean / sd + sd) - stats.norm.cdf(mean / sd))
    assert round(closed, 4) == 5.6941
    assert geometric["estimate"] == pytest.approx(closed, abs=2 * geometric["error"])
    parity = discount * (100 * np.exp(0.05 * times).mean() - 100)
    assert call["estimate"] - put["estimate"] == pytest.approx(parity, abs=call["error"] + put["error"])
    assert call["converged"]
    assert round(call["estimate"], 2) == 5.91
    assert abs(trained["estimate"] - call["estimate"]) < trained["baselines"]["random"] / 3
    assert np.loadtxt(tmp_path / "paths.csv", delimiter=",", skiprows=1).shape == (256, 32)


def test_the_command_line_page(follow, tmp_path):
    assert "1.77245385" in follow("docs/command-line.md")
    assert np.array_equal(
        np.load(tmp_path / "points.npy"), np.loadtxt(tmp_path / "points.csv", delimiter=",", skiprows=1)
    )


def test_the_python_page_with_salib_and_pandas(service, tmp_path):
    names = run_python((ROOT / "docs/python.md").read_text(), service, tmp_path)
    assert names["indices"] == pytest.approx([0.3139, 0.4424, 0], abs=0.05)
    assert names["runs"][["radius", "load"]].to_numpy() == pytest.approx(names["stored"].points, rel=1e-14)
    for result in (names["stress"], names["from_frame"]):
        assert result.estimate == pytest.approx(9_000 * math.log(3), abs=2 * result.error)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())]
    assert links
    assert not [f"{page.name}: {link}" for page, link in links if not (page.parent / link).exists()]


@pytest.mark.parametrize(
    "page", ["api", "recipes", "variables", "imports", "files", "plots", "formulas", "quality", "studies", "results"]
)
def test_the_examples_of_the_reference_pages_run(page, service, tmp_path):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert "```sh" in text or "```python" in text
    done = run_shell(text, service, tmp_path)
    assert done.returncode == 0, done.stdout[-2_000:] + done.stderr
    run_python(text, service, tmp_path)
