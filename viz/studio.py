"""Turns a request for a view of a trace into panes and words. The page, the pictures and the offline file share it."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from passes.diff.change import Change, plural
from passes.diff.modules import GraphDiff, ModuleDiff, diff_graphs, diff_snapshots, diff_step
from passes.errors import BadInput, near_name
from passes.explanations import Explanation, explained_step
from passes.flatten import entry_names, flatten
from passes.graph import Graph
from passes.trace import Match, Miss, Step, Trace
from viz import captions, folding
from viz.pattern_picture import draw_pattern
from viz.picture import Picture, draw, mark
from viz.scene import Scene, build_scene, level

SHORT_ENOUGH = 14  # a diff of so few nodes is never folded


class View(msgspec.Struct, frozen=True):
    kind: Literal["graph", "diff", "explain"] = "graph"
    step: str | None = None
    against: str | None = None  # for a diff: another step, in place of the one before
    function: str | None = None
    weights: bool = False
    repeats: bool = False  # fold repeated blocks
    whole: bool = False  # for a diff: leave unchanged runs unfolded
    collapsed: tuple[str, ...] = ()  # ids of groups, or a kind of group
    opened: tuple[str, ...] = ()  # ids of folds
    entry: int | None = None
    miss: int | None = None
    match: int | None = None
    around: str | None = None  # show only this node and its neighbours
    budget: int | None = None  # about how many nodes a pane may hold


@dataclass
class Pane:
    title: str
    scene: Scene
    graph: Graph | None = None


@dataclass
class Staged:
    path: str
    step: Step
    function: str
    heading: str
    caption: list[str]
    panes: list[Pane]
    pairs: dict[str, str] = field(default_factory=dict)  # from the left pane's ids to the right's
    left_out: list[str] = field(default_factory=list)
    diff: ModuleDiff | None = None
    chosen: tuple[int, int | None, int | None] | None = None  # entry, miss and match


class Studio:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.steps = dict(trace.walk())
        self.graph = functools.lru_cache(16)(lambda snapshot, name: flatten(trace, snapshot, name, mark_empty=True))
        self.diff = functools.lru_cache(64)(self._diff)
        self.explanation = functools.cache(lambda path: Explanation(trace, path, self.steps[path]))

    def _diff(self, path: str, against: str | None = None) -> ModuleDiff:
        if against is None:
            return diff_step(self.trace, self.steps[path])
        return diff_snapshots(self.trace, self.trace.find(against)[1].shown, self.steps[path].shown)

    def what_happened(self, path: str) -> str:
        step = self.steps[path]
        return captions.what_happened(
            self.trace, step, self.diff(path), self.explanation(path) if step.explanation else None
        )

    def default_step(self, kind: str) -> str:
        """A failed comparison is what its script was run for. A diff starts at the last step that changed anything."""
        compared = [path for path, step in self.steps.items() if step.comparison]
        changed = [str(number) for number, step in enumerate(self.trace.steps) if step.status == "changed"]
        return compared[0] if compared else changed[-1] if kind == "diff" and changed else self.trace.find(None)[0]

    def stage(self, view: View) -> Staged:
        if view.kind == "explain":
            staged = self._stage_explanation(view)
        else:
            path, step = self.trace.find(view.step or self.default_step(view.kind))
            staged = (self._stage_diff if view.kind == "diff" else self._stage_graph)(view, path, step)
        if self.trace.has_placeholders(staged.step.shown):
            staged.left_out.append(captions.PLACEHOLDER_NOTE)
        return staged

    def function_in(self, snapshots: list[str], wanted: str | None, likeliest: list[str]) -> str:
        names = [name for snapshot in snapshots for name in self.trace.snapshots[snapshot].functions]
        if wanted is not None and wanted not in names:
            raise BadInput(f"there is no function {wanted} at this step.{near_name(wanted, names)}")
        return (
            wanted
            or next((each for each in likeliest if each in names), None)
            or entry_names(self.trace, snapshots[0])[0]
        )

    def _heading(self, path: str, step: Step) -> str:
        return step.name if step.comparison or path == "0" else f"Step {path}: {step.name}"

    def _tidied(self, picture: Picture, view: View, graph: Graph) -> Picture:
        kinds = {f"group:{group.id}" for group in graph.groups if group.kind in view.collapsed}
        return folding.collapse(picture, kinds ^ set(view.collapsed))

    def _stage_graph(self, view: View, path: str, step: Step) -> Staged:
        findings = step.all_findings()
        name = self.function_in(
            [step.shown],
            view.function,
            [each.function for each in findings if each.function in entry_names(self.trace, step.shown)],
        )
        graph = self.graph(step.shown, name)
        picture, left_out = draw(graph, view.weights), []
        faulty = {(each.function, node) for each in step.findings for node in each.nodes}
        mark(picture, {node.id: "failed" for node in graph.nodes if node.origin in faulty} if faulty else {})
        picture = self._tidied(picture, view, graph)
        total = sum(item.operators for item in picture.items)
        if view.around in picture.index_of():
            picture = folding.excerpt(picture, folding.with_neighbours(picture, {picture.index_of()[view.around]}, 2))
        elif view.repeats or len(picture.items) > (view.budget or len(picture.items)):
            picture = folding.fold_repeats(picture, view.opened)
        if view.budget and len(picture.items) > view.budget + folding.MIN_RUN:
            count = len(picture.items)
            picture = folding.fold_all_but(
                picture, {*range(view.budget * 3 // 4), *range(count - view.budget // 4, count)}, (), "left out"
            )
        shown = sum(item.operators for item in picture.items if item.style != "folded")
        left_out += [f"{total - shown:,} of {plural(total, 'operator')} are folded or left out."] * (shown < total)
        others = [each for each in entry_names(self.trace, step.shown) if each != name]
        left_out += [f"Not drawn: {plural(len(others), 'other function')}."] * bool(others)
        caption = [self.what_happened(path), *(f"{each.code}: {each.message}" for each in findings[:3])]
        if path != "0":
            caption.insert(1, f"Now: {captions.module_line(self.trace, step.shown)}")
        return Staged(
            path,
            step,
            name,
            self._heading(path, step),
            caption,
            [Pane(f"@{name}", build_scene(picture), graph)],
            left_out=left_out,
        )

    def _stage_diff(self, view: View, path: str, step: Step) -> Staged:
        trace, diff = self.trace, self.diff(path, view.against) if view.against else self.diff(path)
        other = trace.find(view.against) if view.against else None
        snapshots = other[1].shown if other else step.before or step.after, step.shown
        name = self.function_in(
            [snapshots[1], snapshots[0]], view.function, [each.view for each in diff.changes if each.view]
        )
        old_name = next((old for old, new in diff.functions.renamed.items() if new == name), name)
        present = [each in trace.snapshots[snapshot].functions for each, snapshot in zip((old_name, name), snapshots)]
        if step.comparison and not other:
            titles = [trace.steps[0].name, step.name] if step.status != "failed" else ["left side", "right side"]
        else:
            titles = [
                f"after {other[1].name} (step {other[0]})".replace("after input", "input")
                if other
                else f"before {step.name}",
                f"after {step.name}",
            ]
        heading = (
            f"{titles[0]} against {titles[1]}"
            if other or (step.comparison and not step.error)
            else self._heading(path, step)
        )
        real = [each for each in diff.changes if not each.consequence]
        summary = plural(sum(each.count for each in real), "change") if other else self.what_happened(path)
        staged = Staged(path, step, name, heading, [summary], [], diff=diff)
        staged.caption += [line for each in real[:5] if (line := captions.change_line(each)) != summary] + [
            f"and {len(real) - 5} more"
        ] * (len(real) > 5)
        if not all(present):
            graph = self.graph(snapshots[present[1]], name)
            picture = draw(graph, view.weights)
            mark(picture, dict.fromkeys((item.id for item in picture.items), "added" if present[1] else "removed"))
            staged.panes = [
                Pane(f"{title}: @{name}", build_scene(picture), graph)
                if here
                else Pane(f"{title}: no @{name}", Scene())
                for title, here in zip(titles, present)
            ]
            return staged
        graphs = diff.graphs.get(name) or diff_graphs(trace, *snapshots, old_name, name, diff.functions.renamed)
        self._stage_pair(staged, view, graphs, [] if diff.equal else graphs.changes, titles)
        elsewhere = {each.view for each in real} - {name, None}
        staged.left_out += [f"Not drawn: changes in {plural(len(elsewhere), 'other function')}."] * bool(elsewhere)
        return staged

    def _stage_pair(
        self, staged: Staged, view: View, diff: GraphDiff, changes: list[Change], titles: list[str]
    ) -> None:
        graphs = diff.pairing.left, diff.pairing.right
        staged.pairs = {
            graphs[0].nodes[left].id: graphs[1].nodes[right].id for left, right in diff.pairing.forward.items()
        }
        across = staged.pairs, {right: left for left, right in staged.pairs.items()}
        styles = [_change_styles(changes, graph, side, across[side]) for side, graph in enumerate(graphs)]
        pictures = [draw(graph, view.weights) for graph in graphs]
        for picture, marks in zip(pictures, styles):
            mark(picture, marks)
        pictures = [self._tidied(picture, view, graph) for picture, graph in zip(pictures, graphs)]
        wanted = [[key for key, style in marks.items() if style != "consequence"] for marks in styles]
        everything = wanted
        if view.budget and not view.whole:
            sample = _sample(changes, view.budget)
            wanted = [
                [graph.nodes[i].id for each in sample for i in (each.left, each.right)[side]]
                for side, graph in enumerate(graphs)
            ]
        if view.around:
            wanted = [[across[1].get(view.around, view.around)], [view.around]]
        if (
            view.budget
            or view.around
            or (any(wanted) and not view.whole and max(len(each.items) for each in pictures) > SHORT_ENOUGH)
        ):
            keep = _kept(pictures, wanted, across, view)
            hidden = sum(
                index.get(key) not in kept
                for index, keys, kept in zip((each.index_of() for each in pictures), everything, keep)
                for key in keys
            )
            words = "left out" if hidden or view.around or view.whole else "unchanged"
            pictures = [
                folding.fold_all_but(picture, kept, view.opened, words) for picture, kept in zip(pictures, keep)
            ]
            folded = sum(item.operators for item in pictures[1].items if item.style == "folded")
            staged.left_out += [
                f"Folded: {plural(folded, 'operator')}, {'with further changes among them' if hidden else 'unchanged but for their types' if words == 'unchanged' else 'away from the selection'}."
            ] * bool(folded)
        scenes = [build_scene(picture) for picture in pictures]
        level(
            scenes[0],
            scenes[1],
            {
                scenes[0].shown_as.get(a, a): scenes[1].shown_as.get(b, b)
                for a, b in staged.pairs.items()
                if (a in scenes[0].shown_as) == (b in scenes[1].shown_as)
                and (a not in scenes[0].shown_as or scenes[0].shown_as[a].startswith(("fold", "group")))
            },
        )
        staged.panes = [
            Pane(f"{title}: @{graph.function}", scene, graph) for title, scene, graph in zip(titles, scenes, graphs)
        ]

    def _stage_explanation(self, view: View) -> Staged:
        path, step = explained_step(self.trace, view.step)
        if not step.explanation:
            raise BadInput(f"{step.name} has no explanation in this trace. {step.error}".strip())
        position, rank, number = self._choice(view, path, step)
        entry, result = step.table[position], step.explanation[position]
        site: Miss | Match | None = (
            result.misses[rank] if rank is not None else result.sites[number] if number is not None else None
        )
        failed = site.failed if isinstance(site, Miss) else []
        held = site.held if site else []
        pattern = draw_pattern(entry, {part for part, _ in held}, {part for part, _ in failed})
        heading = f"{entry.name}: {plural(result.matches, 'match')}"
        staged = Staged(path, step, site.function if site else "", heading, [], [], chosen=(position, rank, number))
        staged.panes = [Pane(f"pattern (entry {position})", build_scene(pattern))]
        if site is None:
            staged.caption = ["Nothing in the module that this entry saw resembles it."]
            return staged
        graph = self.graph(result.snapshot, site.function)
        ids = {
            key: graph.nodes[graph.position[key]].id
            for key in (*(key for _, key in held + failed), *(site.sites[0] if isinstance(site, Miss) else site.nodes))
            if key in graph.position
        }
        picture = draw(graph, shows_weights=True)
        styles = {ids[key]: "held" for _, key in held if key in ids}
        if isinstance(site, Miss):
            blamed = [key for _, key in failed] + [key for key in site.sites[0] if ids.get(key) not in styles]
            styles.update({ids[key]: "failed" for key in blamed if key in ids})
            staged.heading = (
                f"{entry.name} misses: {site.cause}"
                + f" ({plural(result.matches, 'match')} elsewhere)" * bool(result.matches)
            )
            staged.caption = [captions.miss_line(site), *(f"Also: {each}" for each in site.also[:3])] + (
                [f"Fix: {site.fix.text}"] if site.fix else []
            )
        else:
            staged.caption = [f"Match {(number or 0) + 1} of {result.matches}."] + [
                f"The constant {self.trace.type_text(graph.nodes[graph.position[each.node]].raw.type)} {'is embedded' if each.embedded else 'becomes an argument'}: {each.why}."
                for each in site.constants
                if each.node in graph.position
            ]
            for item, each in (
                (picture.items[picture.index_of()[ids[each.node]]], each) for each in site.constants if each.node in ids
            ):
                item.chips.append(("embedded" if each.embedded else "argument", "chip.note"))
        mark(picture, styles)
        index = picture.index_of()
        inner = {
            index[ids[key]]
            for key in (site.sites[0] if isinstance(site, Miss) else site.nodes)
            if ids.get(key) in index
        }
        keep = folding.with_neighbours(picture, inner) | {index[key] for key in styles if key in index}
        staged.left_out += [f"Only the site and its neighbours are drawn, of {plural(len(picture.items), 'node')}."] * (
            len(keep) < len(picture.items)
        )
        staged.panes.append(Pane(f"site in @{site.function}", build_scene(folding.excerpt(picture, keep)), graph))
        staged.pairs = {
            pattern.shown_as.get(f"part:{part}", f"part:{part}"): ids[key] for part, key in held + failed if key in ids
        }
        return staged

    def _choice(self, view: View, path: str, step: Step) -> tuple[int, int | None, int | None]:
        """What was asked for, as far as it exists; otherwise the miss that matters most, or a match."""
        results, explanation = step.explanation, self.explanation(path)
        if view.entry is None or not 0 <= view.entry < len(results):
            first = next(iter(explanation.headline or explanation.listed), None)
            matched = next((position for position, each in enumerate(results) if each.sites), None)
            if first and (explanation.headline or matched is None):
                return first.position, first.rank, None
            return matched or 0, None, None if matched is None else 0
        result = results[view.entry]
        if result.sites and (view.match is not None or not result.misses):
            return view.entry, None, (view.match or 0) % len(result.sites)
        return view.entry, (view.miss or 0) % len(result.misses) if result.misses else None, None

    def explanation_near(self, path: str) -> Explanation | None:
        """The latest pattern pass up to this step, or else the next one."""
        explained = [each for each, step in self.steps.items() if step.explanation]
        earlier = [each for each in explained if int(each.split(".")[0]) <= int(path.split(".")[0])]
        return self.explanation((earlier[-1:] or explained)[0]) if explained else None


def _change_styles(changes: list[Change], graph: Graph, side: int, paired: dict[str, str]) -> dict[str, str]:
    """In the graph's order. A node that several changes touch takes the strongest one's style."""
    styles: dict[int, str] = {}
    for change in sorted(changes, key=lambda each: (not each.consequence, each.kind != "regrouped")):
        for index in (change.left, change.right)[side]:
            style = "consequence" if change.consequence else "regrouped" if change.kind == "regrouped" else "changed"
            styles[index] = (
                style if graph.nodes[index].id in paired or change.kind == "regrouped" else ("removed", "added")[side]
            )
    return {graph.nodes[index].id: styles[index] for index in sorted(styles)}


def _sample(changes: list[Change], budget: int) -> list[Change]:
    """One site of every change before a second of any, until the pictures would hold `budget` nodes."""
    seen: Counter[str] = Counter()
    ranked = []
    for change in (each for each in changes if not each.consequence):
        seen[change.message] += 1
        ranked.append((seen[change.message], change))
    sample: list[Change] = []
    for _, change in sorted(ranked, key=lambda each: each[0]):
        budget -= max(len(change.left), len(change.right))
        if sample and budget < 0:
            break
        sample.append(change)
    return sample


def _kept(
    pictures: list[Picture], wanted: list[list[str]], across: tuple[dict[str, str], ...], view: View
) -> list[set[int]]:
    """The changed nodes, their neighbours, and the partners of both, so that the two sides fold alike."""
    indices = [picture.index_of() for picture in pictures]
    keep = []
    for picture, index, keys in zip(pictures, indices, wanted):
        chosen = (
            range(len(picture.items))
            if view.whole or not any(wanted)
            else dict.fromkeys(index[key] for key in keys if key in index)
        )
        keep.append(folding.with_neighbours(picture, set(list(chosen)[: view.budget]), 2 if view.around else 1))
    partners = [
        {indices[1 - side].get(across[side].get(pictures[side].items[each].id, "")) for each in keep[side]}
        for side in (0, 1)
    ]
    return [{each for each in keep[side] | partners[1 - side] if each is not None} for side in (0, 1)]
