"""On real models, under TVM's usual pipelines, every boundary has a reason."""

import pytest
from support import SCRIPTS, cli, json_of, minilm

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("model", ["resnet", "inception", "minilm"])
@pytest.mark.parametrize("pipeline", ["build", "dnnl", "relax"])
def test_nothing_is_unexplained_on_real_models(tmp_path, model, pipeline):
    dialect, trace = "relax" if pipeline == "relax" else "relay", tmp_path / "t.passlens"
    script = [SCRIPTS / "real_pipelines.py", pipeline, minilm()[0] if model == "minilm" else model]
    result = cli("run", "--dialect", dialect, "--fix-seconds", "0", "-o", trace, *script)
    assert result.returncode == 0, result.stderr
    report = json_of("explain", trace, "--boundaries")
    assert report["boundaries"] and report["disagreements"] == 0
    folded = json_of("explain", trace, "--boundaries", "--step", "FoldConstant")["boundaries"]
    assert "unexplained" not in [boundary["cause"] for boundary in report["boundaries"] + folded]
