"""Applies each verified fix of a report as it is printed, with TVM alone, and compares the counts.

Usage: apply_fixes.py SOURCE.py REPORT.json. The source defines `mod` and `patterns`; the report is `explain --json`.
"""

import importlib
import json
import runpy
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import tvm

source, report = runpy.run_path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
is_relay, ir = report["dialect"] == "relay", importlib.import_module(f"tvm.{report['dialect']}")


def with_pattern(row, python):
    names = {}
    exec(python, names)
    if is_relay:
        return row[0], names["pattern"], *row[2:]
    row = ir.transform.FusionPattern(*row) if isinstance(row, tuple) else row
    return ir.transform.FusionPattern(row.name, names["pattern"], names.get("annotations"), row.check, row.attrs_getter)


def bound(mod, names):
    types = {var.name_hint if is_relay else var.name: var for var in mod["main"].params}
    types = {name: types[name].type_annotation if is_relay else types[name].ty for name in names}
    arrays = {name: np.random.rand(*map(int, ty.shape)).astype(str(ty.dtype)) for name, ty in types.items()}
    if is_relay:
        return tvm.IRModule({"main": ir.build_module.bind_params_by_name(mod["main"], arrays)})
    return ir.transform.BindParams("main", arrays)(mod)


def composites(mod):
    names = Counter()

    def visit(expr):
        callee = getattr(expr, "op", None)
        function = mod[callee] if isinstance(callee, tvm.ir.GlobalVar) else callee
        if isinstance(function, ir.Function) and "Composite" in function.attrs:
            names[str(function.attrs["Composite"])] += 1

    ir.analysis.post_order_visit(mod["main"], visit)
    return names


def applied(position, fix):
    mod, table = source["mod"], list(source["patterns"])
    if fix["python"]:
        table[position] = with_pattern(table[position], fix["python"])
    if fix["position"] is not None:
        table.insert(fix["position"], table.pop(position))
    passes = [eval(text if "(" in text else text + "()", vars(ir.transform)) for text in fix["passes"]]
    passes.append((ir.transform.MergeComposite if is_relay else ir.transform.FuseOpsByPattern)(table))
    with tvm.transform.PassContext(opt_level=3):
        return composites(tvm.transform.Sequential(passes)(bound(mod, fix["parameters"]) if fix["parameters"] else mod))


results = []
for entry in report["patterns"]:
    for fix in (miss["fix"] for miss in entry["misses"] if miss["fix"] and miss["fix"]["verified"]):
        stated = Counter()
        for listed, count in zip(report["patterns"], fix["matches"]):
            stated[listed["name"]] += count
        results.append({"kind": fix["kind"], "holds": applied(entry["position"], fix) == +stated, "text": fix["text"]})
print(json.dumps(results))
