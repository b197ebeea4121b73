// Shows what the route says. Every action changes the route, and then this draws it.
import { ask, isOffline } from "passlens/backend";
import { diffDetails, explanationDetails, stepDetails } from "passlens/details";
import { $, fill, h, prose, showAlert, showProgress, soft } from "passlens/dom";
import { fateSection, historySection, inspect } from "passlens/inspector";
import { legendEntry, look } from "passlens/look";
import { search } from "passlens/nodes";
import { readRoute, toggled, viewOf, writeRoute } from "passlens/route";
import { Stage } from "passlens/stage";
import { Steps } from "passlens/steps";
import { textView } from "passlens/text";

const SLOW_MS = 250;
const FOR_ONE_STEP = { entry: null, miss: null, match: null, opened: null, collapsed: null, side: null };

export class Viewer {
  route = {};
  turn = 0;
  stage = new Stage({ onSelect: (id, side) => this.select(id, side), onOpen: (id) => this.toggle(id) });
  go = (changes, replace) => {
    const isNewStep = changes.step !== undefined && changes.step !== this.route.step;
    writeRoute({ ...(isNewStep && FOR_ONE_STEP), ...changes }, replace);
    return this.render();
  };

  async load(status) {
    const summary = await ask(status, { topic: "summary" });
    const isSameDocument = this.status?.id === status.id;
    this.steps = new Steps(summary, (step) => this.goToStep(step), isSameDocument ? this.steps.expanded : null);
    this.status = status;
    if (!isSameDocument) this.drawn = null;
    document.title = `${summary.source} · passlens`;
    $("source").textContent = summary.source;
    $("engine").textContent = summary.engine;
    $("edit").disabled = !status.pipeline;
    fill($("notes"), summary.notes.map((note) => h("p", null, note)));
    const others = this.steps.all.filter((step) => step.status !== "unchanged" || !step.path.includes("."));
    fill($("against"), h("option", { value: "" }, "Against the step before"), others.map((step) => h("option", { value: step.path }, `Against ${step.path} ${step.name}`)));
    const route = readRoute();
    const opening = status.step ? { view: "graph", step: status.step } : summary.opening;
    if (!this.steps.byPath.has(route.step)) writeRoute({ function: status.function, ...opening, ...(route.view && { view: route.view }) }, true);
    await this.render();
  }

  // A step that is no pattern pass has nothing to explain, so it opens as a graph.
  goToStep(step) {
    const leavesExplain = this.route.view === "explain" && !this.steps.byPath.get(step).explained;
    return this.go({ step, ...(leavesExplain && { view: "graph", node: null }) });
  }

  goToView(view) {
    const explained = view === "explain" && this.steps.explainedNear(this.route.step);
    const keepsNode = view !== "explain" && this.route.view !== "explain" && !this.route.side;
    return this.go({ view, side: null, ...(explained && { step: explained.path }), ...(!keepsNode && { node: null }) });
  }

  stepBy(direction) {
    const step = this.steps.neighbour(this.route.step, direction, Boolean(this.route.present));
    if (step) this.goToStep(step.path);
  }

  async render() {
    if (!this.steps) return;
    const turn = ++this.turn;
    const route = (this.route = { view: "graph", ...readRoute() });
    const step = this.steps.byPath.get(route.step) ?? this.steps.top.at(-1);
    route.step = step.path;
    this.#showControls(route, step);
    const slow = setTimeout(() => showProgress("Laying out"), SLOW_MS);
    try {
      await this.#showView(route, step, () => turn === this.turn);
    } catch (error) {
      if (turn === this.turn) showAlert(error.message);
    } finally {
      clearTimeout(slow);
      if ($("progress").firstChild.textContent === "Laying out") showProgress("");
    }
    if (turn === this.turn) document.body.dataset.shown = `${route.view} ${route.step}`;
  }

  #showControls(route, step) {
    document.body.classList.toggle("presenting", Boolean(route.present));
    for (const element of document.querySelectorAll("[data-for]")) element.hidden = !element.dataset.for.split(" ").includes(route.view);
    for (const tab of $("tabs").querySelectorAll("[data-view]")) tab.ariaSelected = tab.dataset.view === route.view;
    for (const name of ["weights", "repeats", "whole"]) $(name).checked = Boolean(route[name]);
    for (const name of ["against", "collapse"]) $(name).value = route[name] ?? "";
    if (document.activeElement !== $("search")) $("search").value = route.find ?? "";
    this.steps.render(step.path);
  }

  async #showView(route, step, isCurrent) {
    const isDrawing = ["graph", "diff"].includes(route.view) || (route.view === "explain" && step.explained);
    if (!isDrawing) {
      fill($("inspector"));
      fill($("details"), stepDetails(step, this.go));
    }
    if (route.view === "overview") {
      const data = { doc: this.status.id, revision: this.status.revision, theme: look.name };
      while (!$("chart-list")) await new Promise(requestAnimationFrame);
      return dash_clientside.set_props("chart-request", { data });
    }
    if (route.view === "explain" && !isDrawing) {
      $("stage").hidden = $("legend").hidden = true;
      return fill($("caption"), "No pattern pass ran at this step. Give --patterns, or define patterns in the source, and choose its step.");
    }
    const payload = await ask(this.status, { topic: isDrawing ? "view" : "text", view: viewOf(route) });
    if (!isCurrent()) return;
    this.#showFunctions(payload);
    if (!isDrawing) return fill($("text"), textView(payload));
    this.#showCaption(payload, route, step);
    if (payload !== this.stage.payload || route.present !== this.drawn?.present || !this.drawn) await this.#draw(payload, route);
    this.#showSides(payload, step);
    if (route.view === "explain") return;
    for (const direction of [1, -1]) {
      const next = this.steps.neighbour(step.path, direction, Boolean(route.present));
      if (next) ask(this.status, { topic: "view", view: viewOf({ ...route, step: next.path, opened: "", collapsed: "" }) }).catch(() => {});
    }
  }

  #showFunctions(payload) {
    const prelude = new Set($("prelude").checked ? [] : payload.prelude);
    const names = payload.functions.filter((name) => !prelude.has(name) || name === payload.function);
    fill($("function"), names.map((name) => h("option", { value: name, selected: name === payload.function }, `@${name}`)));
    $("prelude-label").hidden = !payload.prelude.length;
  }

  #showCaption(payload, route, step) {
    const isOneLine = route.view !== "explain";
    const title = isOneLine && !route.against && !step.comparison ? step.name : payload.heading;
    $("caption").className = isOneLine ? "one-line" : "";
    $("caption").title = payload.caption.join("\n");
    fill($("caption"), h("b", null, title), isOneLine ? `: ${payload.caption[0]}` : payload.caption.map((line) => h("p", null, prose(line))));
    const counted = payload.panes.flatMap((pane) => pane.scene.legend);
    const entries = new Map(counted.map(([style, text]) => [text.split(" ×")[0], [style, payload.panes.length > 1 ? text.split(" ×")[0] : text]]));
    fill($("legend"), [...entries.values()].map(legendEntry), payload.left_out.filter((line) => line.includes("placeholder")).map((line) => soft(line)));
  }

  // The selected node keeps its place on screen, under the id that it has at the new step.
  async #draw(payload, route) {
    const { stage, drawn } = this;
    const continues = drawn && drawn.view !== "explain" && route.view !== "explain" && drawn.present === route.present && stage.payload.function === payload.function;
    const direction = !continues || drawn.step === route.step ? 0 : ([1, -1].find((each) => this.steps.neighbour(drawn.step, each)?.path === route.step) ?? NaN);
    let carry = continues ? stage.carrier(payload, route.against ? 0 : direction) : null;
    const isCarried = continues && route.node && route.node === this.selectedNode && !route.side;
    if (isCarried && direction !== 0 && (Number.isNaN(direction) || !carry(route.node))) {
      const { stops } = await (this.followed ?? { stops: [] });
      const [before, selected] = [carry, route.node];
      carry = (id) => (id === selected ? stops.find((stop) => stop.step === route.step)?.node : before(id));
    }
    if (route !== this.route) return;
    stage.show(payload, route.view, carry, isCarried && route.node, Boolean(route.present) && direction !== 0);
    if (isCarried) this.route = { ...route, node: writeRoute({ node: carry(route.node) }, true).node };
    else if (route.node) stage.reveal(route.node, this.#side);
    this.drawn = route;
    this.change = null;
    if (route.view === "diff" && !this.route.node && (!continues || direction !== 0 || drawn.view !== "diff")) this.#revealFirstChange();
  }

  get #side() {
    return this.route.side ? 0 : this.stage.shown.length - 1;
  }

  #showSides(payload, step) {
    const own = payload.changes ? diffDetails(payload, this.change, (change) => this.visit(change)) : payload.explanation && explanationDetails(payload.explanation, this.go);
    const hint = !own && !this.route.node && h("p", { className: "soft", style: "margin-top:1rem" }, "Click a node to see its attributes, what each pass did to it, and why it is or is not offloaded.");
    fill($("details"), own, stepDetails(step, this.go), hint);
    this.#showSelection(payload);
    const pane = this.stage.main;
    const hits = this.route.view === "explain" ? [] : search(payload, payload.panes.at(-1), this.route.find ?? "");
    this.hits = [...new Set(hits.map((id) => pane.scene.box(id)).filter(Boolean))].sort((a, b) => a.y - b.y).map((box) => box.id);
    for (const each of this.stage.panes) each.found = each === pane && this.hits.length ? new Set(this.hits) : null;
    const place = this.hits.indexOf(this.route.node) + 1;
    $("found").textContent = this.route.find ? (place ? `${place} of ${this.hits.length}` : `${hits.length} found`) : "";
  }

  #showSelection(payload) {
    const { route, stage } = this;
    const [id, side] = [route.node, this.#side];
    this.selectedNode = id;
    this.followed = null;
    stage.select(id, side);
    const select = (each) => this.select(each, side, true);
    fill($("inspector"), id && inspect(payload, payload.panes[side], id, { select, toggle: (each) => this.toggle(each) }));
    const around = route.side ? stage.partner(id, 0) : id;
    if (isOffline || !around || !$("history") || route.view === "explain") return;
    const followed = (this.followed = ask(this.status, { topic: "node", view: { step: route.step, function: payload.function, around } }).catch(() => ({ stops: [] })));
    followed.then(({ stops, fate }) => {
      if (followed !== this.followed || !$("history")) return;
      fill($("fate"), fateSection(fate, this.go));
      fill($("history"), historySection(stops, this.go));
    });
  }

  select(id, side = this.stage.shown.length - 1, reveals = false) {
    if (id && reveals) this.stage.reveal(id, side);
    return this.go({ node: id, side: id && side < this.stage.shown.length - 1 ? "left" : null });
  }

  toggle(id) {
    if (isOffline || !id || this.route.view === "explain") return;
    const [key, group] = [id.startsWith("fold:") ? "opened" : "collapsed", id.split("#")[0]];
    if (/^(fold|group):/.test(id)) this.go({ [key]: toggled(this.route[key], group), node: key === "opened" ? null : group });
  }

  nextHit(direction = 1) {
    const at = this.hits.indexOf(this.route.node);
    if (this.hits.length) this.select(this.hits.at(at < 0 ? Math.min(direction, 0) : (at + direction) % this.hits.length), undefined, true);
  }

  // The sites of the changes in the function on screen, from the top down.
  #sites(changes) {
    const sites = changes
      .filter((change) => change.view === this.stage.payload.function)
      .flatMap((change) => change.sites.map(([left, right]) => ({ change, id: right[0] ?? left[0], side: Number(right.length > 0) })));
    for (const site of sites) site.y = this.stage.panes[site.side].scene.box(site.id)?.y;
    const distinct = new Map(sites.filter((site) => site.y !== undefined).map((site) => [`${site.side} ${site.id}`, site]));
    return [...distinct.values()].sort((a, b) => a.y - b.y);
  }

  #revealFirstChange() {
    const [first] = this.#sites(this.stage.payload.changes.filter((change) => !change.consequence));
    if (first) this.stage.reveal(first.id, first.side);
  }

  #advance(changes, direction) {
    const sites = this.#sites(changes);
    const at = sites.findIndex((site) => site.id === this.route.node && site.side === this.#side);
    const site = sites.at(at < 0 ? Math.min(direction, 0) : (at + direction) % sites.length);
    this.change = site?.change ?? changes[0];
    return site ? this.select(site.id, site.side, true) : this.render();
  }

  async visit(change) {
    const index = this.stage.payload.changes.indexOf(change);
    if (change.view && change.view !== this.stage.payload.function) await this.go({ function: change.view, node: null });
    this.#advance([this.stage.payload.changes[index]], 1);
  }

  nextChange(direction) {
    if (this.route.view === "diff") this.#advance(this.stage.payload.changes.filter((change) => !change.consequence), direction);
    else if (this.route.find) this.nextHit(direction);
  }
}
