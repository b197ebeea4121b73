"""Inputs whose answers were checked on real TVM. Their causes, kinds and mentions are model-labelled.

Each runs as a command, whose JSON must also keep all that the released one gave.
"""

import functools
import json
import operator

import pytest
from released import run_as_released
from support import CASES, cli, expected, json_of, sampled, verified


@pytest.mark.parametrize("case", sampled(expected("explain"), every=2, without=["prelude"]))
def test_explain(case):
    answers = expected("explain")[case]
    entries = run_as_released("explain", f"explain tests/cases/explain/{case} --fix-seconds 300")["patterns"]
    assert [entry["name"] for entry in entries] == list(answers)
    for entry, answer in zip(entries, answers.values()):
        misses = entry["misses"]
        assert entry["matches"] == answer["matches"]
        assert (misses[0]["cause"] if misses else None) == answer["cause"]
        assert "unexplained" not in [miss["cause"] for miss in misses]
        if misses:
            assert misses[0]["at"] == answer["at"]
            assert [word for word in answer["mentions"] if word not in misses[0]["message"]] == []


@pytest.mark.parametrize("case", sampled(expected("diff"), every=2))
def test_diff(case):
    answer, path = expected("diff")[case], f"tests/cases/diff/{case}"
    report = run_as_released("diff", f"diff {path}:before {path}:after")
    changes = [change for change in report["changes"] if not change["consequence"]]
    assert (report["equal"], report["judged_by_tvm"], not changes) == (answer["equal"], True, answer["equal"])
    assert report["functions"]["rewritten"] == answer["rewritten"]
    assert {change["kind"] for change in changes} <= set(answer["kinds"])
    if "count" in answer:
        assert sum(change["count"] for change in changes) == answer["count"]
    assert [word for word in answer["mentions"] if word not in json.dumps(changes)] == []


@pytest.mark.parametrize("case", expected("checks"))
def test_checks(case):
    answer, report = expected("checks")[case], run_as_released("checks", f"info tests/cases/checks/{case}")
    steps = list(enumerate([report["input"], *report["steps"]]))
    findings = [{"step": number, "code": finding["code"]} for number, step in steps for finding in step["findings"]]
    assert next(iter(findings), None) == answer["first_finding"]
    assert next((failure["step"] for failure in report["failed"]), None) == answer["failed_step"]


@pytest.mark.parametrize("case", sampled(expected("inputs"), every=3))
def test_inputs(case):
    report = run_as_released("inputs", f"info tests/cases/inputs/{case}")
    assert (report["steps"], report["input"]["findings"]) == ([], [])
    assert report["module"]["operators"] == expected("inputs")[case]


@pytest.mark.parametrize("case", expected("offload"))
def test_offload(case):
    answer = expected("offload")[case]
    [operator] = json_of("explain", CASES / "offload" / case, "--op", answer["op"])["operators"]
    assert operator["decided_by"]["cause"] == answer["cause"]
    assert [word for word in answer["mentions"] if word not in operator["decided_by"]["message"]] == []


@pytest.mark.parametrize("case", sampled(expected("boundaries"), every=2))
def test_boundaries(case):
    answer, found = expected("boundaries")[case], json_of("explain", CASES / "boundaries" / case, "--boundaries")
    [boundary] = [
        boundary
        for boundary in found["boundaries"]
        if all(boundary[end] == answer[end] for end in ("producer", "consumer"))
    ]
    assert (boundary["cause"], found["disagreements"]) == (answer["cause"], 0)
    assert [word for word in answer["mentions"] if word not in boundary["message"]] == []
    assert answer["cause"] not in ("disabled", "not_merged") or boundary["fix"]["verified"]


@pytest.mark.parametrize("case", sampled(expected("field"), every=2))
def test_field(case):
    answer, path = expected("field")[case], CASES / "field" / case
    command, *options = answer["args"]
    result = cli(command, *([f"{path}:{name}" for name in answer.get("names", ())] or [path]), *options)
    said = json.dumps(json.loads(result.stdout), separators=(",", ":")) if "--json" in options else result.stdout
    assert result.returncode in ([answer["status"]] if "status" in answer else [0, 1]), result.stderr
    assert [words for words in answer["mentions"] if words not in said] == [], said
    assert [words for words in answer.get("absent", ()) if words in said] == [], said


@pytest.mark.parametrize("case", sampled(expected("pipelines"), every=3))
def test_pipelines(case, tmp_path):
    answer, source = expected("pipelines")[case], CASES / "pipelines" / case
    if "run" in answer:
        assert cli("run", "-o", tmp_path / "run.passlens", source).returncode == 0
        source = tmp_path / "run.passlens"
    command, *options = answer["args"]
    result = cli(command, source, *options, *(["--json"] if "json" in answer else []))
    assert result.returncode in answer.get("status", [0, 1]) and "Traceback" not in result.stderr
    for path, value in answer.get("json", {}).items():
        assert functools.reduce(operator.getitem, path.split("."), json.loads(result.stdout)) == value
    assert [word for word in answer.get("mentions", ()) if word not in result.stdout] == []
    assert [word for word in answer.get("absent", ()) if word in result.stdout] == []
    if word := answer.get("no_verified_fix_with"):
        assert word not in result.stdout.partition("fix, verified")[2]


@pytest.mark.parametrize("case", sampled(expected("numbers"), every=3))
def test_numbers(case):
    answer, folder = expected("numbers")[case], CASES / "numbers"
    status, report = verified(folder / case, *(option.format(dir=folder) for option in answer["args"][1:]))
    assert status in answer["status"], report
    for path, value in answer.get("json", {}).items():
        assert functools.reduce(operator.getitem, path.split("."), report) == value
    assert [word for word in answer.get("mentions", ()) if word not in json.dumps(report["first"])] == []


@pytest.mark.parametrize("case", sampled(expected("verify"), every=3))
def test_verify(case):
    answer, result = expected("verify")[case], cli("verify", CASES / "verify" / case, "--json")
    report = json.loads(result.stdout)
    if answer["step"] is None:
        assert (result.returncode, report["verdict"], report["first"]) == (0, "same", None)
        assert {step["verdict"] for step in report["steps"]} == {"same"}
    else:
        assert (result.returncode, report["verdict"], report["first"]["step"]) == (1, "differs", answer["step"])
        assert report["first"]["op"] in answer["ops"]
