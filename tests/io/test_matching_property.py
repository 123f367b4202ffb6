"""For any shuffle, labelling, rounding, container and file format, each result lands on its own run or is refused."""

import io
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import equipoint
from equipoint import InvalidInput, Study
from equipoint.io.matching.samples import read_sample_results

RUN_COUNT = 24
VARIABLES = [
    {"name": "load", "distribution": "normal", "mean": 40, "sd": 6},
    {"name": "span", "low": 1, "high": 1.3},
    {"name": "rate", "distribution": "log-uniform", "low": 1e-4, "high": 1e-1},
]
NAMES = [variable["name"] for variable in VARIABLES]
FILE_FORMATS = ["csv", "european csv", "tsv", "spaces", "fixed width", "xlsx"]
NAMED_CONTAINERS = [*FILE_FORMATS, "frame", "indexed frame", "records", "columns"]
NAMELESS_CONTAINERS = ["headerless csv", "array", "npy", "rows"]
FINE_ROUNDINGS, COARSE_ROUNDINGS = [None, "float32", "{:.6g}", "{:.4e}", "{:.7f}"], ["{:.2g}", "{:.1f}", "{:.0f}"]

# For each labelling, the column's name and a function of the run number and the row of the thinned table.
KEYS = {
    "run": ("run", lambda number, row: number),
    "run label": ("Run ID", lambda number, row: f"Run_{number}"),
    "case": ("case", lambda number, row: number),
    "case from 0": ("eval_id", lambda number, row: number - 1),
    "case label": ("case", lambda number, row: f"case_{number}"),
    "path": ("file", lambda number, row: f"out/sim{number:03}/v2.txt"),
    "row": ("row", lambda number, row: row),
    "table id": ("scenario_id", lambda number, row: 7_000 - 3 * row),
    "table label": ("site", lambda number, row: f"site {row * 7 % 300}-{'ab'[row % 2]}"),
    "hash": ("id", lambda number, row: f"{number * 2654435761 % 2**32:08x}z"),
    "unknown name": ("Lauf", lambda number, row: number),
    "unrelated id": ("part_id", lambda number, row: 1_000 + number * 37 % 101),
}
TABLE_KEYS, COUNTERS = ["row", "table id", "table label"], ["case", "case from 0", "case label", "path"]


@pytest.fixture(scope="module", params=["recipe", "table"])
def sample(request):
    if request.param == "recipe":
        return equipoint.sample(n=RUN_COUNT, variables=VARIABLES, effort="quick")
    table = pd.DataFrame(equipoint.sample(n=300, variables=VARIABLES, effort="none").points, columns=NAMES)
    ids = {name: [label(0, row) for row in range(300)] for name, label in (KEYS["table id"], KEYS["table label"])}
    return equipoint.thin(table.assign(**ids), n=RUN_COUNT, effort="quick")


@dataclass
class Upload:
    numbers: list[int]  # the true run of each row
    key: str | None
    inputs: str | None  # named, renamed, partial or None
    rounding: str | None
    container: str
    passes_runs: bool  # as in `tell(runs, values)`
    output_count: int

    @property
    def is_complete(self):
        return len(self.numbers) == RUN_COUNT

    def is_unambiguous(self):
        """By the manual's rules."""
        if (self.container, len(self.numbers), self.key, self.inputs) == ("european csv", 1, None, None):
            return False  # `1,5` alone could be two numbers
        if self.rounding not in FINE_ROUNDINGS and self.inputs:
            return self.inputs == "named" and self.key == "run" and self.container in NAMED_CONTAINERS
        if self.container in NAMELESS_CONTAINERS:
            return self.key is None and self.inputs != "partial" and (self.inputs is None or len(self.numbers) > 2)
        if self.inputs in ("named", "partial"):
            return self.key != "unknown name"
        if self.inputs == "renamed":
            return self.key is None and len(self.numbers) > 2
        is_counted = self.key in COUNTERS and self.is_complete and not self.passes_runs
        return self.key in (None, "run", "run label", *TABLE_KEYS) or is_counted


def draw_upload(rng, is_thinned):
    key = rng.choice([None] * 4 + [name for name in KEYS if is_thinned or name not in TABLE_KEYS])
    inputs = rng.choice([None, None, "named", "renamed", "partial"])
    container = rng.choice(NAMED_CONTAINERS + (NAMELESS_CONTAINERS if key in (None, "run") else []))
    numbers = sorted(rng.sample(range(1, RUN_COUNT + 1), rng.choice([RUN_COUNT, RUN_COUNT, 8, 2, 1])))
    passes_runs = rng.random() < 0.3 or (not key and not inputs and len(numbers) < RUN_COUNT)
    rounding = rng.choice(FINE_ROUNDINGS + COARSE_ROUNDINGS)
    # A shuffle must leave a trace in the data, and a name or enough digits must show what that trace is.
    is_named = container not in NAMELESS_CONTAINERS
    has_input_trace = inputs and (rounding in FINE_ROUNDINGS or (is_named and inputs != "renamed"))
    has_key_trace = key and (len(numbers) == RUN_COUNT or (is_named and key != "unknown name"))
    if passes_runs and key in ("hash", "unrelated id", *COUNTERS) and not has_input_trace:
        has_key_trace = key in COUNTERS
    if has_input_trace or has_key_trace:
        order = rng.choice(["shuffled", "shuffled", "lexicographic", "reversed", "unchanged"])
        if order == "shuffled":
            rng.shuffle(numbers)
        elif order != "unchanged":
            numbers.sort(key=str if order == "lexicographic" else lambda number: -number)
    return Upload(numbers, key, inputs, rounding, container, passes_runs, rng.choice([1, 1, 2]))


def compute_result(number):
    return -((1_000.25 + number * 37 % 101) ** 1.5)


def build_frame(upload, sample, rng):
    indices, columns = np.array(upload.numbers) - 1, {}
    if upload.key:
        name, label = KEYS[upload.key]
        rows = indices if sample.rows is None else sample.rows[indices]
        columns[name] = [label(number, int(row)) for number, row in zip(upload.numbers, rows, strict=True)]
    points = sample.points[indices]
    if upload.rounding == "float32":
        points = points.astype(np.float32).astype(float)
    elif upload.rounding:
        points = np.vectorize(lambda value: float(upload.rounding.format(value)))(points)
    names = {None: [], "named": NAMES, "renamed": ["p", "q", "r"], "partial": NAMES[:1]}[upload.inputs]
    columns |= dict(zip(names, points.T, strict=False))
    columns["stress"] = [compute_result(number) for number in upload.numbers]
    if upload.output_count == 2:
        columns["sag"] = [np.exp(number * 11 % 29 / 3) + 500 for number in upload.numbers]
    order = list(columns)
    if upload.container not in NAMELESS_CONTAINERS:
        rng.shuffle(order)
    return pd.DataFrame(columns)[order]


def encode(frame, upload):
    file, text_options = io.BytesIO(), {"index": False}
    match upload.container:
        case "frame" | "indexed frame":
            return frame.set_index(KEYS[upload.key][0]) if upload.key and upload.container != "frame" else frame
        case "records" | "columns":
            return frame.to_dict("records" if upload.container == "records" else "list")
        case "array" | "rows":
            return frame.to_numpy() if upload.container == "array" else frame.to_numpy().tolist()
        case "npy":
            np.save(file, frame.to_numpy())
        case "xlsx":
            frame.to_excel(file, index=False, engine="xlsxwriter")
        case "fixed width" if not any(map(pd.api.types.is_string_dtype, frame.dtypes)):
            lines = ["".join(f"{value:20.13E}" for value in row) for row in frame.to_numpy(float)]
            return "\n".join([" ".join(frame), *lines]).encode()
        case _:
            text_options |= {
                "european csv": {"sep": ";", "decimal": ",", "encoding": "utf-16"},
                "tsv": {"sep": "\t"},
                "spaces": {"sep": " "},
                "headerless csv": {"header": False},
            }.get(upload.container, {})
            frame.to_csv(file, **text_options)
    return file.getvalue()


def assert_results(outputs, upload):
    """One output holds each row's result at its own run, and nothing at any other run."""
    expected = np.full(RUN_COUNT, np.nan)
    expected[np.array(upload.numbers) - 1] = [compute_result(number) for number in upload.numbers]
    assert any(np.allclose(values, expected, rtol=1e-9, equal_nan=True) for values in outputs.values()), upload
    if upload.is_unambiguous() and not (upload.passes_runs and upload.inputs):  # which may be taken for outputs
        assert len(outputs) == upload.output_count, upload


@pytest.mark.parametrize("seed", range(2))
def test_each_result_of_a_study_lands_on_its_own_run_or_the_upload_is_refused(sample, seed):
    rng, accepted_count = random.Random(seed), 0
    for _ in range(100):
        upload, study = draw_upload(rng, sample.rows is not None), Study(sample=sample)
        values = encode(build_frame(upload, sample, rng), upload)
        try:
            study.tell(*([sorted(upload.numbers)] if upload.passes_runs else []), values)
        except InvalidInput as error:
            assert not upload.is_unambiguous(), (upload, error)  # noqa: PT017
            assert study.counts.pending == RUN_COUNT, upload
        else:
            assert_results(study.runs().results, upload)
            accepted_count += 1
    assert 50 < accepted_count < 100


@pytest.mark.parametrize("seed", [2])
def test_each_result_of_a_sample_lands_on_its_own_point_or_the_upload_is_refused(sample, seed):
    rng, accepted_count = random.Random(seed), 0
    for _ in range(100):
        upload = draw_upload(rng, sample.rows is not None)
        if upload.passes_runs:
            continue
        try:
            results = read_sample_results(encode(build_frame(upload, sample, rng), upload), sample)
        except InvalidInput as error:
            assert not (upload.is_complete and upload.is_unambiguous()), (upload, error)  # noqa: PT017
        else:
            assert_results(results.outputs, upload)
            accepted_count += 1
    assert accepted_count > 25
