"""`check`: a back end's models against their baseline."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import yaml
from PIL import Image, ImageColor
from support import RELAX, RELAY, ROOT, cli, json_of, slow, write

import passlens

CONVNET, KEYWORDS, MLP = (f"models/{name}.py" for name in ("convnet", "keywords_int8", "mlp"))
SHADOW = 'patterns = [("npu.conv", is_op("nn.conv2d")(wildcard(), is_constant())),'
TANH = '"npu.tanh", is_op("tanh")(wildcard())'
CHAIN = f"{RELAY}\nmod = tvm.IRModule.from_expr(relay.tanh(relay.exp(relay.abs(x))))\n"
TABLE = f'{RELAY}\npatterns = [("npu." + op, is_op(op)(wildcard())) for op in ("abs", "exp", "tanh")]\n'
ONE_MODEL = 'patterns = "table.py"\n[[model]]\nsource = "chain.py"\n'
PARTITIONED = ONE_MODEL.replace('patterns = "table.py"', 'partition = "table.py:partition"')
RELAX_TABLE = f'{RELAX}\npatterns = [("npu.act", is_op("relax.tanh")(is_op("relax.exp")(wildcard())))]'
FUNCTION = """
    @R.function
    def {}(x: R.Tensor(("n", 4), "float32")):
        with R.dataflow():
            y = R.abs(R.tanh(R.exp(x)))
            R.output(y)
        return y
"""
TWO_FUNCTIONS = f"{RELAX}\n@I.ir_module\nclass mod:{FUNCTION.format('main')}{FUNCTION.format('decode')}"


@pytest.fixture
def backend(tmp_path):
    return shutil.copytree(ROOT / "examples" / "backend", tmp_path / "backend")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def checked(folder, *arguments):
    result = cli("check", "--json", *arguments, cwd=folder)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def losses(report):
    return {model["name"]: model["losses"] for model in report["models"] if model["losses"]}


def statuses(report):
    return {model["name"]: model["status"] for model in report["models"]}


def with_baseline(folder, listing=ONE_MODEL, **files):
    for name, text in {"chain": CHAIN, "table": TABLE, **files}.items():
        write(folder, f"{name}.py", text)
    write(folder, "passlens.toml", listing)
    result = cli("check", "--update", cwd=folder)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder


def test_the_shipped_baseline_is_what_update_writes(backend):
    shipped = (backend / "passlens.baseline.json").read_text()
    (backend / "passlens.baseline.json").unlink()
    status, report = checked(backend, "--strict")
    assert (status, {*statuses(report).values()}) == (1, {"new"})
    assert report["verdict"] == "Nothing was compared, because no model has a baseline yet."
    assert cli("check", backend, "--update", "--jobs", 1).returncode == 0
    assert (backend / "passlens.baseline.json").read_text() == shipped
    assert report["unmatched_entries"] == ["npu.sigmoid"]
    # The clip is 1% of the smallest model, and the pooling has more work but is 0.2% of its model.
    assert [own["ops"] for own in report["host_operators"][:2]] == [["clip"], ["qnn.dequantize"]]
    assert [own["ops"] for own in report["host_chains"]] == [["clip", "qnn.dequantize"]]


@pytest.mark.parametrize(
    ("old", "new", "lost", "cause", "reason"),
    [
        (
            "MAX_KERNEL = 5",
            "MAX_KERNEL = 3",
            {CONVNET: {"nn.conv2d": 1, "nn.bias_add": 1, "nn.relu": 1}},
            "check",
            "`MAX_KERNEL` is 3",
        ),
        (
            '== "int8"',
            '== "uint8"',
            {KEYWORDS: {"qnn.conv2d": 2, "nn.bias_add": 2, "qnn.requantize": 2}},
            "check",
            '`requantize.attrs.out_dtype` is "int8"',
        ),
        (
            'bias.optional(is_op("nn.relu"))',
            'is_op("nn.relu")(bias)',
            {CONVNET: {"nn.dense": 1, "nn.bias_add": 1}, MLP: {"nn.dense": 2, "nn.bias_add": 2}},
            None,
            "Expected nn.relu after nn.bias_add",
        ),
        (
            "patterns = [",
            SHADOW,
            {CONVNET: {"nn.bias_add": 3, "nn.relu": 3}},
            "claimed",
            "A fix, verified: Move this entry above npu.conv",
        ),
        (
            '"npu.add", is_op("add")(wildcard(), wildcard())',
            TANH,
            {CONVNET: {"add": 1}},
            "unsupported",
            "The table no longer has an entry npu.add.",
        ),
    ],
    ids=["a tighter check", "another dtype", "a required relu", "an entry in front", "one entry for another"],
)
def test_a_bad_edit_fails_with_its_model_operator_and_reason(backend, old, new, lost, cause, reason):
    edit(backend / "table.py", old, new)
    status, report = checked(backend)
    found = losses(report)
    assert (status, {name: loss["operators"] for name, [loss] in found.items()}) == (1, lost)
    for [loss] in found.values():
        assert cause in (None, loss["cause"]) and reason in " ".join(loss["reasons"])


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ('"npu.sigmoid", is_op("sigmoid")(wildcard())', TANH, {MLP: "better"}),
        ("npu.max_pool", "npu.pool", {CONVNET: "changed", KEYWORDS: "changed"}),
    ],
    ids=["a new entry", "a new name"],
)
def test_a_good_edit_passes_and_says_to_update(backend, old, new, changed):
    edit(backend / "table.py", old, new)
    result = passlens.check(backend)
    assert (result.exit_status, result.passed, result.up_to_date) == (0, True, False)
    assert {model.name: model.status for model in result.models if model.status != "same"} == changed
    assert "Run `passlens check --update`" in repr(result)


def test_a_loss_counts_although_more_is_gained_in_the_same_model(tmp_path):
    with_baseline(tmp_path, table=TABLE.replace('"abs", "exp", "tanh"', '"abs",'))
    edit(tmp_path / "table.py", '"abs",', '"exp", "tanh"')
    status, report = checked(tmp_path)
    [model] = report["models"]
    assert (status, model["gained"], model["losses"][0]["operators"]) == (1, {"exp": 1, "tanh": 1}, {"abs": 1})


def test_an_operator_that_no_pattern_misses_is_outlined_as_lost(tmp_path):
    with_baseline(tmp_path)
    edit(tmp_path / "table.py", ', "tanh")', ")")
    assert checked(tmp_path, "-o", "comment.md")[0] == 1
    picture = Image.open(tmp_path / "comment-1.png").convert("RGB")
    counts = {colour: count for count, colour in picture.getcolors(picture.width * picture.height)}
    red, blue = (counts.get(ImageColor.getrgb(colour), 0) for colour in ("#c4320a", "#0b62c4"))
    assert red > 1000 > blue


def test_more_regions_for_the_same_operators_are_a_loss(backend):
    edit(backend / "table.py", "npu.add", "dsp.add")
    status, report = checked(backend)
    [loss] = losses(report)[CONVNET]
    assert (status, loss["kind"]) == (1, "regions")
    assert "from 2 to 3" in loss["reasons"][0] and "on dsp" in loss["reasons"][-1]


def test_a_changed_model_is_not_a_loss_until_an_operator_goes_back(tmp_path):
    with_baseline(tmp_path)
    edit(tmp_path / "chain.py", "relay.tanh(", "relay.sqrt(")
    status, report = checked(tmp_path)
    assert (status, statuses(report)) == (0, {"chain.py": "changed"})
    edit(tmp_path / "table.py", '"exp", ', "")
    assert losses(checked(tmp_path)[1])["chain.py"][0]["operators"] == {"exp": 1}


def test_relax(tmp_path):
    with_baseline(tmp_path, chain=TWO_FUNCTIONS, table=RELAX_TABLE)
    edit(tmp_path / "table.py", "relax.tanh", "relax.sigmoid")
    [loss] = losses(checked(tmp_path)[1])["chain.py"]
    assert (loss["entry"], loss["operators"]) == ("npu.act", {"relax.exp": 2, "relax.tanh": 2})


PARTITION = f"""{TABLE}
y = relay.var("y", shape=())

def rewritten(mod):
    return mod

def partition(mod):
    passes = relay.transform
    own = tvm.transform.module_pass(lambda mod, _: rewritten(mod), 0, "Own")
    usual = [passes.MergeComposite(patterns), passes.AnnotateTarget("npu"), passes.MergeCompilerRegions()]
    return tvm.transform.Sequential([own, *usual, passes.PartitionGraph()])(mod)
"""


@pytest.mark.parametrize(
    ("body", "option", "kind", "title"),
    [
        ("raise ValueError('not today')", "", "failure", "Own now fails"),
        (
            "return tvm.IRModule.from_expr(relay.Function([*mod['main'].params, y], mod['main'].body))",
            "",
            "finding",
            "A new finding after Own",
        ),
        slow(
            "return tvm.IRModule.from_expr(relay.exp(relay.tanh(relay.abs(x))))",
            "verify = true\n",
            "numbers",
            "now changes the results",
        ),
    ],
    ids=["failure", "finding", "numbers"],
)
def test_a_fault_in_a_partitioning_function_is_a_loss(tmp_path, body, option, kind, title):
    with_baseline(tmp_path, option + PARTITIONED, table=PARTITION)
    edit(tmp_path / "table.py", "    return mod\n", f"    {body}\n")
    status, report = checked(tmp_path, "-o", "comment.md")
    [loss] = losses(report)["chain.py"]
    assert (status, loss["kind"]) == (1, kind) and title in loss["title"]
    assert "](comment-1.png)" in (tmp_path / "comment.md").read_text()
    assert cli("check", "--update", cwd=tmp_path).returncode == (kind != "finding")
    status, report = checked(tmp_path)
    assert (status, statuses(report), bool(report["remarks"])) == (0, {"chain.py": "same"}, kind != "finding")


@pytest.mark.parametrize(
    ("old", "new", "kind", "reason"),
    [
        (", passes.PartitionGraph()]", "]", "unpartitioned", "no longer runs PartitionGraph"),
        ('passes.AnnotateTarget("npu"), ', "", "unpartitioned", "no longer runs AnnotateTarget"),
        (", passes.MergeCompilerRegions()", "", "regions", "no longer runs MergeCompilerRegions"),
        (", passes.MergeCompilerRegions()", ", passes.AnnotateTarget('npu')", "regions", "more runs of AnnotateTarget"),
        ("passes.MergeComposite(patterns), ", "", "operators", "no longer runs MergeComposite"),
        (
            "Graph()])(mod)",
            "Graph()])(mod) and mod",
            "operators",
            "partition (step 1) returns the module that it was given",
        ),
    ],
)
def test_a_pipeline_that_offloads_less_is_a_loss_and_is_named(tmp_path, old, new, kind, reason):
    with_baseline(tmp_path, PARTITIONED, table=PARTITION)
    edit(tmp_path / "table.py", old, new)
    status, report = checked(tmp_path)
    found = losses(report)["chain.py"]
    reasons = " ".join(found[0]["reasons"])
    assert (status, {loss["kind"] for loss in found}) == (1, {kind})
    assert reason in reasons and "no longer has an entry" not in reasons


def test_what_counts_is_the_module_that_a_function_returns_after_its_passes(tmp_path):
    model = CHAIN.replace("relay.abs(x)", "relay.nn.batch_norm(x, *[relay.const(np.ones(4, 'float32'))] * 4)[0]")
    table = PARTITION.replace("[own, ", "[passes.InferType(), passes.SimplifyInference(), ")
    with_baseline(tmp_path, PARTITIONED, table=table, chain=model)
    edit(tmp_path / "table.py", "Graph()])(mod)", 'Graph()])(mod).with_attr("owner", tvm.runtime.String("npu"))')
    report = json_of("coverage", "chain.py", "--partition", "table.py:partition", cwd=tmp_path)
    assert checked(tmp_path, "--strict")[0] == 0 and "No entry mentions multiply" in json.dumps(report)


def test_an_operator_that_a_pass_now_rewrites_is_named(tmp_path):
    with_baseline(tmp_path, PARTITIONED, table=PARTITION)
    edit(
        tmp_path / "table.py",
        "    return mod\n",
        "    return tvm.IRModule.from_expr(relay.sqrt(mod['main'].body.args[0]))\n",
    )
    [loss] = losses(checked(tmp_path)[1])["chain.py"]
    assert loss["operators"] == {"sqrt": 1} and "Where the baseline has tanh" in loss["reasons"][0]


def test_other_sizes_are_no_loss_but_a_dropped_function_is(tmp_path):
    listing = "sizes = { n = 4 }\n" + ONE_MODEL
    with_baseline(tmp_path, listing, chain=TWO_FUNCTIONS, table=RELAX_TABLE)
    edit(tmp_path / "passlens.toml", "n = 4", "n = 64")
    printed = cli("check", "--update", cwd=tmp_path).stdout
    assert "counted with n=64, and in the baseline with n=4" in printed and "No model is worse" in printed
    dropping = "tvm.transform.module_pass(lambda mod, _: tvm.IRModule({'main': mod['main']}), 0, 'Drop')"
    write(tmp_path, "chain.py", f"{TWO_FUNCTIONS}\npasses = [{dropping}]")
    assert [loss["title"] for loss in losses(checked(tmp_path)[1])["chain.py"]] == ["The function @decode is gone"]


def test_more_regions_are_a_loss_although_the_pipeline_leaves_more_operators(tmp_path):
    model = CHAIN.replace("relay.abs(x)", "x + relay.exp(relay.sqrt(relay.exp(relay.const(1.0))))")
    listing = 'passes = ["FoldConstant"]\n' + ONE_MODEL
    with_baseline(tmp_path, listing, chain=model, table=TABLE.replace("abs", "add"))
    edit(tmp_path / "passlens.toml", "FoldConstant", "InferType")
    assert [loss["kind"] for loss in losses(checked(tmp_path)[1])["chain.py"]] == ["regions"]


def test_a_larger_input_is_no_loss_and_a_new_file_name_hides_none(tmp_path):
    with_baseline(tmp_path, ONE_MODEL.replace("chain", "c*"), table=TABLE.replace('"abs", ', ""))
    edit(tmp_path / "chain.py", "shape=(4, 4)", "shape=(8, 4)")
    assert checked(tmp_path, "--update")[1]["passed"]
    (tmp_path / "chain.py").rename(tmp_path / "called.py")
    status, report = checked(tmp_path)
    assert (status, statuses(report), report["up_to_date"]) == (0, {"called.py": "changed"}, False)
    edit(tmp_path / "table.py", '"exp", "tanh"', '"exp",')
    assert losses(checked(tmp_path)[1])["called.py"][0]["operators"] == {"tanh": 1}


def test_one_line_that_refuses_for_several_entries_is_one_loss(tmp_path):
    table = TABLE.replace("(wildcard()))", "(wildcard()), lambda call: 1 > 0)")
    with_baseline(tmp_path, table=table)
    edit(tmp_path / "table.py", "1 > 0", "0 > 1")
    printed = cli("check", cwd=tmp_path).stdout
    assert re.findall("✗ (.*)", printed) == ["Operators of npu.abs, npu.exp and npu.tanh went back to the host"]


def test_a_check_function_that_exits_is_a_failure_and_no_hang(tmp_path):
    table = TABLE.replace("(wildcard()))", "(wildcard()), lambda call: True)")
    with_baseline(tmp_path, "timeout = 20\nfix_seconds = 0\n" + ONE_MODEL, table=table)
    edit(tmp_path / "table.py", "True", "__import__('sys').exit('unsupported')")
    [loss] = losses(checked(tmp_path)[1])["chain.py"]
    assert loss["kind"] == "failure" and "unsupported" in loss["reasons"][0]


def test_a_crash_or_a_hang_costs_only_its_own_row(tmp_path):
    listing = 'timeout = 4\nfix_seconds = 0\n[[model]]\nsource = "*.py"\npatterns = "table.py"\n'
    with_baseline(tmp_path, listing, crash=CHAIN, hang=CHAIN, unloadable=CHAIN)
    own_pass = "import ctypes, time\npasses = [tvm.transform.module_pass(lambda mod, _: {}, 0, 'Own')]"
    write(tmp_path, "crash.py", CHAIN + own_pass.format("ctypes.string_at(0)"))
    write(tmp_path, "hang.py", CHAIN + own_pass.format("time.sleep(600)"))
    write(tmp_path, "unloadable.py", CHAIN + "import ctypes\nctypes.string_at(0)")
    before = json.loads((tmp_path / "passlens.baseline.json").read_text())["models"]
    status, report = checked(tmp_path, "--update")
    expected = {"chain.py": "same", "crash.py": "worse", "hang.py": "not_run", "unloadable.py": "not_run"}
    assert (status, statuses(report)) == (1, expected)
    assert "did not finish within 4 s" in losses(report)["hang.py"][0]["reasons"][0]
    assert json.loads((tmp_path / "passlens.baseline.json").read_text())["models"]["hang.py"] == before["hang.py"]


def test_a_request_to_end_leaves_the_baseline_and_no_engine(tmp_path):
    before = (with_baseline(tmp_path) / "passlens.baseline.json").read_text()
    write(tmp_path, "chain.py", f"{CHAIN}\nimport time\nopen('begun', 'w')\ntime.sleep(600)")
    with subprocess.Popen([sys.executable, ROOT / "app.py", "check", "--update"], cwd=tmp_path) as process:
        while not (tmp_path / "begun").exists() and process.poll() is None:
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
    assert (tmp_path / "passlens.baseline.json").read_text() == before
    assert not [own for own in psutil.process_iter(["cwd"]) if own.info["cwd"] == str(tmp_path)]


def test_another_tvm_and_a_model_that_has_gone_are_said(backend):
    edit(backend / "passlens.baseline.json", "TVM 0.", "TVM 9.")
    (backend / MLP).unlink()
    status, report = checked(backend)
    assert (status, statuses(report)[MLP], report["up_to_date"]) == (0, "removed", False)
    assert "is from another TVM: Relay on TVM 9." in report["remarks"][0] and MLP in report["remarks"][1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("patterns =", "pattern =", r"passlens.toml:2: there is no option pattern\..*patterns"),
        ("table.py", "tabel.py", "passlens.toml:2: .*tabel.py"),
        ("*.py", "*.onnx", "passlens.toml:5: no file matches"),
        ('*.py"', '*.py"\npasses = [\n"A",\n]\nopt_level = "3"', "passlens.toml:9: opt_level must be a whole number"),
        ('*.py"', '*.py"\n\n[[model]]\nverify = true', "passlens.toml:7: this model has no source"),
        ('*.py"', '*.py"\ninputs = { x = "1by3" }', "passlens.toml:6: .*1by3"),
        ('*.py"', '*.py"\npasses = ["FoldConstants"]', "passlens.toml:6: Relay has no pass named FoldConstants"),
        ('"table.py"', '"table.py"\nstep = "Partition"', "passlens.toml:3: .*Partition"),
        ('"table.py"', '"table.py:tabel"', "passlens.toml:2: .*defines no `tabel`"),
        ('"table.py"', "table.py", "not valid TOML.*line 2"),
    ],
)
def test_a_mistake_in_the_file_gets_its_line(backend, monkeypatch, old, new, message):
    edit(backend / "passlens.toml", old, new)
    monkeypatch.chdir(backend)
    with pytest.raises(passlens.BadInput, match=message):
        passlens.check()


def test_a_damaged_baseline_is_refused_until_it_is_written_afresh(backend):
    edit(backend / "passlens.baseline.json", '  "models"', '<<<<<<< HEAD\n  "models"')
    result = cli("check", cwd=backend)
    assert result.returncode == 2 and "passlens.baseline.json:3: it is damaged" in result.stderr
    assert cli("check", "--update", cwd=backend).returncode == 0


def test_the_comment_has_each_loss_once_and_a_command_that_runs(backend):
    edit(backend / "table.py", 'is_op("nn.max_pool2d")', 'is_op("nn.avg_pool2d")')
    edit(backend / "passlens.toml", "table.py", str(backend / "table.py"))
    assert cli("check", backend, "-o", "comment.md", cwd=backend.parent).returncode == 1
    text = (backend.parent / "comment.md").read_text()
    shown, _, folded = text.partition("<details>")
    assert text.startswith("### 2 of 3 models are worse than the baseline: 2 operators went back to the host.\n")
    assert (shown.count("####"), shown.count("!["), MLP in shown, MLP in folded) == (1, 1, False, True)
    assert str(backend.parent) not in text
    assert (backend.parent / "comment-1.png").read_bytes().startswith(b"\x89PNG")
    [(folder, arguments)] = re.findall(r"^cd (\S+) && passlens view (.*)", text, re.MULTILINE)
    report = json_of("explain", *shlex.split(arguments), cwd=backend.parent / folder)
    assert "nn.max_pool2d" in json.dumps(report["operators"])


def test_the_tutorials_workflow_posts_a_comment_whose_pictures_are_pushed(backend, tmp_path):
    """Runs the workflow's own commands. A folder stands in for the server, and a script for `gh`."""
    [text] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    steps = {step.get("name"): step.get("run") for step in yaml.safe_load(text)["jobs"]["check"]["steps"]}
    write(tmp_path, "passlens", f'#!/bin/sh\nexec "{sys.executable}" "{ROOT / "app.py"}" "$@"').chmod(0o755)
    write(tmp_path, "gh", f'#!/bin/sh\ncp "$5" "{tmp_path}/posted-on-$3"').chmod(0o755)
    github = {"PR": "7", "REPORT": "passlens-1", "GITHUB_SERVER_URL": "https://host", "GITHUB_REPOSITORY": "a/b"}
    environment = {**os.environ, **github, "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def run(script):
        return subprocess.run(["bash", "-e", "-c", script], cwd=backend, env=environment).returncode

    edit(backend / "table.py", "MAX_KERNEL = 5", "MAX_KERNEL = 3")
    commit = "git add .; git -c user.name=a -c user.email=a@b commit -qm Edit"
    assert run(f"git init -q --bare ../origin; git init -q; git remote add origin ../origin; {commit}") == 0
    assert (run(steps["Check the models"]), run(steps["Post the comment"])) == (1, 0)
    [(branch, path)] = re.findall(r"\]\(https://host/a/b/raw/([^/]+)/(.+)\)", (tmp_path / "posted-on-7").read_text())
    assert subprocess.check_output(["git", "-C", tmp_path / "origin", "show", f"{branch}:{path}"])[1:4] == b"PNG"
