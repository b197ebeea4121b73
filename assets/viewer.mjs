// Shows what the state says. Every action changes the state, and then this draws it.
import { ask, call, isOffline, stored } from "passlens/backend";
import { legendEntry, look } from "passlens/canvas/look";
import { Stage } from "passlens/canvas/stage";
import { $, fill, h, showAlert, showProgress, soft } from "passlens/dom";
import { localId, operatorsOf, stableIdOf } from "passlens/nodes";
import { showServedCharts, showStoredCharts } from "passlens/panels/charts";
import { showCaption, showControls, showFound, showFunctions } from "passlens/panels/controls";
import { diffDetails, stepDetails } from "passlens/panels/details";
import { passReportDetails, passReportLinks, chosenBoundary, chosenSection, keyOf, nextSite, operatorSections, siteOf, visit } from "passlens/panels/boundaries";
import { historySection, inspect, kernelSections } from "passlens/panels/inspector";
import { IrText } from "passlens/panels/ir_text";
import { explanationDetails } from "passlens/panels/misses";
import { notExecuted, toFirstFault } from "passlens/panels/numbers";
import { coverageView, placementSection, suggestSection } from "passlens/panels/offload";
import { Steps } from "passlens/panels/steps";
import { Tour } from "passlens/panels/tour";
import { search } from "passlens/search";
import { findSelection } from "passlens/selection";
import { changed, kindOf, listOf, readState, toggled, viewOf, withFields, writeState } from "passlens/state";
import { boundaryAt, marksOf } from "passlens/why";

const SLOW_MS = 250;
const SETTLED_MS = 120; // after which a camera that has stopped moving goes into the URL
const READABLE = 0.4; // Fit wraps a graph that would be drawn smaller
const VIEWS = ["graph", "diff", "explain", "numbers", "text", "textdiff", "overview"];
const NOT_HELD = "This file holds no more of that view than is shown. Open the source or its trace in passlens for the rest.";
const NOT_YET = "These are only the steps so far. Reasons, findings and numbers need the whole run.";

export class Viewer {
  state = {};
  drawn = null; // the state of the picture on the stage
  selection = { id: null, side: 0 };
  hits = [];
  passReports = []; // of TVM's own passes up to this step, once they are needed
  boundary = null;
  turn = 0;
  stage = new Stage({
    onSelect: (id, side, edge) => this.#clicked(id, side, edge),
    onPick: (id, side) => this.pick(id, side),
    onOpen: (id) => this.open(id),
    onMove: () => this.#cameraMoved(),
  });
  text = new IrText((node, side) => this.go({ node, side, picked: null, camera: null }));

  go = (changes, replaces) => {
    this.saveCamera();
    const leavesExplain = this.drawn?.view === "explain" && this.state.view === "explain" && (changes.view ?? "explain") !== "explain";
    writeState(changed(this.state, { ...(leavesExplain && { node: this.#explainedNode(), side: null }), ...changes }), replaces);
    return this.render(changes.function === undefined);
  };

  missActions = { go: this.go, applying: (step, passes) => this.#applying(step, passes), holds: (changes) => this.holds(changes) };
  suggest = async (nodes) => (await call(this.status.id, "suggest", JSON.stringify({ step: this.state.step, nodes }))).json();

  // `runPipeline` opens the result of an edited pipeline.
  constructor(runPipeline) {
    this.runPipeline = runPipeline;
  }

  holds(changes) {
    return !stored || stored.holds(changed(this.state, changes));
  }

  // A fix's passes go directly before the pattern pass or its partitioning function. A Sequential cannot be opened.
  #applying(step, passes) {
    const { pipeline } = this.status;
    const at = pipeline && Number.parseInt(step, 10) - pipeline.first_step;
    if (!pipeline || (step.includes(".") && pipeline.passes[at] !== pipeline.partition)) return null;
    return () => this.runPipeline({ passes: pipeline.passes.toSpliced(at, 0, ...passes), opt_level: `${pipeline.opt_level}` });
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
    const summary = await ask(status, { topic: "summary" });
    const keepsPlace = !wanted;
    const newest = status.is_partial && withFields({ view: "graph", step: summary.steps.at(-1).path }, { doc: wanted?.doc });
    const state = wanted ? newest || wanted : await this.#stateIn(status);
    this.steps = new Steps(summary, (step) => this.goToStep(step), keepsPlace ? this.steps?.expanded : null);
    this.tour = new Tour(summary.source, summary.tour);
    this.status = status;
    this.firstFault = summary.first_fault;
    if (!keepsPlace) this.drawn = null;
    document.title = `${summary.source} · passlens`;
    $("source").textContent = summary.source;
    $("engine").textContent = summary.engine;
    $("edit").disabled = !status.pipeline;
    $("share").disabled = Boolean(status.is_partial);
    fill($("notes"), summary.notes.map((note) => h("p", null, note)));
    const others = this.steps.all.filter((step) => step.status !== "unchanged" || !step.path.includes("."));
    fill($("against"), h("option", { value: "" }, "Against the step before"), others.map((step) => h("option", { value: step.path }, `Against ${step.path} ${step.name}`)));
    const opening = status.step ? { view: "graph", step: status.step } : summary.initial_state;
    const asked = this.steps.byPath.has(state.step) ? state : withFields({ function: status.function, ...opening }, { ...state, step: opening.step });
    writeState(asked, asked.doc === readState().doc);
    await this.render();
  }

  async #stateIn(status) {
    if (status.id === this.status.id && status.revision === this.status.revision) return this.state;
    const places = () => [this.state, ...this.tour.stops.map((stop) => stop.state)];
    const asked = JSON.stringify(places());
    const [carried, ...ofTour] = await Promise.all(places().map((state) => this.#carried(state, status)));
    if (JSON.stringify(places()) !== asked) return this.#stateIn(status); // the user has moved on meanwhile
    if (this.drawn) this.drawn = { ...this.drawn, step: carried.step, node: carried.node };
    this.tour.carry(ofTour);
    return withFields(carried, { doc: status.id === "main" ? null : status.id });
  }

  async #carried(state, status) {
    const isBookmark = state !== this.state;
    const nodes = [state.node ?? "", ...listOf(state.picked)];
    const position = { step: state.step, against: state.against ?? null, nodes, entry: viewOf({ ...state, view: "explain" }).entry };
    const { step, against, entry, nodes: [node, ...picked] } = await ask(status, { topic: "position", earlier: { document: this.status.id, revision: this.status.revision, position } });
    const keepsCamera = isBookmark && !node; // a bookmark with no selection has nothing else to go by
    return withFields(state, { step, against, entry, node, why: null, picked: picked.filter(Boolean).join(), camera: keepsCamera && state.camera });
  }

  // A step that is no pattern pass has nothing to explain, so it opens as a graph.
  goToStep(step) {
    const leavesExplain = this.state.view === "explain" && !this.steps.byPath.get(step).explained;
    return this.go({ step, ...(leavesExplain && { view: "graph" }) });
  }

  // Explain opens on the miss that keeps the selected operator on the host, if one does.
  async goToView(view) {
    const { explained_by: step, placed_by } = this.steps.byPath.get(this.state.step);
    if (view !== "explain" || !step) return this.go({ view, side: null });
    const isEntering = this.state.node && this.state.view !== "explain";
    document.body.ariaBusy = true;
    const reason = isEntering && (await this.#history(this.state.node).catch(() => null))?.placements[placed_by]?.reason;
    const own = reason?.miss && { step: reason.step, entry: reason.miss.entry, miss: reason.miss.rank, site: reason.miss.site || null, match: null };
    return this.go({ view, side: null, step, ...own });
  }

  stepBy(direction) {
    if (this.state.stop) return this.playStop(Number(this.state.stop) + direction);
    const step = this.steps.neighbour(this.state.step, direction, Boolean(this.state.present));
    if (step) this.goToStep(step.path);
  }

  playStop(stop) {
    const bookmark = this.tour.stops[stop];
    if (!bookmark) return;
    this.saveCamera();
    writeState(withFields(bookmark.state, { doc: this.state.doc, present: true, stop }));
    return this.render();
  }

  // With `followsSelection`, a new step or view shows the function that has the selected node.
  async render(followsSelection = false) {
    if (!this.steps) return;
    const turn = ++this.turn;
    const wanted = readState();
    const step = this.steps.byPath.get(wanted.step) ?? this.steps.top.at(-1);
    const whole = withFields(wanted, { step: step.path, view: VIEWS.includes(wanted.view) ? wanted.view : "graph", against: this.steps.byPath.has(wanted.against) && wanted.against });
    const isDrawing = { overview: false, explain: step.explained && !this.status.is_partial, numbers: this.steps.all.some((each) => each.numbers) }[whole.view] ?? true;
    const state = (this.state = stored && isDrawing ? stored.nearest(whole) : whole);
    if (stored) showAlert(state === whole ? "" : NOT_HELD);
    writeState(state, true);
    document.body.ariaBusy = true;
    const { stops } = this.tour;
    showControls(state, step, stops[state.stop] ? `${Number(state.stop) + 1}/${stops.length}  ${stops[state.stop].text}` : "");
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
    this.saveCamera();
    document.body.dataset[this.status.is_partial ? "early" : "shown"] = `${state.view} ${state.step}`;
  }

  async #showOther(state, step, isCurrent) {
    fill($("inspector"));
    fill($("details"), stepDetails(step, state.view, this.go));
    if (this.status.is_partial) {
      for (const id of ["stage", "legend", "tools", "charts"]) $(id).hidden = true;
      Object.assign($("caption"), { className: "", hidden: false });
      return fill($("caption"), NOT_YET);
    }
    if (state.view === "numbers") {
      $("stage").hidden = $("legend").hidden = $("tools").hidden = true;
      $("caption").className = "";
      const { pipeline } = this.status;
      return fill($("caption"), notExecuted(pipeline && (() => this.runPipeline({ passes: pipeline.passes, opt_level: `${pipeline.opt_level}`, verifies: true }))));
    }
    if (state.view === "explain") {
      $("stage").hidden = $("legend").hidden = true;
      return fill($("caption"), "No pattern pass ran at this step. Give --patterns, or define patterns in the source, and choose its step.");
    }
    const coverage = step.placed_by && (await ask(this.status, { topic: "coverage", view: { step: step.placed_by } }));
    if (!isCurrent()) return;
    fill($("coverage"), coverage && coverageView(coverage, this.missActions, isOffline ? null : this.suggest));
    if (isOffline) return showStoredCharts(await ask(this.status, { topic: "charts", theme: look.name }));
    return showServedCharts({ doc: this.status.id, revision: this.status.revision, theme: look.name });
  }

  async #showPicture(state, step, isCurrent, followsSelection) {
    const { kind, against } = viewOf(state);
    const payload = await ask(this.status, { topic: "view", view: viewOf(state) });
    const selection = await findSelection(payload, state, () => this.#history(state.node));
    const text = $("text").hidden ? null : await ask(this.status, { topic: "text", view: { kind, step: step.path, against, function: payload.function } });
    const isAsking = kind !== "explain" && !this.status.is_partial && (state.why || (step.pass_report && kind === "graph"));
    const passReports = isAsking ? await this.#passReports(step) : [];
    if (!isCurrent()) return;
    Object.assign(this, { passReports, boundary: chosenBoundary(passReports, state.why) });
    const hasMoved = this.drawn?.step !== state.step || this.drawn?.view !== state.view;
    if (followsSelection && hasMoved && selection.elsewhere && this.holds({ function: selection.elsewhere })) return this.go({ function: selection.elsewhere }, true);
    showFunctions(payload, state, (name) => this.holds({ function: name }) || stored.nearest({ ...state, function: name }).function === name);
    showCaption(payload, state, step);
    fill($("legend"), payload.legend.map(legendEntry), payload.warning && soft(payload.warning));
    this.#draw(payload, state, selection);
    Object.assign(this, { selection, drawn: state });
    if (text) this.text.show(text, selection.id && stableIdOf(payload.panes[selection.side], selection.id));
    this.#showSides(payload, step);
    for (const direction of kind === "explain" || isOffline ? [] : [1, -1]) {
      const next = this.steps.neighbour(step.path, direction, Boolean(state.present));
      if (next) ask(this.status, { topic: "view", view: viewOf(changed(state, { step: next.path })) }).catch(() => {});
      if (next?.pass_report && kind === "graph" && !this.status.is_partial) this.#passReports(next).catch(() => {});
    }
  }

  // The state's camera if it has one. Otherwise the nodes in view keep their places on screen, the selected one first.
  #draw(payload, state, selection) {
    const { stage, drawn } = this;
    const isNew = payload !== stage.payload || !drawn || drawn.present !== state.present || drawn.view !== state.view;
    if (payload !== stage.payload) this.change = null;
    if (state.camera) {
      if (isNew) stage.show(payload, kindOf(state));
      if (isNew || state.camera !== this.savedCamera) stage.cameras = state.camera;
      return;
    }
    if (!isNew) return stage.reveal(selection.id, selection.side, !state.glance);
    const isSameNode = Boolean(selection.id) && drawn?.node === state.node;
    const wasInView = isSameNode && stage.isInView(this.selection.id, this.selection.side);
    const isSameKind = drawn && (kindOf(drawn) === "explain") === (kindOf(state) === "explain") && drawn.glance === state.glance && drawn.present === state.present;
    if (kindOf(state) === "explain") {
      const isSameSite = isSameKind && ["step", "entry", "miss", "match", "site"].every((name) => drawn[name] === state[name]);
      return stage.show(payload, "explain", { keepsCameras: isSameSite });
    }
    const continues = isSameKind && stage.payload.function === payload.function && !state.glance;
    const [before, after] = [stage.payload, payload].map((each) => each?.panes.at(-1));
    const isOnMain = selection.side === payload.panes.length - 1 && this.selection.side === stage.shown.length - 1;
    const anchor = wasInView && isOnMain ? this.selection.id : null;
    const carry = (id) => (id === anchor ? selection.id : localId(after, stableIdOf(before, id)));
    const hasStepped = continues && drawn.step !== state.step;
    stage.show(payload, kindOf(state), continues ? { carry, anchor, glides: Boolean(state.present) && hasStepped } : { isWhole: Boolean(state.glance) });
    // Someone who has scrolled away from the selection, to fold or collapse something there, is not taken back.
    const hasLeftIt = continues && isSameNode && !wasInView && drawn.step === state.step && drawn.view === state.view;
    if (!hasLeftIt) stage.reveal(selection.id, selection.side, !continues && !state.glance);
    if (payload.focus && !selection.id && (!continues || hasStepped || drawn.view !== state.view)) stage.reveal(payload.focus, 0, !state.glance);
    if (payload.diff && !selection.id && !state.glance && (!continues || hasStepped || kindOf(drawn) !== "diff")) this.#revealFirstChange();
  }

  #cameraMoved() {
    clearTimeout(this.settling);
    this.settling = setTimeout(() => this.saveCamera(), SETTLED_MS);
  }

  saveCamera() {
    const isOnScreen = this.drawn === this.state && document.body.ariaBusy !== "true" && readState().step === this.state.step;
    if (!isOnScreen) return;
    this.state.camera = this.savedCamera = this.stage.cameras;
    writeState(this.state, true);
  }

  #history(stableId) {
    return ask(this.status, { topic: "history", stable_id: stableId });
  }

  #passReports(step) {
    return Promise.all(step.pass_reports.map((path) => ask(this.status, { topic: "pass_report", view: { step: path } })));
  }

  #showSides(payload, step) {
    const { state, stage, boundary } = this;
    const passReport = kindOf(state) === "graph" && this.passReports.find((each) => each.step === step.pass_report);
    const showFunction = (name) => this.go({ function: name });
    const own = payload.diff ? diffDetails(payload.diff, this.change, (change) => this.visit(change), showFunction) : payload.explanation ? explanationDetails(payload.explanation, payload.path, this.missActions) : passReport && passReportDetails(passReport, boundary, this.go);
    const hint = !own && !state.node && h("p", { className: "soft", style: "margin-top:1rem" }, "Click a node to see its attributes, what each pass did to it, and why it is not offloaded, fused or folded.");
    const ofStep = stepDetails(step, state.view, this.go);
    const fault = state.view === "numbers" && toFirstFault(this.firstFault, step.path, this.go);
    fill($("details"), step.numbers?.verdict === "differs" || passReport ? [ofStep, own] : [own, ofStep], fault, hint, !own && !this.status.is_partial && passReportLinks(step.pass_reports.map((path) => this.steps.byPath.get(path)), this.go));
    this.#showSelection(payload, step);
    const pane = stage.main;
    const hits = state.view === "explain" ? [] : search(payload, payload.panes.at(-1), state.find ?? "");
    const byBox = new Map(hits.toReversed().map((id) => [pane.layout.box(id), id])); // a fold stands for its first hit
    this.hits = [...byBox.keys()].filter(Boolean).sort(pane.layout.readingOrder).map((box) => byBox.get(box));
    const picked = listOf(state.picked).map((each) => localId(payload.panes.at(-1), each));
    const why = boundary && marksOf(boundary, payload.panes.at(-1), pane.layout);
    const marked = why?.boxes ?? (picked.length ? picked : this.hits).map((id) => pane.layout.box(id)?.id).filter(Boolean);
    pane.cut = why?.pieces ?? [];
    for (const each of stage.panes) each.found = each === pane && marked.length ? new Set(marked) : null;
    showFound(hits.length, this.hits, this.selection.id, state);
  }

  #showSelection(payload, step) {
    const { state, selection } = this;
    this.stage.select(selection.id, selection.side);
    const actions = { select: (id) => this.select(id, selection.side, true), toggle: state.view === "explain" ? null : (id) => this.toggle(id), read: (name) => this.go({ function: name, view: "text", node: null }) };
    fill($("inspector"), this.boundary && chosenSection(this.boundary, step.path, this.go), inspect(payload, selection, actions));
    if (this.status.is_partial) return $("inspector").append(h("p", { className: "soft" }, NOT_YET));
    const [atNode, { boundary }] = [$("node-boundaries"), this];
    const nodes = selection.id ? operatorsOf(payload.panes[selection.side], selection.id) : [];
    if (atNode && nodes.length) {
      this.#passReports(step).then((passReports) => fill(atNode, operatorSections(passReports, nodes, boundary, step, this.go)), (error) => showAlert(error.message));
    }
    if ($("suggest") && !isOffline) fill($("suggest"), suggestSection(this.#chosenOperators(), this.suggest));
    const [placement, history, kernels] = [$("placement"), $("history"), $("kernels")];
    // A group has no history, so it shows the kernel of its last operator.
    const computed = history ? state.node : nodes.at(-1);
    if (kernels && computed) this.#history(computed).then((trail) => trail && fill(kernels, kernelSections(trail, this.go)), (error) => showAlert(error.message));
    if (!history) return;
    const show = (trail) => {
      if (trail && placement) fill(placement, placementSection(trail, step, this.missActions));
      if (trail) fill(history, historySection(trail, this.go));
    };
    this.#history(state.node).then(show, (error) => showAlert(error.message));
  }

  // An edge that no pass has a reason for is as good as the paper behind it.
  async #clicked(id, side, edge) {
    const { stage, state } = this;
    const step = this.steps.byPath.get(state.step);
    if (!edge || !step.pass_reports.length || this.status.is_partial || stage.panes[side] !== stage.main || state.view === "explain") return this.select(id, side);
    document.body.ariaBusy = true;
    const passReports = await this.#passReports(step).catch(() => []);
    if (state !== this.state) return;
    const boundary = boundaryAt(edge, passReports, stage.payload.panes[side], stage.main.layout);
    this.beforeClick = state.node;
    return boundary ? this.go({ node: siteOf(boundary).edgePath.at(-1), why: keyOf(boundary), picked: null, side: null }) : this.select(id, side);
  }

  select(id, side = this.stage.shown.length - 1, reveals = false) {
    const node = id && stableIdOf(this.stage.payload.panes[side], id);
    this.beforeClick = this.state.node;
    return this.go({ node, picked: null, side: id && side < this.stage.shown.length - 1 ? "left" : null, ...(reveals && { camera: null }) });
  }

  #chosenOperators() {
    const { state, selection, stage } = this;
    return state.picked ? listOf(state.picked) : selection.id ? operatorsOf(stage.payload.panes[selection.side], selection.id) : [];
  }

  // Adds a node or a group to those that a pattern is wanted for, or takes it out.
  pick(id, side) {
    const pane = this.stage.payload.panes[side];
    const operators = id ? operatorsOf(pane, id) : [];
    if (!operators.length) return;
    const picked = operators.reduce((listed, each) => toggled(listed, each), this.#chosenOperators().join(","));
    return this.go({ picked, node: stableIdOf(pane, id), side: null });
  }

  // A double click. Its first click has selected the box, which must not cost the selection before it.
  open(id) {
    if (/^(fold|group):/.test(id)) return this.toggle(id, this.beforeClick ? { node: this.beforeClick } : {});
    if (id && this.state.glance) return this.fit();
    if (id && this.state.view === "numbers") return this.goToView("diff");
  }

  // An offline file holds no layout for each single group or fold, so there all of its kind go together.
  toggle(id, also = {}) {
    const { state, stage } = this;
    if (state.view === "explain") return;
    const [isFold, group] = [id.startsWith("fold:"), id.split("#")[0]];
    const single = isFold ? { opened: toggled(state.opened, group) } : { collapsed: toggled(state.collapsed, group) };
    const kind = stage.payload.panes.flatMap((pane) => pane.groups).find((each) => each.id === group)?.kind;
    const collapse = kind === "region" ? "region" : "composite,fused";
    const unfolded = kindOf(state) === "diff" ? { whole: true } : { repeats: null, glance: null };
    const all = isFold ? unfolded : { collapse: state.collapse === collapse ? null : collapse, collapsed: null };
    return this.go({ ...(isFold && state.node === id && { node: null }), ...also, ...(this.holds(single) ? single : all) });
  }

  // All of it; and pressed again, back to a size that can be read.
  fit() {
    const { state, stage } = this;
    if (state.glance) return this.go({ glance: null, opened: null });
    if (state.view !== "explain" && stage.wholeScale < READABLE && this.holds({ glance: true })) return this.go({ glance: true, opened: null });
    stage.fit();
    stage.reveal(this.selection.id, this.selection.side, false);
  }

  nextHit(direction = 1) {
    const at = this.hits.indexOf(this.selection.id);
    if (this.hits.length) this.select(this.hits.at(at < 0 ? Math.min(direction, 0) : (at + direction) % this.hits.length), undefined, true);
  }

  // The sites of the changes in the function on screen, in the order in which they are read.
  #sites(changes) {
    const sites = changes
      .filter((change) => change.drawn_in === this.stage.payload.function)
      .flatMap((change) => change.sites.map(([left, right]) => ({ change, id: right ?? left, side: Number(right !== null) })));
    for (const site of sites) site.box = this.stage.panes[site.side].layout.box(site.id);
    const distinct = new Map(sites.filter((site) => site.box).map((site) => [`${site.side} ${site.id}`, site]));
    return [...distinct.values()].sort((a, b) => this.stage.main.layout.readingOrder(a.box, b.box));
  }

  #revealFirstChange() {
    const [first] = this.#sites(this.stage.payload.diff.changes.filter((change) => !change.consequence));
    if (first) this.stage.reveal(first.id, first.side, true);
  }

  #advance(changes, direction) {
    const sites = this.#sites(changes);
    const at = sites.findIndex((site) => site.id === this.selection.id && site.side === this.selection.side);
    const site = sites.at(at < 0 ? Math.min(direction, 0) : (at + direction) % sites.length);
    this.change = site?.change ?? changes[0];
    return site ? this.select(site.id, site.side, true) : this.render();
  }

  async visit(change) {
    const index = this.stage.payload.diff.changes.indexOf(change);
    if (change.drawn_in && change.drawn_in !== this.stage.payload.function) await this.go({ function: change.drawn_in, node: null });
    this.#advance([this.stage.payload.diff.changes[index]], 1);
  }

  // The next search hit, change, site of a miss, or match.
  next(direction) {
    const { state, stage } = this;
    if (this.drawn !== state) return;
    if (state.view === "explain") return $(direction > 0 ? "next-site" : "previous-site")?.click();
    if (state.find) return this.nextHit(direction);
    if (this.boundary) return visit(nextSite(this.boundary, direction), this.go);
    if (stage.payload.diff) this.#advance(stage.payload.diff.changes.filter((change) => !change.consequence), direction);
  }
}
