"""No command writes over what it read, or over a file that is not its own."""

import shutil
import stat

import pytest
from support import CASES, RELAX, TRACES, cli, write

TRACE = TRACES / "version-2.passlens"
FAILING = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: T4):
        return R.abs(x)

@tvm.transform.module_pass(opt_level=0, name="Lower")
def lower(mod, context):
    import helper
    raise ValueError(open("notes.md").read())

passes = [lower]
"""


def is_refused_and_kept(path, *arguments):
    before = {file: file.read_bytes() for file in path.parent.iterdir() if file.is_file()}
    result = cli(*arguments, cwd=path.parent)
    assert {file: file.read_bytes() for file in path.parent.iterdir() if file.is_file()} == before
    return result.returncode == 2 and path.name in result.stderr


def test_an_export_does_not_replace_its_source_even_through_a_link(tmp_path):
    notes = tmp_path / "notes.md"
    shutil.copy(CASES / "safety" / "notes.md", notes)
    assert is_refused_and_kept(notes, "export", notes, "-o", "notes.md")
    assert is_refused_and_kept(notes, "verify", notes, "-o", "notes.md")
    (tmp_path / "link.md").symlink_to(notes)
    assert is_refused_and_kept(tmp_path / "link.md", "export", notes, "-o", "link.md")


def test_nothing_replaces_what_the_source_imports_or_opens(tmp_path):
    helper, notes = write(tmp_path, "helper.py", "DEPTH = 3"), write(tmp_path, "notes.md", "unsupported")
    source = write(tmp_path, "model.py", FAILING)
    assert is_refused_and_kept(helper, "reduce", source, "-o", "helper.py")
    assert is_refused_and_kept(helper, "reduce", source, "-o", "helper.py")  # now from its bytecode
    assert is_refused_and_kept(notes, "export", source, "-o", "notes.md")
    script = write(tmp_path, "script.py", f"{FAILING}\nlower(mod)")
    assert is_refused_and_kept(notes, "run", "-o", "notes.md", script)


def test_a_comment_replaces_only_pictures_that_passlens_wrote(tmp_path):
    picture, command = tmp_path / "comment-1.png", ["export", TRACE, "-o", "comment.md"]
    assert [cli(*command, cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    ours = picture.read_bytes()
    for theirs in (b"a screenshot", ours[:-40] + b"drawn on" + ours[-32:]):
        picture.write_bytes(theirs)
        assert is_refused_and_kept(picture, *command)
    assert cli("export", TRACE, "-o", picture).returncode == 0  # it was named


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    output = write(tmp_path, "a.svg", "old")
    output.chmod(mode)
    cli("export", TRACE, "-o", output)
    assert stat.S_IMODE(output.stat().st_mode) == mode and "<svg" in output.read_text()
