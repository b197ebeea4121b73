// Shows what the state says. Every action changes the state, and then this draws it.
import { Actions } from "passlens/actions";
import { ask, isOffline, post, stored, tourStore } from "passlens/backend";
import { boxesInView } from "passlens/canvas/framing";
import { legendEntry, look } from "passlens/canvas/look";
import { Stage } from "passlens/canvas/stage";
import { $, fill, h, reveal, showAlert, showProgress, soft } from "passlens/dom";
import { Editor } from "passlens/editor/editor";
import { Detail } from "passlens/levels";
import { nameNodesAs } from "passlens/names";
import { holdersOf, localId, nodeFor, operatorsOf, stableIdOf } from "passlens/nodes";
import { showBreadcrumb } from "passlens/panels/breadcrumb";
import { showServedCharts, showStoredCharts } from "passlens/panels/charts";
import { showApplied, showCaption, showControls, showFound, showFunctions, thingsToTry } from "passlens/panels/controls";
import { diffDetails, stepDetails } from "passlens/panels/details";
import { passReportDetails, passReportLinks, chosenBoundary, chosenSection, operatorSections } from "passlens/panels/boundaries";
import { failureCard } from "passlens/panels/failure";
import { funnelSection } from "passlens/panels/funnel";
import { historySection, inspect, kernelSections } from "passlens/panels/inspector";
import { IrText } from "passlens/panels/ir_text";
import { explanationDetails, markedMisses, missesAt } from "passlens/panels/misses";
import { notExecuted, toFirstFault } from "passlens/panels/numbers";
import { coverageView, placementSection, suggestSection } from "passlens/panels/offload";
import { Steps } from "passlens/panels/steps";
import { Tour } from "passlens/panels/tour";
import { Placing } from "passlens/placing";
import { findSelection } from "passlens/selection";
import { changed, listOf, readState, viewOf, withFields, writeState } from "passlens/state";
import { marksIn, Walk } from "passlens/walk";
import { marksOf } from "passlens/why";

const SLOW_MS = 250;
const SETTLED_MS = 120; // after which the nodes that a camera has stopped at go into the URL
const MAX_SEARCHED = 50; // functions
const VIEWS = ["graph", "diff", "explain", "numbers", "text", "textdiff", "overview"];
const NOT_HELD = "This file holds no more of that view than is shown. Open the source or its trace in passlens for the rest.";
const NO_ENTRY = "No pattern has been matched yet. Type one below, or press Suggest, and its matches appear here.";
const NO_PATTERN_PASS = "No pattern pass ran at this step. Give --patterns, or define patterns in the source, and choose its step.";
const FIX_IS_OLDER = "This fix is for the table as it was before your last edit. Finish that edit first.";
const NOT_YET = "These are only the steps so far. Reasons, findings and numbers need the whole run.";

export class Viewer {
  state = {};
  drawn = null; // the state of the picture on the stage
  arrival = {}; // how the next picture is to be placed
  selection = { id: null, side: 0 };
  walk = new Walk();
  boundary = null;
  hits = []; // the nodes of the last pane that the search has found
  turn = 0;
  loads = 0;
  actions = new Actions(this);
  stage = new Stage({
    onSelect: (click, side) => this.actions.click(click, side),
    onOpen: (id, side) => this.actions.doubleClick(id, side),
    onZoom: (factor, id) => this.actions.pinch(factor, id),
    onMove: () => this.#cameraMoved(),
  });
  placing = new Placing(this.stage);
  text = new IrText((node, side) => this.go({ node, side, picked: null, frame: null }));

  go = (changes, { replaces, anchor } = {}) => {
    this.saveFrame();
    const leavesExplain = this.drawn?.view === "explain" && this.state.view === "explain" && (changes.view ?? "explain") !== "explain";
    // Naming the function that is on screen is no change of function, and closes no block.
    const isSameFunction = changes.function && changes.function === this.stage.payload?.function && (changes.step ?? this.state.step) === this.state.step;
    const state = isSameFunction ? withFields(this.state, { function: changes.function }) : this.state;
    writeState(changed(state, { ...(leavesExplain && { node: this.#explainedNode(), side: null, frame: null }), ...changes }), replaces);
    this.arrival = { restores: this.arrival.restores, anchor };
    return this.render(changes.function === undefined);
  };

  missActions = { go: this.go, applying: (step, miss) => this.#applying(step, miss), holds: (changes) => this.holds(changes) };
  suggest = (nodes) => post(this.status.id, "suggest", { step: this.state.step, nodes });

  // `runs` opens the result of an edited pipeline or of a fix, and follows the edits to a table.
  constructor(runs) {
    this.runs = runs;
    this.editor = new Editor(this, { ask, post }, runs);
  }

  get #suggesting() {
    return { ask: this.suggest, edit: this.status.pipeline && ((reply) => this.editor.add(reply).catch((error) => showAlert(error.message))) };
  }

  get step() {
    return this.steps.byPath.get(this.state.step);
  }

  get isPartial() {
    return this.status.is_partial;
  }

  // Goes to a whole state, such as a bookmark's.
  jump(state) {
    this.saveFrame();
    writeState(state);
    return this.restore();
  }

  // Shows the state that is in the URL, at the nodes that it frames.
  restore() {
    this.arrival = { restores: true };
    this.placing.forget();
    return this.render();
  }

  holds(changes) {
    return !stored || stored.holds(changed(this.state, changes));
  }

  history(stableId) {
    return ask(this.status, { topic: "history", stable_id: stableId });
  }

  passReports(step) {
    return Promise.all(step.pass_reports.map((path) => ask(this.status, { topic: "pass_report", view: { step: path } })));
  }

  #view(state) {
    return ask(this.status, { topic: "view", view: viewOf(state) });
  }

  #coverage(step) {
    return step.placed_by && ask(this.status, { topic: "coverage", view: { step: step.placed_by } });
  }

  #applying(step, { entry, rank }) {
    const { status } = this;
    const apply = () => (this.editor.draft.isShown ? this.runs.applyFix(status, { step, entry, miss: rank }) : showAlert(FIX_IS_OLDER));
    return status.pipeline?.table_steps.includes(step) ? apply : null;
  }

  // What stays selected when Explain is left: the node chosen on either side, or else the one at which the site fails.
  #explainedNode() {
    const { state, selection, stage } = this;
    if (state.node && !state.node.startsWith("part:")) return state.node;
    const id = stage.partner(selection.id, 0) ?? stage.payload.focus;
    return id && stableIdOf(stage.payload.panes.at(-1), id);
  }

  // With no `wanted` state, it is a new run of what is on screen, in which steps and nodes may have other numbers.
  async load(status, wanted) {
    const turn = ++this.loads;
    const isEditing = !wanted && this.state.view === "explain";
    const [summary, edited] = await Promise.all([ask(status, { topic: "summary" }), isEditing && this.editor.placeIn(status)]);
    const tour = new Tour(summary, tourStore(status, summary));
    if (!status.is_partial) await tour.read().catch((error) => showAlert(error.message));
    const newest = status.is_partial && withFields({ view: "graph", step: summary.steps.at(-1).path }, { doc: wanted?.doc });
    const state = wanted ? newest || wanted : edited ? withFields(this.state, { ...edited, doc: status.doc }) : await this.#stateIn(status);
    if (turn !== this.loads) return;
    this.steps = new Steps(summary, (step) => this.actions.goToStep(step), wanted ? null : this.steps?.expanded);
    Object.assign(this, { status, tour, firstFault: summary.first_fault, drawn: null });
    document.title = `${summary.source} · passlens`;
    fill($("source"), h("bdi", { title: summary.source }, summary.source));
    $("engine").textContent = summary.engine;
    $("table").textContent = status.table ?? "";
    $("edit").disabled = !status.pipeline;
    $("share").disabled = $("tour").disabled = Boolean(status.is_partial);
    showApplied(status.editing, this.runs.returnTo);
    fill($("notes"), summary.notes.map((note) => h("p", null, note)));
    const others = this.steps.all.filter((step) => step.status !== "unchanged" || !step.path.includes("."));
    fill($("against"), h("option", { value: "" }, "Against the step before"), others.map((step) => h("option", { value: step.path }, `Against ${step.path} ${step.name}`)));
    const opening = status.opening ?? (status.step ? { view: "graph", step: status.step } : summary.initial_state);
    const asked = this.steps.byPath.has(state.step) ? state : withFields({ function: status.function, ...opening }, { ...state, step: opening.step });
    writeState(asked, asked.doc === readState().doc);
    await this.restore();
  }

  async #stateIn(status) {
    this.saveFrame();
    const { state } = this;
    if (status.id === this.status.id && status.revision === this.status.revision) return state;
    const [carried] = await ask(status, { topic: "states", earlier: { document: this.status.id, revision: this.status.revision, states: [state] } });
    if (state !== this.state) return this.#stateIn(status); // the user has moved on meanwhile
    return withFields(carried, { doc: status.doc === "main" ? null : status.doc, failed: status.isFailedRun });
  }

  // With `followsSelection`, a new step or view shows the function that has the selected node.
  async render(followsSelection = false) {
    if (!this.steps) return;
    const turn = ++this.turn;
    const wanted = readState();
    const step = this.steps.byPath.get(wanted.step) ?? this.steps.top.at(-1);
    const whole = withFields(wanted, { step: step.path, view: VIEWS.includes(wanted.view) ? wanted.view : "graph", against: this.steps.byPath.has(wanted.against) && wanted.against });
    const isDrawing = { overview: false, explain: step.explained && !this.isPartial, numbers: this.steps.all.some((each) => each.numbers) }[whole.view] ?? true;
    const state = (this.state = stored && isDrawing ? stored.nearest(whole) : whole);
    if (stored) showAlert(state === whole ? "" : NOT_HELD);
    writeState(state, true);
    document.body.ariaBusy = true;
    showControls(state, this.tour.narration(state.stop));
    this.steps.render(step.path);
    const slow = setTimeout(() => $("progress").hidden && showProgress("Laying out"), SLOW_MS);
    try {
      const isCurrent = () => turn === this.turn;
      await (isDrawing ? this.#showPicture(state, step, isCurrent, followsSelection) : this.#showOther(state, step, isCurrent));
    } catch (error) {
      if (turn === this.turn) showAlert(error.message);
    } finally {
      clearTimeout(slow);
      if ($("progress").firstChild.textContent === "Laying out") showProgress("");
    }
    if (turn !== this.turn) return;
    document.body.ariaBusy = false;
    this.saveFrame();
    document.body.dataset[this.isPartial ? "early" : "shown"] = `${state.view} ${state.step}`;
  }

  async #showOther(state, step, isCurrent) {
    const [graph, coverage] = await Promise.all([this.#view({ step: step.path }), state.view === "overview" && !this.isPartial && this.#coverage(step)]);
    const isEditable = state.view === "explain" && (await this.editor.read(step.path, false));
    if (!isCurrent()) return;
    nameNodesAs(graph, false, this.go);
    fill($("inspector"));
    const about = [h("h3", null, `Step ${step.path}`), h("p", null, h("b", null, step.name), `: ${step.summary}`), graph.coverage && h("p", null, graph.coverage)];
    const hint = state.view === "overview" && h("p", null, soft("Click a card or a chart to see that part in the graph."));
    fill($("details"), about, hint, stepDetails(step, state.view, this.go), markedMisses(graph.misses, this.missActions));
    if (this.isPartial) {
      for (const id of ["stage", "foot", "tools", "charts", "editor", "entries"]) $(id).hidden = true;
      [$("caption").className, $("heading").hidden] = ["", false];
      return fill($("caption"), NOT_YET);
    }
    if (state.view === "numbers") {
      $("stage").hidden = $("foot").hidden = $("tools").hidden = true;
      $("caption").className = "";
      const { pipeline } = this.status;
      return fill($("caption"), notExecuted(pipeline && (() => this.#verify(pipeline))));
    }
    if (state.view === "explain") {
      $("stage").hidden = $("foot").hidden = true;
      this.editor.show(null, isEditable);
      $("caption").className = "";
      return fill($("caption"), isEditable ? NO_ENTRY : NO_PATTERN_PASS);
    }
    fill($("coverage"), coverage && coverageView(coverage, this.missActions, isOffline ? null : this.#suggesting));
    if (isOffline) return showStoredCharts(await ask(this.status, { topic: "charts", theme: look.name }));
    return showServedCharts({ doc: this.status.id, revision: this.status.revision, theme: look.name });
  }

  #verify({ passes, opt_level }) {
    this.awaitsNumbers = true;
    return this.runs.runPipeline({ passes, opt_level: `${opt_level}`, verifies: true });
  }

  async #showPicture(state, step, isCurrent, followsSelection) {
    if (this.awaitsNumbers && state.view === "numbers" && this.firstFault) {
      this.awaitsNumbers = false;
      return this.go({ function: null, side: null, frame: null, ...this.firstFault }, { replaces: true });
    }
    const { kind, against } = viewOf(state);
    const [payload, isEditable] = await Promise.all([this.#view(state), kind === "explain" && this.editor.read(step.path, true)]);
    const selection = await findSelection(payload, state, () => this.history(state.node));
    const text = $("text").hidden ? null : await ask(this.status, { topic: "text", view: { kind, step: step.path, against, function: payload.function } });
    const isAsking = kind !== "explain" && !this.isPartial && (state.why || (step.pass_report && kind === "graph"));
    const passReports = isAsking ? await this.passReports(step) : [];
    const searched = state.find ? await this.#searched(payload, state) : [];
    const coverage = state.among?.startsWith("host ") ? await this.#coverage(step) : null;
    if (!isCurrent()) return;
    const detour = this.#detour(payload, state, selection, followsSelection);
    if (detour && this.holds(detour)) return this.go(detour, { replaces: true });
    this.boundary = chosenBoundary(passReports, state.why);
    this.walk.update(state, payload, searched, coverage);
    nameNodesAs(payload, true, this.go);
    showFunctions(payload, (name) => this.holds({ function: name }) || stored.nearest({ ...state, function: name }).function === name);
    showCaption(payload, state, step);
    fill($("legend"), payload.legend.map(legendEntry), payload.warning && soft("? placeholder"));
    this.selection = selection;
    if (payload.explanation) this.editor.show(payload.explanation, isEditable); // first, since it takes room from the stage
    this.placing.show(payload, state, selection, this.arrival);
    Object.assign(this, { drawn: state, arrival: {} });
    this.#showBreadcrumb();
    if (text) this.text.show(text, selection.id && stableIdOf(payload.panes[selection.side], nodeFor(payload.panes[selection.side], selection.id)));
    this.#showDetails(payload, step, kind === "graph" && passReports.find((each) => each.step === step.pass_report));
    this.#showSelection(payload, step);
    this.#highlight(payload);
    for (const direction of kind === "explain" || isOffline ? [] : [1, -1]) {
      const next = this.steps.neighbour(step.path, direction, Boolean(state.present));
      if (next) this.#view(changed(state, { step: next.path })).catch(() => {});
      if (next?.pass_report && kind === "graph" && !this.isPartial) this.passReports(next).catch(() => {});
    }
  }

  // A search covers all the functions that hold the model's operators, unless another kind is on screen.
  async #searched(payload, state) {
    if (!payload.entries.includes(payload.function) || payload.explanation) return payload.explanation ? [] : [payload];
    const others = payload.entries.slice(0, MAX_SEARCHED).map((name) => (name === payload.function ? payload : this.#view({ step: state.step, function: name }).catch(() => null)));
    return (await Promise.all(others)).filter(Boolean);
  }

  // What must change first for the selection to be seen: the function, or the blocks that are open.
  #detour(payload, state, { id, side, elsewhere }, followsSelection) {
    const hasMoved = this.drawn?.step !== state.step || this.drawn?.view !== state.view;
    if (elsewhere && followsSelection && (hasMoved || !state.frame)) return { function: elsewhere };
    if (!id || state.frame || state.fit || payload.explanation || payload.level === "operator") return null;
    const pane = payload.panes[side];
    const drawn = new Set([...pane.layout.nodes, ...pane.layout.clusters].map(([box]) => box));
    if (holdersOf(pane, id).some((box) => drawn.has(box) && (box === id || !box.includes(":")))) return null;
    const changes = new Detail(payload, state).revealing(pane, id);
    return JSON.stringify(viewOf(changed(state, changes))) === JSON.stringify(viewOf(state)) ? null : changes;
  }

  #showBreadcrumb() {
    const { stage, drawn, selection, actions } = this;
    if (!drawn || stage.isExplain) return;
    const [pane, detail] = [stage.shown[selection.side], new Detail(stage.payload, drawn)];
    const inView = boxesInView(pane).map((box) => box.id);
    showBreadcrumb(detail.pathAround(pane.layout, inView.includes(selection.id) ? [selection.id] : inView), detail, (open) => actions.goBackTo(open));
  }

  #cameraMoved() {
    this.placing.forget();
    clearTimeout(this.settling);
    this.settling = setTimeout(() => {
      this.saveFrame();
      this.#showBreadcrumb();
    }, SETTLED_MS);
  }

  saveFrame() {
    const isOnScreen = this.drawn === this.state && document.body.ariaBusy !== "true" && readState().step === this.state.step;
    const frame = isOnScreen && this.placing.frame(this.state);
    if (!frame) return;
    delete this.state.camera;
    writeState(Object.assign(this.state, frame), true);
  }

  #showDetails(payload, step, passReport) {
    const { state, actions, walk } = this;
    const change = walk.stops[walk.at]?.change ?? (state.among?.startsWith("card ") && payload.diff?.changes[state.among.slice(5)]);
    const own = payload.diff ? diffDetails(payload.diff, change, (chosen) => actions.visit(chosen), (name) => actions.goToFunction(name)) : payload.explanation ? this.#explanationDetails(payload) : passReport && passReportDetails(passReport, this.boundary, this.go);
    const isPlain = !payload.diff && !payload.explanation && !state.node;
    const ofStep = stepDetails(step, state.view, this.go);
    fill($("raised"), this.#isOnFailure(step) && failureCard(step.failure, null));
    fill(
      $("details"),
      !this.#isOnFailure(step) && step.failure && failureCard(step.failure, this.go),
      isPlain && [payload.coverage && h("p", { id: "offloaded" }, payload.coverage), !step.error && !step.findings.length && thingsToTry(payload, this.steps.all.length > 1)],
      payload.warning && h("p", { className: "soft" }, payload.warning),
      step.numbers?.verdict === "differs" || !payload.diff ? [ofStep, isPlain && markedMisses(payload.misses, this.missActions), own] : [own, ofStep],
      state.view === "numbers" && toFirstFault(this.firstFault, step.path, this.go),
      !own && !this.isPartial && passReportLinks(step.pass_reports.map((path) => this.steps.byPath.get(path)), this.go),
    );
  }

  // The card of an error goes above the inspector while its node is selected.
  #isOnFailure({ failure }) {
    return Boolean(failure?.state.node) && failure.state.node === this.state.node;
  }

  #explanationDetails({ explanation, path }) {
    const drop = Number(this.state.drop);
    const funnel = funnelSection(explanation, drop, this.missActions, (parts) => this.editor.point(parts));
    return [funnel, explanationDetails(explanation, path, this.missActions, drop in explanation.funnel)];
  }

  // Marks the boxes of the chosen boundary, of the picked operators, and of the search's hits.
  #highlight(payload) {
    const { state, stage, boundary, walk } = this;
    const [pane, { layout }] = [payload.panes.at(-1), stage.main];
    const why = boundary && marksOf(boundary, pane, layout);
    const hits = state.find && !why && !state.picked ? walk.stops.map((stop) => stop.node) : [];
    const boxesOf = (nodes) => nodes.flatMap((node) => layout.box(localId(pane, node))?.id ?? []);
    const found = new Map(why?.boxes.map((box) => [box, 0]));
    this.hits = hits.flatMap((node) => localId(pane, node) ?? []);
    stage.main.picked = [...new Set(boxesOf(listOf(state.picked)))].map((box) => layout.box(box));
    for (const box of boxesOf(hits)) found.set(box, (found.get(box) ?? 0) + 1);
    stage.main.cut = why?.pieces ?? [];
    for (const each of stage.panes) each.found = each === stage.main && found.size ? found : null;
    showFound(walk.at, walk.stops.length, walk.noun);
  }

  #showSelection(payload, step) {
    const { state, selection, actions } = this;
    this.stage.select(selection.id, selection.side);
    const links = {
      select: (id) => actions.select(id, selection.side, Boolean(id)),
      opening: (id) => (actions.isClosed(id) ? () => actions.open(id, selection.side) : null),
      read: (name) => this.go({ function: name, view: "text", node: null }),
    };
    fill($("inspector"), this.boundary && chosenSection(this.boundary, this.go), inspect(payload, selection, links));
    if (this.isPartial) return $("inspector").append(h("p", { className: "soft" }, NOT_YET));
    const [atNode, { boundary }] = [$("node-boundaries"), this];
    const nodes = selection.id ? operatorsOf(payload.panes[selection.side], selection.id) : [];
    if (atNode && nodes.length) {
      this.passReports(step).then((passReports) => fill(atNode, operatorSections(passReports, nodes, boundary, step, this.go)), (error) => showAlert(error.message));
    }
    if ($("suggest") && !isOffline) fill($("suggest"), suggestSection(actions.picked, this.#suggesting));
    const revealPattern = () => state.picked && reveal($("inspector").parentElement, $("suggest"));
    revealPattern();
    const [placement, history, kernels] = [$("placement"), $("history"), $("kernels")];
    // A group has no history, so it shows the kernel of its last operator.
    const computed = history ? state.node.replace(/^[a-z]+ /, "") : nodes.at(-1);
    if (kernels && computed) this.history(computed).then((trail) => trail && fill(kernels, kernelSections(trail, this.go)), (error) => showAlert(error.message));
    if (!history) return;
    const show = (trail) => {
      const told = trail?.placements[step.placed_by]?.reason?.miss;
      const marks = marksIn(payload, "miss", selection.side, selection.id).filter(([, , , [, entry, rank]]) => entry !== told?.entry || rank !== told?.rank);
      if (trail && placement) fill(placement, placementSection(trail, step, this.missActions), missesAt(marks, payload.misses, this.missActions));
      if (trail) fill(history, historySection(trail, this.go));
      revealPattern(); // the sections above it have grown
    };
    this.history(computed).then(show, (error) => showAlert(error.message));
  }
}
