"""Records Relax's matchers that are not passes: rewrite_call, PatternMatchingRewriter and PatternContext."""

from __future__ import annotations

import functools
import operator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Callable

from tvm import relax
from tvm.relax import dpl

from ... import compat
from ...dialect import PatternListener
from ...error_text import TVM_ERRORS
from ...hooks import wrap
from ...table import Entry, Link, OnMatch, Rewriting, Table


class _CountedCallback:
    def __init__(self, callback: Any, is_rewrite: Callable[[Any, Any], bool]) -> None:
        self.callback = callback
        self.is_rewrite = is_rewrite
        self.rewritten = 0

    def __call__(self, first: Any, second: Any) -> Any:
        result = self.callback(first, second)
        self.rewritten += self.is_rewrite(first, result)
        return result


def _is_new(expr: Any, result: Any) -> bool:
    return result is not None and not expr.same_as(result)


def _replaces(_: Any, replacements: Any) -> bool:
    return len(replacements) > 0


def _name_of(callback: Any, otherwise: str) -> str:
    name = getattr(callback, "__name__", "")
    return name if name.isidentifier() else otherwise


def _call_entry(name: str, pattern: Any, callback: Any) -> Entry:
    def dry_run(function: Any, on_match: OnMatch) -> None:
        def report_only(expr: Any, matches: Any) -> Any:
            on_match(expr, lambda: callback(expr, matches), functools.partial(_is_new, expr))
            return expr

        dpl.rewrite_call(pattern, report_only, function)

    return Entry(name, pattern, dry_run=dry_run)


def _tuple_entry(name: str, rewriter: Any) -> Entry:
    def dry_run(function: Any, on_match: OnMatch) -> None:
        def report_only(expr: Any, matches: Any) -> Any:
            root = matches[rewriter.patterns[-1]]
            on_match(root, lambda: rewriter.func(expr, matches), functools.partial(_is_new, expr))
            return expr

        dpl.rewrite.TupleRewriter(rewriter.patterns, report_only)(function)

    return Entry(name, dpl.is_tuple(list(rewriter.patterns)), dry_run=dry_run, links=[])


@dataclass
class _Context:
    """Python cannot read a PatternContext's constraints back, so they are noted as they are made."""

    context: Any
    links: list[Link] = field(default_factory=list)
    compares_shapes: bool = False

    def entry(self, name: str, callback: Any) -> Entry:
        def dry_run(function: Any, on_match: OnMatch) -> None:
            def report_only(matches: Any, bindings: Any) -> dict[Any, Any]:
                root = [bindings[var] for var in matches.values() if var in bindings][-1]
                on_match(root, lambda: callback(matches, bindings), functools.partial(_replaces, None))
                return {}

            dpl.rewrite_bindings(self.context, report_only, function)

        ends = {compat.handle(end): end for link in self.links for end in (link.producer, link.consumer)}
        return Entry(
            name,
            dpl.is_tuple(list(ends.values())),
            dry_run=dry_run,
            links=self.links,
            compares_shapes=self.compares_shapes,
        )


def _leaves(rewriter: Any) -> list[Any]:
    return [*_leaves(rewriter.lhs), *_leaves(rewriter.rhs)] if hasattr(rewriter, "lhs") else [rewriter]


def _counts_by_repeating(rewriter: Any, mod: Any) -> list[int]:
    """A rewriter's callbacks cannot be wrapped, so a counting copy runs. Empty if the copy's result differs."""
    leaves = _leaves(rewriter)
    counted = [_CountedCallback(leaf.func, _is_new) for leaf in leaves]
    copies = (
        dpl.rewrite.TupleRewriter(leaf.patterns, counter)
        if hasattr(leaf, "patterns")
        else dpl.rewrite.ExprPatternRewriter(leaf.pattern, counter)
        for leaf, counter in zip(leaves, counted)
    )
    with suppress(*TVM_ERRORS):
        results = [version(compat.copy_module(mod)) for version in (functools.reduce(operator.or_, copies), rewriter)]
        functions = [compat.functions_of(result) for result in results]
        if all(compat.structural_equal(function, functions[1][name], True) for name, function in functions[0].items()):
            return [counter.rewritten for counter in counted]
    return []


def table_of(rewriter: Any) -> Table:
    leaves = _leaves(rewriter)
    names = [f"rewriter {number}" for number in range(len(leaves))] if len(leaves) > 1 else ["rewriter"]
    entries = [
        _tuple_entry(name, leaf) if hasattr(leaf, "patterns") else _call_entry(name, leaf.pattern, leaf.func)
        for name, leaf in zip(names, leaves)
    ]
    return Table(entries, rewriting=Rewriting(functools.partial(_counts_by_repeating, rewriter)))


def _function_of_block(block: Any) -> Any:
    outputs = [binding.var for binding in block.bindings if not isinstance(binding.var, relax.DataflowVar)]
    body = relax.SeqExpr([block], relax.Tuple(outputs))
    return relax.BlockBuilder().normalize(relax.Function(relax.analysis.free_vars(body), body, body.body.ty))


class _Hooks:
    def __init__(self, listener: PatternListener) -> None:
        self.listener = listener
        self._contexts: dict[int, _Context] = {}
        self._entered: list[_Context] = []

    def create_context(self, original: Any, context: Any, incremental: bool = False) -> None:
        original(context, incremental)
        outer = self._entered[-1] if incremental and self._entered else _Context(None)
        self._contexts[compat.handle(context)] = _Context(context, list(outer.links), outer.compares_shapes)

    def enter_context(self, original: Any, context: Any) -> None:
        original(context)
        self._entered.append(self._contexts.setdefault(compat.handle(context), _Context(context)))

    def exit_context(self, original: Any, context: Any) -> None:
        original(context)
        self._entered.pop()

    def link(self, is_only: bool, original: Any, left: Any, right: Any, index: int) -> Any:
        for context in self._entered[-1:]:
            context.links.append(Link(left.patterns[-1], right.patterns[0], is_only, index))
        return original(left, right, index)

    def sequence(self, original: Any, sequence: Any, patterns: list[Any], only_use: bool = False) -> None:
        original(sequence, patterns, only_use)
        for context in self._entered[-1:]:
            context.links += [Link(*pair, only_use, -1) for pair in zip(patterns, patterns[1:])]

    def same_shape(self, original: Any, *args: Any) -> None:
        original(*args)
        for context in self._entered[-1:]:
            context.compares_shapes = True

    def _record(
        self, name: str, subject: Any, work: Callable[[], Any], entries: list[Entry], counts: Callable[[Any], list[int]]
    ) -> Any:
        return self.listener.record_rewrite(name, subject, work, Table(entries, rewriting=Rewriting(counts)))

    def rewrite_call(self, original: Any, pattern: Any, callback: Any, function: Any) -> Any:
        counted = _CountedCallback(callback, _is_new)
        entry = _call_entry(_name_of(callback, "pattern"), pattern, callback)
        work = functools.partial(original, pattern, counted, function)
        return self._record("rewrite_call", function, work, [entry], lambda _: [counted.rewritten])

    def rewrite_bindings(self, original: Any, context: Any, callback: Any, function: Any) -> Any:
        counted, known = _CountedCallback(callback, _replaces), self._contexts.get(compat.handle(context))
        work = functools.partial(original, context, counted, function)
        if not known or not known.links:
            return self.listener.record_rewrite("rewrite_bindings", function, work)
        entry = known.entry(_name_of(callback, "context"), callback)
        return self._record("rewrite_bindings", function, work, [entry], lambda _: [counted.rewritten])

    def match_dfb(self, original: Any, context: Any, block: Any) -> Any:
        matches, known = original(context, block), self._contexts.get(compat.handle(context))
        if known and known.links:
            function, entry = _function_of_block(block), known.entry("context", lambda found, _: found)
            self._record("match_dfb", function, lambda: function, [entry], lambda _: [int(bool(matches))])
        return matches

    def apply(self, original: Any, rewriter: Any, subject: Any) -> Any:
        work = functools.partial(original, rewriter, subject)
        return self.listener.record_rewrite("PatternMatchingRewriter", subject, work, table_of(rewriter))


def install(listener: PatternListener) -> None:
    hooks = _Hooks(listener)

    def when_recording(hook: Callable[..., Any], original: Any, *args: Any) -> Any:
        return hook(original, *args) if listener.records_rewrites() else original(*args)

    recorded: dict[str, Callable[..., Any]] = {
        "rewrite_call": hooks.rewrite_call,
        "rewrite_bindings": hooks.rewrite_bindings,
        "match_dfb": hooks.match_dfb,
        "PatternMatchingRewriterApply": hooks.apply,
    }
    for name in recorded.keys() & set(dir(dpl._ffi)):
        wrap(dpl._ffi, name, functools.partial(when_recording, recorded[name]))
    wrap(dpl.PatternContext, "__init__", hooks.create_context)
    wrap(dpl._ffi, "enter_context", hooks.enter_context)
    wrap(dpl._ffi, "exit_context", hooks.exit_context)
    wrap(dpl._ffi, "used_by", functools.partial(hooks.link, False))
    wrap(dpl._ffi, "only_used_by", functools.partial(hooks.link, True))
    wrap(dpl.PatternSeq, "__init__", hooks.sequence)
    wrap(dpl.SameShapeConstraint, "__init__", hooks.same_shape)
