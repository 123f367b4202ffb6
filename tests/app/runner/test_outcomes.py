import pytest

from equipoint_app.runner.keeper import CommandExit, read_tail
from equipoint_app.runner.outcomes import read_outcome


def outcome_of(directory, printed, code=0, goal=()):
    with (directory / "stdout").open("w+b", buffering=0) as file:
        file.write(printed)
        return read_outcome(CommandExit(code, None, read_tail(file), ""), {"run", "load"}, *goal)


@pytest.mark.parametrize(
    ("printed", "values"),
    [
        (b"step 1\r\n\xff\xfe\n  -1.5e3 \r\n\n", -1500),
        (b"10%\r100%\r\x1b[32m0.25D+01\x1b[0m", 2.5),
        (b"log\n" * 400_000 + b"7", 7),
        (b'{"run": 3, "load": 9.5, "a": 1, "b": NaN, "c": true, "d": "text"}', {"a": 1, "b": None, "c": 1}),
    ],
    ids=["blank lines", "progress and Fortran", "long log", "object"],
)
def test_the_last_line_is_the_result(tmp_path, printed, values):
    assert outcome_of(tmp_path, printed).values == values


@pytest.mark.parametrize("printed", [b"", b"1\ndone", b"nan", b"1e999", b"1 2", b"1,5", b"[1]", b"{}", b'{"a": null}'])
def test_nothing_else_is_taken_for_a_number(tmp_path, printed):
    outcome = outcome_of(tmp_path, printed)
    assert outcome.values is None
    assert outcome.failure


def test_a_number_before_a_crash_does_not_count(tmp_path):
    assert outcome_of(tmp_path, b"1.5", code=2).failure == "exit code 2: 1.5"


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (b" 0.4123456-107", 4.123456e-108),
        (b'{"old": 1}\nsay "a\n{\r\n  "a": 1.5,\r\n  "mesh":\n  {"b": 2},\n  "c": 3\n}\n', {"a": 1.5, "c": 3}),
        (b'{"a": 0.15D+01, "b-1": -.25-101, "c": *****, "d": 2.}', {"a": 1.5, "b-1": -2.5e-102, "c": None, "d": 2}),
    ],
)
def test_fortran_numbers_and_indented_json_are_results(tmp_path, printed, expected):
    assert outcome_of(tmp_path, printed).values == expected


@pytest.mark.parametrize(
    ("printed", "goal", "cause"),
    [
        (b'{"y": NaN, "seconds": 2.5}', ("y",), "'y' is NaN"),
        (b'{"Y (MPa)": null, "seconds": 2.5}', ("y",), "'Y (MPa)' is null"),
        (b'{"y": "diverged", "seconds": 2.5}', ("y",), "'y' is \"diverged\""),
        (b'{"seconds": 2.5}', ("y", True), "no value for the goal's output 'y'"),
        (b'{"y": -Infinity, "seconds": 2.5}', (), "'y' is -Infinity"),
        (b'{"y": 1e999, "seconds": 2.5}', (), "'y' is Infinity"),
        (b"  **********", (), "overflows its field"),
        (b'{\n  "a": 1\n}\n}', (), "last line"),
        (b"100%", (), "last line"),
    ],
)
def test_an_invalid_output_fails_the_run_and_is_named(tmp_path, printed, goal, cause):
    assert cause in outcome_of(tmp_path, printed, goal=goal).failure


def test_an_invalid_output_beside_the_goals_is_named_in_a_warning(tmp_path):
    outcome = outcome_of(tmp_path, b'{"y": 1, "a": NaN, "b": Infinity}', goal=("y", True))
    assert outcome.values == {"y": 1, "a": None, "b": None}
    assert "'a' is NaN, 'b' is Infinity" in outcome.warning
