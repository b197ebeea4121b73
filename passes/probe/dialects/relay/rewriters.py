"""Records `rewrite` and `pattern.partition`, which change an expression without being passes."""

from __future__ import annotations

from typing import Any

from tvm.relay import dataflow_pattern

from ... import compat
from ...dialect import PatternListener
from ...hooks import wrap
from ...table import Entry, OnMatch, PassOptions, Rewriting, Table


class _Callback:
    """Stands between TVM and the user's callback, and counts the matches that it rewrites."""

    def __init__(self, pattern: Any, callback: Any) -> None:
        self.pattern = pattern
        self.callback = callback
        self.rewritten = 0

    def __call__(self, pre: Any, post: Any, node_map: Any) -> Any:
        result = self.callback(pre, post, node_map)
        self.rewritten += _is_new(result, pre, post)
        return result

    def entry(self) -> Entry:
        owner = getattr(self.callback, "__self__", None)
        return Entry("callback" if owner is None else compat.class_name(owner), self.pattern, dry_run=self._dry_run)

    def _dry_run(self, function: Any, on_match: OnMatch) -> None:
        def report_only(pre: Any, post: Any, node_map: Any) -> Any:
            on_match(pre, lambda: self.callback(pre, post, node_map), lambda result: _is_new(result, pre, post))
            return post

        dry = dataflow_pattern.DFPatternCallback()
        dry.pattern, dry.callback = self.pattern, report_only
        dataflow_pattern.rewrite(dry, function)


def _is_new(result: Any, *exprs: Any) -> bool:
    return not any(expr.same_as(result) for expr in exprs)


def users_check(check: Any) -> Any:
    """None for the function that TVM supplies where the user gives none."""
    return (
        None
        if getattr(check, "__module__", "") in ("tvm.relay.transform.transform", dataflow_pattern.__name__)
        else check
    )


def install(listener: PatternListener) -> None:
    callbacks: dict[int, _Callback] = {}  # by the handle of TVM's object, which `rewrite` makes anew for each call

    def create(original: Any, self: Any, pattern: Any, callback: Any, *options: Any) -> None:
        counting = _Callback(pattern, callback)
        original(self, pattern, counting if listener.records_rewrites() else callback, *options)
        callbacks[compat.handle(self)] = counting

    def rewrite(original: Any, objects: list[Any], expr: Any, mod: Any) -> Any:
        own = [callbacks.pop(compat.handle(callback), None) for callback in objects]
        if not listener.records_rewrites():
            return original(objects, expr, mod)
        known = list(filter(None, own))
        rewriting = Rewriting(lambda _: [callback.rewritten for callback in known])
        entries = [callback.entry() for callback in known]
        table = Table(entries, PassOptions(is_partition_call=True), rewriting=rewriting)
        return listener.record_rewrite("rewrite", expr, lambda: original(objects, expr, mod), table if known else None)

    def partition(original: Any, pattern: Any, expr: Any, attrs: Any, check: Any) -> Any:
        if not listener.records_rewrites():
            return original(pattern, expr, attrs, check)
        entry = Entry(str((attrs or {}).get("Composite", "pattern")), pattern, users_check(check))
        table = Table([entry], PassOptions(is_partition_call=True))
        watched = listener.observed_entries(table)[0].check or check
        return listener.record_rewrite("partition", expr, lambda: original(pattern, expr, attrs, watched), table)

    wrap(dataflow_pattern._DFPatternCallback, "__init__", create)
    wrap(dataflow_pattern.ffi, "rewrite", rewrite)
    wrap(dataflow_pattern.ffi, "partition", partition)
