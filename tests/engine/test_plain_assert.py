"""A test that fails on `structural_equal` gets a diff, and no other use of that function leaves a step."""

import pytest
from support import RELAX, RELAY, cli, slow, write

from passlens.passes.trace import trace_file

HEADS = {
    "relay": f"""{RELAY}
from tvm.ir import structural_equal as equal
ir = tvm.ir
def build(axis):
    return relay.Function([x], relay.nn.softmax(x, axis=axis))
""",
    "relax": f"""{RELAX}
import tvm_ffi as ir
from tvm_ffi import structural_equal as equal
def build(axis):
    @R.function
    def main(x: T4):
        return R.nn.softmax(x, axis=axis)
    return tvm.IRModule({{"main": main}})
""",
}
TESTS = """
import unittest
a, b = build(0), build(1)

def same(left, right):
    return ir.structural_equal(left, right)

def settled(mod):
    if not ir.structural_equal(mod, b):
        mod = b
    return 1

def test_shown_plain():
    assert ir.structural_equal(
        a, b
    ), "they differ"

def test_shown_through_a_variable():
    first = equal(a, b)
    second = equal(a, a)
    assert second and first

def test_shown_through_a_helper():
    assert same(a, b)

def test_shown_in_all():
    assert all(equal(a, other) for other in (a, b))

def test_shown_raised():
    if not equal(a, b):
        raise RuntimeError("they differ")

class Older(unittest.TestCase):
    def test_shown_unittest(self):
        self.assertTrue(equal(a, b))

def test_passes():
    assert not equal(a, b)

def test_fails_later():
    assert not equal(a, b)
    assert 1 == 2

def test_fails_beside_it():
    assert not equal(a, b) and 1 == 2

def test_fails_on_an_equal_pair():
    for other in (b, a):
        assert not equal(a, other)

def test_compares_in_passing():
    assert settled(a) == 2
"""


@pytest.mark.parametrize("dialect", ["relay", slow("relax")])
def test_only_the_comparisons_that_fail_a_test_are_steps(tmp_path, dialect):
    write(tmp_path, "test_x.py", HEADS[dialect] + TESTS)
    result = cli("run", "-o", "t.passlens", "-m", "pytest", "-q", "test_x.py", cwd=tmp_path)
    assert "10 failed, 1 passed" in result.stdout, result.stdout + result.stderr
    steps = trace_file.load(tmp_path / "t.passlens").steps[1:]
    shown = ["plain", "through_a_variable", "through_a_helper", "in_all", "raised", "unittest"]
    assert [step.error.rpartition("::test_")[2] for step in steps] == [f"shown_{name}." for name in shown]
    assert all(step.comparison and step.equal is False for step in steps)


@pytest.mark.slow
def test_a_script_that_ends_in_a_plain_assert(tmp_path):
    write(tmp_path, "script.py", HEADS["relay"] + "assert equal(build(0), build(1))")
    assert cli("run", "-o", "t.passlens", "script.py", cwd=tmp_path).returncode == 1
    assert "axis 0 → 1" in cli("diff", "t.passlens", cwd=tmp_path).stdout
