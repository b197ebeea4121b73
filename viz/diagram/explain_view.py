"""A pattern beside one of its sites: what held, what failed, and what was never reached."""

from __future__ import annotations

from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import BadInput, Cause, Match, Miss, NodeId, Prose, StepPath, plain, plural
from passlens.viz.diagram import excerpts
from passlens.viz.diagram.diagram import Diagram, DiagramNode, mark
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.from_pattern import draw_pattern
from passlens.viz.diagram.view import ChosenSite, DrawnGraph, Mark, MarkKind, Pane, View, ViewRequest
from passlens.viz.reports import misses
from passlens.viz.reports.misses import LineRole
from passlens.viz.reports.suggestions import what_is_in_its_place
from passlens.viz.reports.titles import miss_title

NOT_EXPLAINED = "Its matches are counted, and its reasons have not been worked out yet."
FEW_OPERANDS = 3
MAX_OPERANDS = 12  # of one node of a site; a quantised operator has many, and the pattern names them all


def explain_view(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> View:
    step, explanation = analysis.steps[path], analysis.explanation(path)
    if not step.explanation:
        raise BadInput(f"{step.name} has no explanation in this trace. {step.error}".strip())
    position, rank, number, site_number, is_whole = chosen = _choice(explanation, request)
    entry, result = step.table[position], step.explanation[position]
    listed = None if rank is None else explanation.miss_at(position, rank)
    miss = explanation.at_site(listed, site_number) if listed else None
    site = miss if number is None else result.sites[number]
    held, failed = site.held if site else [], miss.failed if miss else []
    pattern = draw_pattern(entry, analysis.trace.dialect, {part for part, _ in held}, {part for part, _ in failed})
    matches, panes = plural(result.matches, "match"), [Pane(f"pattern (entry {position})", pattern)]
    view = View(path, step, site.function if site else "", f"{entry.name}: {matches}", [], panes, chosen=chosen)
    if site is None:
        in_place = plain(NOT_EXPLAINED) if result.is_pending else what_is_in_its_place(explanation, position)
        view.caption = [in_place or plain(misses.NOTHING_RESEMBLES)]
        return view
    graph = explanation.graph_of(position, site.function)
    drawn = DrawnGraph(graph, explanation.version_of(position), explanation.names_in(position, site.function))
    if is_whole:
        view.panes.append(_with_all_matches(explanation, position, drawn))
        view.caption = [plain("This is the graph as the entry sees it, so its own matches are still on the host.")]
        view.pairs = _pairs(pattern, graph, held)
        view.focus = next((own.node for own in view.panes[-1].marks if own.kind is MarkKind.MATCH), None)
        return view
    diagram = draw(graph, drawn.names, shows_weights=True, has_ports=False)
    if listed:
        report = misses.miss_report(explanation, listed, site_number)
        view.heading = f"{entry.name}: {report.title}" + (f" ({matches} elsewhere)" if result.matches else "")
        view.caption = [line.labelled for line in report.lines if line.role not in (LineRole.DETAIL, LineRole.PYTHON)]
    elif isinstance(site, Match):
        view.caption = [plain(f"Match {(number or 0) + 1} of {result.matches}."), *_tag_constants(site, graph, diagram)]
    shown = _site_excerpt(site, graph, diagram)
    if shown.operators < diagram.operators:
        extent = f"{shown.operators:,} of {plural(diagram.operators, 'operator')}"
        view.left_out.append(f"Only the site and its neighbours are drawn: {extent}.")
    which = f" {site_number + 1} of {miss.count}" if miss and miss.count > 1 else ""
    view.panes.append(Pane(f"site{which} in @{site.function}, before the pass", shown, drawn))
    root = site.sites[0][0] if isinstance(site, Miss) else site.nodes[0]
    view.focus = next(iter(_drawn_ids(graph, [*(node for _, node in failed), root])), None)
    view.pairs = _pairs(pattern, graph, failed + held)
    return view


def _pairs(pattern: Diagram, graph: Graph, places: list[tuple[int, NodeId]]) -> dict[str, str]:
    """From a box of the pattern to its node. A leaf that is drawn inside a box keeps its own id."""
    pairs = {f"part:{part}": node for part, key in places for node in _drawn_ids(graph, [key])}
    return {**{pattern.shown_as.get(part, part): node for part, node in pairs.items()}, **pairs}


def _with_all_matches(explanation: Explanation, position: int, drawn: DrawnGraph) -> Pane:
    """The function as the entry saw it, with its matches and its near misses."""
    graph, diagram = drawn.graph, draw(drawn.graph, drawn.names, shows_weights=False)
    marks, styles, boxes = [], {}, diagram.index_of()
    for listed in explanation.misses_of(position):
        is_marked = listed.miss.function == graph.function and explanation.matters(listed)
        for number, site in enumerate(listed.miss.sites if is_marked else ()):
            failed = [node for _, node in explanation.at_site(listed, number).failed]
            where = explanation.path, position, listed.rank, number
            for node in [key for key in _drawn_ids(graph, [*failed, site[0]]) if key in boxes][:1]:
                marks.append(Mark(MarkKind.MISS, node, miss_title(listed.miss), where))
                styles[node] = "failed"
    for number, match in enumerate(explanation.step.explanation[position].sites):
        members = _drawn_ids(graph, match.nodes) if match.function == graph.function else []
        marks += [Mark(MarkKind.MATCH, root, match=number) for root in members[:1]]
        styles.update(dict.fromkeys(members, "held"))
    mark(diagram, styles)
    return Pane(f"@{graph.function}, before the pass", diagram, drawn, marks)


def _drawn_ids(graph: Graph, keys: list[NodeId]) -> list[str]:
    """The ids under which these nodes are drawn. A let or an alias is drawn as its value."""
    return [graph.nodes[index].id for index in map(graph.find, keys) if index is not None]


def _site_excerpt(site: Miss | Match, graph: Graph, diagram: Diagram) -> Diagram:
    inner = _drawn_ids(graph, site.sites[0] if isinstance(site, Miss) else site.nodes)
    styles = dict.fromkeys(_drawn_ids(graph, [key for _, key in site.held]), "held")
    if isinstance(site, Miss):
        obstacles = [key for key in inner if key not in styles]
        styles.update(dict.fromkeys(_drawn_ids(graph, [key for _, key in site.failed]) + obstacles, "failed"))
    constants = {number for number, node in enumerate(diagram.nodes) if node.style == "constant"}
    mark(diagram, styles)
    index = diagram.index_of()
    if isinstance(site, Miss) and site.cause is Cause.CHECK and inner and inner[0] in index:
        diagram.nodes[index[inner[0]]].chips.append(("the check said no", "chip.note"))
    keep = excerpts.with_neighbours(diagram, {index[key] for key in inner if key in index}, inputs=MAX_OPERANDS)
    keep |= {index[key] for key in styles if key in index}
    if isinstance(site, Miss):
        keep -= _many_held_constants(diagram, keep, constants)
    for neighbour in keep:
        _fold_constants(diagram, diagram.nodes[neighbour], keep, constants)
    return excerpts.excerpt(diagram, keep) if keep else diagram


def _many_held_constants(diagram: Diagram, keep: set[int], constants: set[int]) -> set[int]:
    """A quantised operator's scales and zero points would make the site too wide to read, unless one of them fails."""
    operands = (
        at for kept in keep if len(diagram.nodes[kept].inputs) > FEW_OPERANDS for at in diagram.nodes[kept].inputs
    )
    return {at for at in operands if diagram.nodes[at].style == "held" and at in constants}


def _fold_constants(diagram: Diagram, node: DiagramNode, keep: set[int], constants: set[int]) -> None:
    """The constants of a site's neighbour become chips, as in a graph. A stub for each would crowd the site."""
    folded = [at for at in node.inputs if at not in keep and at in constants]
    if len(folded) <= MAX_OPERANDS:
        node.chips += [(diagram.nodes[at].detail.partition(" ")[0], "chip.constant") for at in folded]
        diagram.shown_as.update({diagram.nodes[at].id: node.id for at in folded})
        node.operands = [name for name, at in zip(node.operands, node.inputs) if at not in folded]
        node.inputs = [at for at in node.inputs if at not in folded]


def _tag_constants(match: Match, graph: Graph, diagram: Diagram) -> list[Prose]:
    index, sentences = diagram.index_of(), []
    for constant in match.constants:
        for key in index.keys() & _drawn_ids(graph, [constant.node]):
            node = diagram.nodes[index[key]]
            node.chips.append(("embedded" if constant.embedded else "argument", "chip.note"))
            outcome = "is embedded" if constant.embedded else "becomes an argument"
            sentences.append(plain(f"The constant {node.detail} {outcome}: {constant.why}."))
    return sentences


def _choice(explanation: Explanation, request: ViewRequest) -> ChosenSite:
    """The requested site, as far as it exists. By default, the miss that matters most, or else a match."""
    results = explanation.step.explanation
    if request.entry is None or not 0 <= request.entry < len(results):
        first = next(iter(explanation.headline or explanation.listed), None)
        matched = next((position for position, result in enumerate(results) if result.sites), None)
        if first and (explanation.headline or matched is None):
            return ChosenSite(first.position, miss=first.rank)
        return ChosenSite(0) if matched is None else ChosenSite(matched, match=0)
    result = results[request.entry]
    if result.sites and request.all_matches:
        return ChosenSite(request.entry, match=0, is_whole=True)
    has_misses = result.listed_misses if request.miss is None else result.misses
    if result.sites and (request.match is not None or not has_misses):
        return ChosenSite(request.entry, match=(request.match or 0) % len(result.sites))
    if not has_misses:
        return ChosenSite(request.entry)
    rank = (request.miss or 0) % len(result.misses)
    return ChosenSite(request.entry, miss=rank, site=request.site % len(result.misses[rank].sites))
