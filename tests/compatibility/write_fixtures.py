"""Writes a directory of fixtures with the installed Equipoint, and records their contents in `expected.json`.

    python -m tests.compatibility.write_fixtures DIRECTORY

Run it once for each release, in that release's environment. Never overwrite the fixtures of an earlier release.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import equipoint
from equipoint_worker.store.connection import connect
from tests.compatibility.snapshots import describe_predictions, describe_sample, describe_study
from tests.support.deployment import Launcher

BRIDGE_VARIABLES = [
    {"name": "load", "distribution": "normal", "mean": 40, "sd": 6, "unit": "kN"},
    {"name": "span", "low": 1, "high": 1.3},
    {"name": "steel", "distribution": "categorical", "values": ["S235", "S355"]},
]
MIXTURE = {
    "variables": [{"name": name} for name in ("sand", "clay", "silt")],
    "constraints": ["sand + clay + silt == 1"],
}
TABLE = dict(zip(["rain", "wind"], np.random.default_rng(0).lognormal(0, 0.4, (2, 200)), strict=True))
WEIGHTS = np.random.default_rng(1).uniform(0.5, 1.5, 200)


def create_studies(open_study, thin):
    """Return studies by name. `open_study` and `thin` are the library's calls or a client's."""
    goal = {"output": "stress", "above": 55, "tolerance": 0.1}
    bridge = open_study("bridge", n=20, variables=BRIDGE_VARIABLES, goal=goal, labels={"site": "Nørrebro"})
    runs = bridge.ask(15)
    load, span, steel = runs.points.T
    bridge.tell(runs, {"stress": load * span, "sag (mm)": np.where(runs.numbers == 3, np.nan, load / (2 + steel))})
    bridge.fail(16, "the mesh folded")
    bridge.tell([{"load": 50.5, "span": 1.25, "steel": "S355", "stress": 63.125, "sag (mm)": 50.5 / 3}], add=True)
    bridge.next(2)
    bridge.ask(2, lease=1)

    mixture = open_study("mixture", n=16, goal={"quantile": 0.9}, labels=["soil"], **MIXTURE)
    runs = mixture.ask(14)
    mixture.tell(runs, {"strength": np.exp(runs.points @ [1, 0.5, -0.5])})

    weather = open_study("weather", sample=thin(TABLE, n=16, weights=WEIGHTS), goal={"tolerance": 0.01})
    runs = weather.ask(14)
    weather.tell(runs, {"damage": runs.points[:, 0] * runs.points[:, 1] ** 2})
    return {"bridge": bridge, "mixture": mixture, "weather": weather}


def record_study(study):
    """Store the default fit and the goal's progress in the study, and return its snapshot."""
    points = (0.75 * study.runs().points[:4] + 0.25 * study.runs().points[4:8]).tolist()
    if study.name == "bridge":
        points = [[load, span, "S355"] for load, span, _ in points]
    study.estimate()
    return {
        "estimates": study.estimate().model_dump(mode="json"),
        "prediction_points": points,
        "predictions": describe_predictions(study.predict(points)),
        "study": describe_study(study),
    }


def write_study_files(directory):
    studies = create_studies(
        lambda name, **fields: equipoint.Study(directory / f"{name}.study", **fields), equipoint.thin
    )
    return {f"{name}.study": record_study(study) for name, study in studies.items()}


def write_store(path):
    with TemporaryDirectory() as temporary_directory, Launcher(Path(temporary_directory)) as launch:
        redis = launch.redis()
        service = launch.service(redis_url=redis.url)
        client = equipoint.Client(service.url)
        studies = create_studies(client.study, client.thin)
        samples = {
            "thinned": client.thin(TABLE, n=16, weights=WEIGHTS),
            "large": client.sample(d=3, n=65_536, effort="none"),
            "constrained": client.sample(n=16, **MIXTURE),
        }
        post, study_path = service.http.post, f"/studies/{studies['mixture'].id}"
        batch = post(f"{study_path}/next", json={"n": 2}, headers={"Idempotency-Key": "batch-1"}).json()
        claimed = post(f"{study_path}/claim", json={"n": 2, "holder": "node-1", "seconds": 1}).json()
        queued_id = client.study("queued", d=2, n=8, effort="none").id
        expected = {
            "studies": {name: record_study(study) for name, study in studies.items()},
            "samples": {name: describe_sample(sample) for name, sample in samples.items()},
            "batch": batch["points"],
            "leased_runs": [row[0] for row in claimed["points"]],
        }
        client.close()
        service.stop()
        service = launch.service("--workers", "0", redis_url=redis.url)
        assert service.http.post(f"/studies/{queued_id}/next?wait=0", json={"n": 2}).status_code == 202
        service.stop()
        with connect(redis.url) as connection:
            path.write_bytes(b"".join(map(encode_command, dump_commands(connection))))
    return expected


def dump_commands(connection):
    """Yield plain commands, which any Redis loads, for every key but the workers' own."""
    yield [b"SELECT", b"0"]
    for key in sorted(connection.scan_iter()):
        if key.startswith((b"rq:worker", b"equipoint:worker", b"equipoint:probe")):
            continue
        match connection.type(key):
            case b"string":
                yield [b"SET", key, connection.get(key)]
            case b"hash":
                yield from ([b"HSET", key, *field] for field in connection.hgetall(key).items())
            case b"zset":
                members = connection.zrange(key, 0, -1, withscores=True, score_cast_func=bytes)
                yield from ([b"ZADD", key, score, member] for member, score in members)
            case b"list":
                yield [b"RPUSH", key, *connection.lrange(key, 0, -1)]
            case b"set":
                yield [b"SADD", key, *connection.smembers(key)]
            case other:
                raise TypeError(f"key {key} has the unsupported type {other}")


def encode_command(arguments):
    return b"*%d\r\n" % len(arguments) + b"".join(b"$%d\r\n%s\r\n" % (len(each), each) for each in arguments)


def compute_outputs(points):
    """Outputs that between them select every kind of surrogate and of transform."""
    a, b, c, level = points.T
    return {
        "polynomial": 2 * a - b * c + level,
        "power_law": a**1.3 * c**-0.7,
        "negative": -np.exp(b + np.sin(3 * c)),
        "smooth": np.sin(4 * b) * np.cos(2 * c) + a,
        "squared": (2 + np.sin(4 * b) + np.sqrt(c)) ** 2,
        "kink": np.abs(b - 0.4) + np.abs(c - 1.7),
        "ridge": np.tanh(3 * (a + b + c - 3)),
        "shifted": np.sin(4 * (b + c) + a),
        "floored": np.maximum(b + c - 1.8, 0),
        "margin": 9 - np.exp(b + np.sin(2 * c)),
        "noisy": b + np.random.default_rng(0).normal(0, 0.1, len(b)),
        "incomplete": np.where(np.arange(len(b)) % 9, b * c, np.nan),
        "constant": np.full(len(b), 3.0),
        "failed": np.full(len(b), np.nan),
    }


def save_independent_estimates(path):
    variables = [
        {"name": "a", "distribution": "lognormal", "mean": 1, "sd": 0.3},
        {"name": "b"},
        {"name": "c", "low": 1, "high": 2},
        {"name": "level", "distribution": "categorical", "values": ["low", "high"]},
    ]
    sample = equipoint.sample(n=40, variables=variables)
    sample.estimate(compute_outputs(sample.points), above=[1.5], below=[0.5]).save(path)


def write_saved_estimates(directory):
    save_independent_estimates(directory / "independent.estimates.npz")
    variables = [{"name": name, "distribution": "normal", "mean": 2, "sd": 0.3} for name in "ab"]
    samples = {
        "correlated": equipoint.sample(n=24, variables=variables, correlation=[[1, 0.6], [0.6, 1]]),
        "constrained": equipoint.sample(n=24, **MIXTURE),
        "table": equipoint.thin(TABLE, n=24, weights=WEIGHTS),
        "series": equipoint.sample(d=2, n=24),
    }
    for name, sample in samples.items():
        exponents = np.linspace(0.5, 1, 12 if name == "series" else 1)
        results = 3 + np.sin(np.outer(sample.points[:, :2] @ [1, 0.5], exponents))
        sample.estimate(results).save(directory / f"{name}.estimates.npz")

    points = {name: ((sample.points[:4] + sample.points[4:8]) / 2).tolist() for name, sample in samples.items()}
    points["independent"] = [[0.8, 0.2, 1.3, "low"], [1.1, 0.5, 1.8, "high"], [1.4, 0.9, 1.55, "low"]]
    expected = {}
    for path in sorted(directory.glob("*.estimates.npz")):
        estimates, prediction_points = equipoint.Estimates.load(path), points[path.name.split(".")[0]]
        expected[path.name] = {
            "prediction_points": prediction_points,
            "predictions": describe_predictions(estimates.predict(prediction_points)),
        }
    return expected


def write_sample_files(directory):
    samples = {
        "thinned": equipoint.thin(TABLE, n=16, weights=WEIGHTS),
        "constrained": equipoint.sample(n=16, **MIXTURE),
    }
    for name, sample in samples.items():
        equipoint.save(sample, directory / f"{name}.npz")
    return {f"{name}.npz": describe_sample(sample) for name, sample in samples.items()}


def main():
    directory = Path(sys.argv[1])
    directory.mkdir(exist_ok=True)
    expected = {
        "saved_estimates": write_saved_estimates(directory),
        "sample_files": write_sample_files(directory),
        "study_files": write_study_files(directory),
        "store": write_store(directory / "store.aof"),
    }
    (directory / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
