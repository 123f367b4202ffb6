"""Clients that OpenAPI Generator makes from the spec run the main job."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

GENERATOR = Path(sys.executable).with_name("openapi-generator-cli")
TSC = ["npx", "--yes", "--prefer-offline", "--package", "typescript@7.1.2", "tsc"]  # fetched once, into npm's cache

PYTHON = """
import json, sys
import generated as g

with g.ApiClient(g.Configuration(host=sys.argv[1])) as client:
    samples = g.SamplesApi(client)
    recipe = g.Recipe(n=30, variables=g.Variables([g.Variable(name="a", low=1, high=3), g.Variable(name="b")]))
    sample = samples.get_sample(samples.create_sample(recipe).id, wait=300)
    points = g.PointsApi(client).get_points(sample.id).to_dict()
    integral = g.IntegralsApi(client).integrate(g.IntegralRequest(function=g.Function("a * b"), sample=sample.id))
    values = g.Values([a * b for a, b in points["points"]])
    estimates = g.AnalysisApi(client).estimate(sample.id, g.EstimateBody(values=values))
    staged = samples.create_sample(
        g.Recipe(d=2, n=9, variables=g.Variables(g.Variable(low=2, high=5)), adaptive=g.Adaptive(True))
    ).recipe
    assert staged["adaptive"] and staged["variables"]["high"] == 5
    stated = g.Variables(g.Variable(distribution="gamma", quantiles={"0.1": 1, "0.9": 3}, high="inf", unit="m"))
    tied = [
        samples.create_sample(g.Recipe(d=2, n=9, variables=stated, correlation=g.Correlation(rows))).id
        for rows in ([["x1", "x2", 0.5]], [[1, 0.5], [0.5, 1]])
    ]
    assert tied[0] == tied[1]
print(json.dumps([sample.id, points, integral.actual_instance.estimate, estimates.results[0].mean]))
"""

TYPESCRIPT = """
import * as g from "./index.js";

declare const process: { argv: string[] };
const configuration = new g.Configuration({ basePath: process.argv[2] });
const [samples, integrals] = [new g.SamplesApi(configuration), new g.IntegralsApi(configuration)];
const variables: g.Variable[] = [
  { name: "a", low: 1, high: 3 },
  { name: "b", distribution: "categorical", values: [0, 1] },
];
const recipes: g.Recipe[] = [
  { n: 30, variables, adaptive: true },
  { n: 12, d: 2, variables: { low: 2, high: 5 }, adaptive: { first: 4, step: 4 }, importance: [2, 1] },
  { n: 12, d: 2, variables: { distribution: "normal" }, adaptive: false, correlation: [[1, 0.5], [0.5, 1]] },
  {
    n: 12, d: 2, correlation: [["x1", "x2", 0.5]],
    variables: { distribution: "gamma", quantiles: { "0.1": 1, "0.9": 3 }, low: 0.5, high: "inf", unit: "m" },
  },
];
const made = await Promise.all(recipes.map((recipe) => samples.createSample({ recipe, wait: 300 })));
const id = made[0].id;
const { points } = await new g.PointsApi(configuration).getPoints({ id });
const values = (points as number[][]).map(([a, b]) => a * b);
const estimates = await new g.AnalysisApi(configuration).estimate({ id, estimateBody: { values } });
const one = await integrals.integrate({ integralRequest: { _function: "a * b", variables } });
const named = await integrals.integrate({ integralRequest: { _function: { twice: "2 * a * b" }, sample: id } });
const imported = await samples.importSample({ importBody: { points, variables } });
const answers = [estimates.results[0], one as g.Integral, (named as g.Integrals).results[0]];
const ids = made.map((sample) => sample.id);
console.log(JSON.stringify([recipes, ids, points, imported.id, answers.map((answer) => answer.estimate)]));
"""


def generate(http, folder, options):
    (folder / "openapi.json").write_bytes(http.get("/openapi.json").content)
    command = [GENERATOR, "generate", "-i", "openapi.json", *options.split()]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def test_a_generated_client_runs_the_main_job(http, service, tmp_path):
    generate(http, tmp_path, "-g python --package-name generated")
    printed = subprocess.check_output([sys.executable, "-c", PYTHON, service.url], cwd=tmp_path)
    sample_id, points, integral, mean = json.loads(printed)
    assert points == http.get(f"/samples/{sample_id}/points").json()
    assert integral == pytest.approx(mean)
    assert mean == pytest.approx(1, abs=0.02)


def test_a_typescript_client_sends_each_form_of_a_field(http, service, tmp_path):
    generate(http, tmp_path, "-g typescript-fetch")
    (tmp_path / "main.mts").write_text(TYPESCRIPT)
    options = "--strict --skipLibCheck --target esnext --module nodenext main.mts"
    subprocess.run([*TSC, *options.split()], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["node", "main.mjs", service.url], cwd=tmp_path)
    recipes, ids, points, imported, estimates = json.loads(printed)
    assert ids == [service.submit(**recipe)["id"] for recipe in recipes]
    for sample_id in (ids[0], imported):
        assert points == http.get(f"/samples/{sample_id}/points").json()["points"]
    assert estimates == pytest.approx([1, 1, 2], abs=0.1)
