// What keys and clicks do. Each action changes the state, which the viewer then draws.
import { boxesInView, READABLE } from "passlens/canvas/framing";
import { $ } from "passlens/dom";
import { blockIn, Detail } from "passlens/levels";
import { holdersOf, operatorsOf, stableIdOf } from "passlens/nodes";
import { keyOf, nextSite, siteOf, visit } from "passlens/panels/boundaries";
import { ONLY_ENTRY, toMiss } from "passlens/panels/misses";
import { listOf, toggled, withFields } from "passlens/state";
import { marksIn } from "passlens/walk";
import { boundaryAt } from "passlens/why";

/** @import { EdgeClick } from "./canvas/wires.mjs" */
/** @import { ChangeCard } from "./messages" */
/** @import { Changes } from "./state.mjs" */
/** @import { Viewer } from "./types" */

const ZOOM = 1.3;
// A pinch opens the box under the pointer above this multiple of the picture's own scale, and closes it below that.
const [OPENS_AT, CLOSES_AT] = [1.35, 0.6];
const PINCH_PAUSE_MS = 500;

export class Actions {
  /** @type {string | undefined} The selection before the first click of a double one. */
  #beforeClick;
  /** @type {{ from: string, changes: Changes, anchor: string }[]} What zooming out has closed, for zooming in again. */
  #closed = [];
  #pinchedAt = 0;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
  }

  get #detail() {
    return new Detail(this.viewer.stage.payload, this.viewer.state);
  }

  get #hasLevels() {
    const { drawn, state, stage } = this.viewer;
    return drawn === state && (state.view !== "explain" || Boolean(stage.payload.explanation?.is_whole));
  }

  /** A step that is no pattern pass has nothing to explain, so it opens as a graph. */
  goToStep(/** @type {string} */ step) {
    const { state, steps } = this.viewer;
    const leavesExplain = state.view === "explain" && !steps.byPath.get(step)?.explained;
    return this.viewer.go({ step, ...(leavesExplain && { view: "graph" }) });
  }

  goToFunction(/** @type {string} */ name) {
    return this.viewer.go({ function: name, among: null });
  }

  /** Explain opens on the selection's miss, and Numbers on the first step that differs. */
  async goToView(/** @type {string} */ view) {
    const { viewer } = this;
    const { state, step, firstFault } = viewer;
    if (view === "numbers" && state.view !== view && firstFault && step.numbers?.verdict !== "differs") {
      return viewer.go({ function: null, side: null, frame: null, ...firstFault });
    }
    if (view !== "explain" || !step.explained_by) return viewer.go({ view, side: null });
    document.body.ariaBusy = "true";
    const own = state.node && state.view !== view && (await this.#missOf(state.node));
    return viewer.go({ view, side: null, step: step.explained_by, ...own });
  }

  /** The miss that is marked on the selection, or else the one that keeps it on the host. */
  async #missOf(/** @type {string} */ stableId) {
    const { stage, selection, step, drawn, state } = this.viewer;
    const marks = drawn === state && selection.id ? marksIn(stage.payload, "miss", selection.side, selection.id) : [];
    if (marks[0]?.[3]) return toMiss(marks[0][3]);
    const history = await this.viewer.history(stableId).catch(() => null);
    const reason = history?.placements[step.placed_by ?? ""]?.reason;
    return reason?.miss && reason.step
      ? toMiss([reason.step, reason.miss.entry, reason.miss.rank, reason.miss.site])
      : {};
  }

  stepBy(/** @type {number} */ direction) {
    const { state, steps, step } = this.viewer;
    if (state.stop) return this.playStop(Number(state.stop) + direction);
    const next = steps.neighbour(step.path, direction, Boolean(state.present));
    return next && this.goToStep(next.path);
  }

  /** A stop that names only a step keeps the blocks that are open. */
  playStop(/** @type {number} */ stop) {
    const { viewer } = this;
    const bookmark = viewer.tour.stops[stop];
    if (!bookmark) return undefined;
    const { step, view, ...place } = bookmark.state;
    if (!Object.keys(place).length) return viewer.go({ step, view, present: true, stop });
    return viewer.jump(withFields(bookmark.state, { doc: viewer.state.doc, present: true, stop }));
  }

  /** @type {(click: { id?: string, adds: boolean, edge?: EdgeClick, mark?: string }, side: number) => unknown} */
  click({ id, adds, edge, mark }, side) {
    this.#beforeClick = this.viewer.state.node;
    if (adds) return id && this.#pick(id, side);
    if (id && mark) return this.#goThrough(mark, side, id);
    return edge ? this.#clickEdge(id, side, edge) : this.select(id ?? null, side);
  }

  /** @type {(kind: string, side: number, box: string) => unknown} One miss needs no list: it opens in Explain. */
  #goThrough(kind, side, box) {
    const { payload } = this.viewer.stage;
    const [[, node, , miss, match], ...others] = marksIn(payload, kind, side, box);
    if (match !== null) return this.viewer.go({ ...ONLY_ENTRY, match });
    const place = { node: stableIdOf(payload.panes[side], node), picked: null, find: null };
    if (miss && (payload.explanation || !others.length)) return this.viewer.go({ ...place, ...toMiss(miss) });
    const isLeft = side < payload.panes.length - 1;
    return this.viewer.go({ ...place, side: isLeft && "left", among: `${kind} ${side} ${box}`, frame: null });
  }

  /** @type {(id: string | undefined, side: number, edge: EdgeClick) => Promise<void>} */
  async #clickEdge(id, side, edge) {
    const { viewer } = this;
    const { stage, state, step } = viewer;
    const mayBeBoundary = step.pass_reports.length && !viewer.isPartial && side === stage.shown.length - 1;
    if (!mayBeBoundary || state.view === "explain") return this.select(id ?? null, side);
    document.body.ariaBusy = "true";
    const reports = await viewer.passReports(step).catch(() => []);
    if (state !== viewer.state) return undefined;
    const boundary = boundaryAt(edge, reports, stage.payload.panes[side], stage.main.layout);
    if (!boundary) return this.select(id ?? null, side); // such an edge is as good as the paper behind it
    return viewer.go({ node: siteOf(boundary).edgePath.at(-1), why: keyOf(boundary), picked: null, side: null });
  }

  /** @type {(id: string | null, side: number, reveals?: boolean) => Promise<void>} */
  select(id, side, reveals = false) {
    const { panes } = this.viewer.stage.payload;
    const [node, isLeft] = [id && stableIdOf(panes[side], id), Boolean(id) && side < panes.length - 1];
    return this.viewer.go({ node, picked: null, side: isLeft && "left", ...(reveals && { frame: null }) });
  }

  /** The operators that a pattern is wanted for. */
  get picked() {
    const { state, selection, stage } = this.viewer;
    if (state.picked) return listOf(state.picked);
    return selection.id ? operatorsOf(stage.payload.panes[selection.side], selection.id) : [];
  }

  /** @type {(id: string, side: number) => unknown} Adds a box's operators to the picked ones, or takes them out. */
  #pick(id, side) {
    const pane = this.viewer.stage.payload.panes[side];
    const operators = /^(section|block):/.test(id) ? [] : operatorsOf(pane, id);
    const picked = operators.reduce(toggled, this.picked.join());
    return operators.length && this.viewer.go({ picked, node: stableIdOf(pane, id), side: null });
  }

  /** Whether a box stands for several nodes, and can be opened. */
  isClosed(/** @type {string | null | undefined} */ id) {
    const boxes = this.viewer.stage.shown.map(({ layout }) => layout.byId.get(id ?? ""));
    return this.#hasLevels && boxes.some((box) => box?.id.includes(":") && box.labels[0][3] !== "frame");
  }

  /** @type {(id: string, side?: number, also?: Changes) => Promise<void>} */
  open(id, side = -1, also = {}) {
    const { panes } = this.viewer.stage.payload;
    const pane = side < 0 ? panes.findLast((own) => Object.hasOwn(own.blocks, id)) : panes[side];
    return this.viewer.go({ ...also, ...this.#detail.opening(pane ?? panes[0], id) }, { anchor: id });
  }

  /** @type {(id: string | undefined, side: number) => unknown} Its first click must not cost the selection before it. */
  doubleClick(id, side) {
    const { state, stage } = this.viewer;
    if (!id || !this.#hasLevels) return undefined;
    const [pane, earlier] = [stage.payload.panes[side], { node: this.#beforeClick ?? null }];
    if (this.isClosed(id)) return this.open(id, side, earlier);
    if (id.includes(":")) return this.viewer.go({ ...earlier, ...this.#detail.closing(pane, id) }, { anchor: id });
    if (this.#detail.level === "block") return this.open(id, side);
    return state.view === "numbers" ? this.goToView("diff") : state.fit && this.viewer.go({ frame: null });
  }

  goToLevel(/** @type {string} */ level) {
    const detail = this.#detail;
    const { stage, selection } = this.viewer;
    const followsSelection = level === "model" || stage.isInView(selection.id, selection.side);
    return this.viewer.go(detail.at(level), { anchor: followsSelection ? undefined : blockIn(detail.last ?? "") });
  }

  /** Leaves only these sections and blocks open. */
  goBackTo(/** @type {string[]} */ open) {
    const detail = this.#detail;
    return this.viewer.go(detail.with(open), { anchor: blockIn(detail.last ?? "") });
  }

  /** How far the user has zoomed in since the picture arrived. */
  get #zoomed() {
    return this.viewer.stage.main.camera.scale / this.viewer.stage.restScale;
  }

  /** Names the picture that is on screen, as far as opening and closing go. */
  get #opened() {
    const { level, open, payload } = this.#detail;
    return [payload.path, payload.function, level, open].join();
  }

  /** Opens the selected box, or the closed box nearest to the middle. Where nothing is closed, it zooms. */
  zoomIn() {
    const { stage, selection } = this.viewer;
    if (!this.#hasLevels || this.#zoomed < 0.99) return stage.zoom(ZOOM);
    const undone = this.#closed.pop();
    if (undone?.from === this.#opened) return this.viewer.go(undone.changes, { anchor: undone.anchor });
    const { layout } = stage.main;
    const inView = boxesInView(stage.main).map((box) => box.id);
    const { last, level } = this.#detail;
    const isInLast = (/** @type {string} */ id) => !last || holdersOf(layout.pane, id).includes(blockIn(last));
    const candidates = [layout.box(selection.id)?.id ?? "", ...inView.filter(isInLast)];
    const id = candidates.find((box) => inView.includes(box) && this.isClosed(box));
    if (id) return this.open(id);
    return level === "block" ? this.goToLevel("operator") : stage.zoom(ZOOM);
  }

  async zoomOut() {
    const { viewer } = this;
    const detail = this.#hasLevels && this.#zoomed <= 1.01 ? this.#detail : null;
    if (!detail?.out) return viewer.stage.zoom(1 / ZOOM);
    const { stage, selection } = viewer;
    if (selection.id && stage.isInView(selection.id, selection.side)) {
      const pane = stage.shown[selection.side];
      detail.preferBlockOf(
        pane.layout.pane,
        selection.id,
        boxesInView(pane).map((box) => box.id),
      );
    }
    const { level, open, chosen } = withFields(viewer.state, { level: detail.payload.level });
    const [changes, anchor] = [{ level, open: open ?? null, chosen: chosen ?? null }, blockIn(detail.last ?? "")];
    await viewer.go(detail.out, { anchor });
    this.#closed.push({ from: this.#opened, changes, anchor });
  }

  /** @type {(factor: number, id: string | undefined) => boolean} True if the pinch opens or closes a block instead. */
  pinch(factor, id) {
    if (performance.now() - this.#pinchedAt < PINCH_PAUSE_MS) return true; // the rest of the same gesture
    const opens = factor > 1 && this.#zoomed * factor > OPENS_AT && this.isClosed(id);
    const last = factor < 1 && this.#zoomed * factor < CLOSES_AT && this.#hasLevels && this.#detail.last;
    if (opens && id) this.open(id);
    else if (last) this.viewer.go(this.#detail.out ?? {}, { anchor: blockIn(last) });
    else return false;
    this.#pinchedAt = performance.now();
    return true;
  }

  /** All of it, at the model level unless it can be read as it is; and pressed again, back. */
  fit() {
    const { state, stage } = this.viewer;
    if (state.fit) return this.viewer.go({ fit: null });
    const isEnough = state.view === "explain" || stage.wholeScale >= READABLE || !this.viewer.holds({ fit: "model" });
    return this.viewer.go({ fit: isEnough ? "all" : "model" });
  }

  /** Goes through the sites of one change of the diff. */
  async visit(/** @type {ChangeCard} */ change) {
    const { viewer } = this;
    const among = `card ${viewer.stage.payload.diff?.changes.indexOf(change)}`;
    if (viewer.state.among !== among) await viewer.go({ among, find: null, node: null });
    return change.sites.length ? this.next(1) : change.drawn_in && viewer.go({ function: change.drawn_in });
  }

  /** The next search hit, mark, change, site of a miss or of a boundary, or match. */
  next(/** @type {number} */ direction) {
    const { viewer } = this;
    const { state, boundary, stage } = viewer;
    if (viewer.drawn !== state) return undefined;
    if (state.view === "explain") return $(direction > 0 ? "next-site" : "previous-site")?.click();
    if (boundary && !state.find) return visit(nextSite(boundary, direction), viewer.go);
    const stop = viewer.walk.advance(direction);
    if (!stop) return undefined;
    const elsewhere = stop.function !== stage.payload.function && { function: stop.function };
    return viewer.go({ ...elsewhere, node: stop.node, side: stop.isLeft && "left", picked: null, frame: null });
  }
}
