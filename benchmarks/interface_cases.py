"""Each feature as a call through each interface, at any size. Files are written to the current folder."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import equipoint
from benchmarks.judge_answers import Model, gaussian_process, plain
from benchmarks.thin import compress_plus_plus
from equipoint.io.tables import stream

FAMILIES = [
    {"distribution": "lognormal", "mean": 160, "cov": 0.4},
    {"distribution": "weibull", "quantiles": {"0.1": 1, "0.9": 3}},
    {"distribution": "student-t", "df": 4, "low": -3},
    {"distribution": "poisson", "rate": 3},
    {"distribution": "categorical", "values": ["steel", "alloy", "wood"]},
    {"low": 0, "high": 1, "step": 0.05},
]
MIXTURE = ["sum(x[j]) == 1", "x2 <= 0.6 * x1"]
BALL = ["sum(x[j]^2) <= 1"]
D, THRESHOLD = 6, 6.0  # the model passes it about once in a hundred runs
STUDY = "copy.study"


@dataclass
class Case:
    code: str  # the call on `api`, which is the library or a client
    http: Callable[[], object]
    arguments: list[str]
    client_code: str = ""  # where the client's call is another
    peer: Callable[[], object] | None = None
    reset: Callable[[bool], object] = lambda remote: None  # before each timing


def model(points):
    """Smooth, but no polynomial, so that an estimate tries all its fits."""
    return np.exp(points @ np.linspace(1, 0.1, points.shape[1]) / 1.4) + np.abs(points[:, 0] - points[:, 1]) ** 1.5


def series(points, outputs):
    return np.column_stack([model(points * (1 - k / (2 * outputs))) for k in range(outputs)])


def written(file, columns, rows):
    Path(file).write_bytes(b"".join(stream(columns, rows, Path(file).suffix[1:])))
    return file


def random_rows(file, n, d):
    return written(file, [f"x{j + 1}" for j in range(d)], np.random.default_rng(n).random((n, d)))


def content(file):
    """Code that reads it."""
    return f"Path({file!r}).read_bytes()"


class Cases:
    """`parents` holds the samples that cases start from, by their files. The service keeps them too."""

    def __init__(self, service, client):
        self.http, self.client, self.parents = service.http, client, {}

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().content

    def post(self, path, file=None, body=None, **query):
        sent = {"content": Path(file).read_bytes()} if file else {"json": body}
        return self.http.post(path, params=query, **sent).raise_for_status()

    def finished(self, path, file=None, body=None, **query):
        view = self.post(path, file, body, wait=300, **query).json()
        assert view["status"] == "finished", view
        return f"/samples/{view['id']}"

    def parent(self, sample):
        self.parents[file := f"{sample.id}.npz"] = sample
        equipoint.save(sample, file)
        return file

    def design(self, n):
        return self.client.sample(d=D, n=n, effort="quick")

    def sample(self, n, format="npy", **recipe):
        recipe |= {"n": n}
        return Case(
            f"made = api.sample(**{recipe}); b''.join(stream(made.space, made.points, {format!r}))",
            lambda: self.get(f"{self.finished('/samples', body=recipe)}/points", format=format),
            ["sample", "--json", json.dumps(recipe), "-o", f"out.{format}"],
        )

    def download(self, n, format):
        def peer():
            frame = pd.DataFrame(stats.qmc.Sobol(10, rng=0).random_base2(n.bit_length())[:n])
            (frame.to_excel if format == "xlsx" else frame.to_csv)(f"peer.{format}")

        return replace(self.sample(n, format, d=10, effort="none"), peer=peer)

    def extension(self, n):
        file = self.parent(parent := self.design(n))
        return Case(
            f"api.sample(n={2 * n}, extend=load({file!r}))",
            lambda: self.get(f"{self.finished('/samples', body={'n': 2 * n, 'extend': parent.id})}/points"),
            ["sample", "-n", str(2 * n), "--extend", file, "-o", "out.npy"],
        )

    def integral(self, **body):
        arguments = ["integrate", "--json", json.dumps(body)]
        return Case(f"api.integrate(**{body})", partial(self.post, "/integrate", body=body), arguments)

    def upload(self, n, format):
        """The command imports only on the way to something else."""
        file = random_rows(f"import-{n}.{format}", n, 10)
        return Case(
            f"api.integrate('x1 * x2', sample=api.import_sample({content(file)}))",
            lambda: self.post(
                "/integrate", body={"function": "x1 * x2", "sample": self.post("/samples/import", file).json()["id"]}
            ),
            ["integrate", "x1 * x2", "--sample", file],
            peer=partial(pd.read_excel, file, engine="calamine") if format == "xlsx" else partial(pd.read_csv, file),
        )

    def thinning(self, rows, n=128):
        file = random_rows(f"table-{rows}.csv", rows, D)
        return Case(
            f"api.thin({content(file)}, {n})",
            lambda: self.get(f"{self.finished('/samples/thin', file, n=n)}/points", format="csv", rows=True),
            ["thin", file, "-n", str(n), "-o", "out.csv"],
            peer=lambda: compress_plus_plus(np.ascontiguousarray(pd.read_csv(file)), n, (1,), seed=0),
        )

    def estimate(self, sample, outputs=1, call="", flags=(), **query):
        """The results come with their inputs, in another order. `call` and `flags` ask for what `query` does."""
        file, points = self.parent(sample), sample.points
        names = [*sample.columns, *(f"t{k}" for k in range(outputs))]
        results = written(f"{sample.id}-{outputs}.csv", names, np.c_[points, series(points, outputs)][::-1])
        return Case(
            f"load({file!r}).estimate({content(results)}, above=[{THRESHOLD}]){call}",
            partial(self.post, f"/samples/{sample.id}/estimate", results, above=THRESHOLD, **query),
            ["estimate", file, results, "--above", str(THRESHOLD), *flags],
            client_code=f"api.estimate(load({file!r}), {content(results)}, above=[{THRESHOLD}]){call}",
        )

    def plain_estimate(self, n):
        sample, cube = self.design(n), Model("cube", model, [("uniform", 0, 1)] * D)
        inputs, probes = cube.standard(sample.unit), cube.standard(cube.sobol(2**14, 0))
        return replace(
            self.estimate(sample),
            peer=lambda: plain(gaussian_process(cube, inputs, model(sample.points), probes), THRESHOLD),
        )

    def picture(self, n, kind):
        flags = ["--plot", kind, "-o", "out.png"]
        return self.estimate(self.design(n), call=f".plot({kind!r})", flags=flags, format="png", plot=kind)

    def estimate_in_mixture(self, n):
        return self.estimate(self.client.sample(d=D, n=n, constraints=MIXTURE, effort="none"))

    def estimate_in_table(self, rows):
        return self.estimate(self.client.thin(np.random.default_rng(0).random((rows, D)), 64, effort="quick"))

    def study(self, n, call, http, arguments, *, outputs=1, fitted=False, goal=True):
        """Each timing gets a copy of one study, in a file and on the service. `http` takes the copy's path."""
        original, path = Path(f"{n}-{outputs}-{fitted}-{goal}.study"), ""
        if not original.exists():
            study = equipoint.Study(original, sample=self.design(n), goal={"above": THRESHOLD} if goal else None)
            if outputs:
                study.tell(runs := study.runs(), series(runs.points, outputs))
            if fitted:
                study.estimate()

        def reset(remote):
            nonlocal path
            if not remote:
                shutil.copy(original, STUDY)
                return
            for view in list(self.client.studies()):
                self.client.delete_study(view["id"])
            copy = self.client.import_study(original.read_bytes(), STUDY)
            path = f"/studies/{copy.id}"
            if fitted:
                copy.estimate()

        return Case(
            f"api.Study({STUDY!r}).{call}",
            lambda: http(path),
            ["study", arguments[0], STUDY, *arguments[1:]],
            client_code=f"api.study({STUDY!r}).{call}",
            reset=reset,
        )

    def results(self, n):
        points = self.design(n).points
        file = written(f"told-{n}.csv", ["run", "y"], np.c_[1 : n + 1, model(points)])
        return self.study(
            n, f"tell({content(file)})", lambda path: self.post(f"{path}/results", file), ["tell", file], outputs=0
        )

    def runs(self, n):
        return self.study(n, "runs().as_file('csv')", lambda path: self.get(f"{path}/runs", format="csv"), ["runs"])

    def next_runs(self, n):
        return self.study(n, "next(8)", lambda path: self.post(f"{path}/next", body={"n": 8}), ["next", "-n", "8"])

    def remove_runs(self, n):
        def send_request(path):
            return self.http.delete(f"{path}/runs", params={"run": [17, 18]}).raise_for_status()

        return self.study(n, "remove([17, 18])", send_request, ["remove", "17", "18"])

    def rename_output(self, n):
        def send_request(path):
            return self.http.patch(path, json={"rename": {"y": "stress"}}).raise_for_status()

        return self.study(n, "update(rename={'y': 'stress'})", send_request, ["update", "--rename", "y=stress"])

    def answer(self, n, name, **study):
        return self.study(n, f"{name}()", lambda path: self.get(f"{path}/{name}"), [name], **study)

    def predictions(self, n, outputs):
        file = random_rows(f"new-{n}.csv", n, D)
        call, arguments = f"predict({content(file)})", ["predict", file]
        return self.study(
            100,
            call,
            lambda path: self.post(f"{path}/predict", file),
            arguments,
            outputs=outputs,
            fitted=True,
            goal=False,
        )


def features(cases):
    """By name: what makes a case of a given size, and the usual size."""
    return {
        "sample, d = 6: points": (partial(cases.sample, d=D, effort="quick"), 100),
        "sample with six kinds of variable: points": (partial(cases.sample, variables=FAMILIES, effort="quick"), 100),
        "sample by a network, d = 3: points": (partial(cases.sample, d=3, potential="yukawa", effort="quick"), 50),
        "sample in a mixture: points": (partial(cases.sample, d=D, constraints=MIXTURE, effort="quick"), 30),
        "sample extended to twice its points": (cases.extension, 50),
        "integral, separable: d": (lambda d: cases.integral(function="prod(1 + sin(j * x[j]) / j)", d=d), 50),
        "integral in a ball, d = 4: evaluations": (
            lambda most: cases.integral(function="exp(x1 * x2)", d=4, constraints=BALL, max_evaluations=most),
            200_000,
        ),
        "file written as XLSX, d = 10: rows": (partial(cases.download, format="xlsx"), 512),
        "file imported from CSV, d = 10: rows": (partial(cases.upload, format="csv"), 2_000),
        "file imported from XLSX, d = 10: rows": (partial(cases.upload, format="xlsx"), 500),
        "thin a CSV file to 128: rows": (cases.thinning, 16_384),
        "estimate: runs": (cases.plain_estimate, 100),
        "estimate a series from 100 runs: outputs": (lambda outputs: cases.estimate(cases.design(100), outputs), 30),
        "estimate and plot `effects`: runs": (partial(cases.picture, kind="effects"), 30),
        "estimate in a mixture: runs": (cases.estimate_in_mixture, 50),
        "estimate from 64 rows of a table: rows": (cases.estimate_in_table, 10_000),
        "study, `tell`: runs": (cases.results, 1_000),
        "study, `runs`: runs": (cases.runs, 1_000),
        "study, `remove` two: runs": (cases.remove_runs, 1_000),
        "study, `rename` an output: runs": (cases.rename_output, 1_000),
        "study, `next` for a probability: runs": (cases.next_runs, 50),
        "study, `estimate` with that goal: runs": (partial(cases.answer, name="estimate"), 50),
        "study, `predict` 30 outputs: points": (partial(cases.predictions, outputs=30), 1_000),
        "study, `report` after an estimate: runs": (partial(cases.answer, name="report", fitted=True, goal=False), 50),
    }
