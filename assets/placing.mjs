// Decides where the camera stands when a picture arrives, so that the user keeps their place.
import { boxesInView, frameOf, isInside, READABLE, showFrame } from "passlens/canvas/framing";
import { Detail } from "passlens/levels";
import { nearestId, stableIdOf } from "passlens/nodes";
import { kindOf, viewOf } from "passlens/state";

/** @import { ViewPayload } from "./messages" */
/** @import { Selection } from "./selection.mjs" */
/** @import { State } from "./state.mjs" */
/** @import { Box, Camera, Scene, Stage } from "./types" */

/**
 * @typedef {object} Arrival
 * @property {boolean} [restores] the state's frame says where to look, as after Back; otherwise the last picture does
 * @property {string} [anchor] the id of the box that has been opened or closed
 */

/** @type {(state: State) => string} Equal for states that differ only in their selection and their frame. */
const pictureOf = (state) => JSON.stringify([viewOf(state), state.view, state.present, state.fit]);

/** @type {(payload: ViewPayload, state: State) => string} Equal for the same boxes, whoever opened their blocks. */
const drawingOf = (payload, state) =>
  pictureOf({ ...state, level: undefined, fit: undefined }) +
  [payload.level, state.fit, new Detail(payload, state).open.toSorted()];

/** @type {(state: State) => string} */
const detailOf = ({ level, open, view, present, fit }) => [level, open, view, present, fit].join();

export class Placing {
  /** @type {Map<string, { cameras: Camera[], node?: string }>} Since the user last moved a camera. For an action's inverse. */
  #trail = new Map();
  /** @type {{ state: State, selection: Selection } | null} */
  #shown = null;

  /** @param {Stage} stage */
  constructor(stage) {
    this.stage = stage;
  }

  forget() {
    this.#trail.clear();
  }

  /** The state's fields for what is in view. Fit and Explain place their cameras by themselves. */
  frame(/** @type {State} */ state) {
    return state.fit || kindOf(state) === "explain" ? null : frameOf(this.stage.main, this.stage.baseScale);
  }

  /** @type {(payload: ViewPayload, state: State, selection: Selection, arrival: Arrival) => void} */
  show(payload, state, selection, arrival) {
    const [{ stage }, last] = [this, this.#shown];
    const isNew = !last || payload !== stage.payload || pictureOf(last.state) !== pictureOf(state);
    const before = stage.shown.map(({ layout, area }) => ({ layout, area }));
    const continues = Boolean(last && !stage.payload.explanation && stage.payload.function === payload.function);
    const isExplain = kindOf(state) === "explain";
    this.#shown = { state, selection };
    if (!isNew && (isExplain || state.fit || (state.frame && !arrival.restores))) return;
    if (isNew && last)
      this.#trail.set(drawingOf(stage.payload, last.state), { cameras: stage.cameras, node: last.state.node });
    if (isNew) stage.show(payload, isExplain);
    if (state.fit) stage.showWhole();
    else if (isExplain) this.#showExplanation(last?.state, state, before);
    else if (!state.frame) this.#findPlace(state, selection, continues && last ? last.state : null, before);
    else if (arrival.restores || !continues || !last) this.#restore(state);
    else this.#goOn(last, state, selection, arrival, before);
    const isAlike = continues && !isExplain && last?.state.view === state.view && last?.state.present === state.present;
    stage.settle(isAlike ? before : []);
  }

  /** @type {(earlier: State | undefined, state: State, before: Scene[]) => void} A newer trace may draw the same. */
  #showExplanation(earlier, state, before) {
    const sizes = (/** @type {Scene[]} */ scenes) => scenes.map(({ layout }) => [layout.width, layout.height]).join();
    if (earlier && pictureOf(earlier) === pictureOf(state) && sizes(before) === sizes(this.stage.shown)) return;
    this.#open();
    if (this.stage.main.layout.height * this.stage.main.camera.scale > this.stage.main.height) this.stage.keepFilled();
  }

  /** At the top, or at what the view is about. */
  #open() {
    this.stage.open();
    this.#lead();
  }

  #lead() {
    const { payload, shown, main } = this.stage;
    const changes = shown.flatMap((pane) =>
      pane.layout.pane.marks.slice(0, payload.diff ? undefined : 0).flatMap(([, node]) => {
        const box = pane.layout.box(node);
        return box ? [{ pane, box }] : [];
      }),
    );
    const focus = main.layout.box(payload.focus);
    const first = focus ? { pane: main, box: focus } : changes.sort((a, b) => a.box.y - b.box.y)[0];
    first?.pane.reveal(first.box);
    const failing = payload.explanation && shown[0].layout.nodes.shapes.find((box) => box.style === "failed");
    if (failing) shown[0].reveal(failing);
  }

  #restore(/** @type {State} */ { frame = "", zoom }) {
    if (!showFrame(this.stage.main, this.stage.baseScale, frame, zoom)) this.#open();
  }

  /** @type {(state: State, selection: Selection, earlier: State | null, before: Scene[]) => void} */
  #findPlace(state, { id, side }, earlier, before) {
    const { stage } = this;
    const [pane, box] = [stage.shown[side], stage.shown[side].layout.box(id)];
    const [x, y, scale] = (state.camera ?? "").split("_").map(Number);
    this.forget();
    if (!box && scale > 0 && Number.isFinite(x + y)) {
      stage.cameras = [{ x, y, scale }];
    } else if (!box) {
      this.#open();
    } else if (pane.layout !== before[side]?.layout || !earlier || detailOf(earlier) !== detailOf(state)) {
      stage.open();
      pane.reveal(box);
    } else {
      pane.reveal(box);
    }
  }

  /**
   * What was in view stays in view, and the selection stays at its place on the screen.
   * @type {(last: { state: State, selection: Selection }, state: State, selection: Selection, arrival: Arrival, before: Scene[]) => void}
   */
  #goOn(last, state, selection, arrival, before) {
    const { stage } = this;
    const [{ main }, old, kept] = [stage, before[before.length - 1], this.#trail.get(drawingOf(stage.payload, state))];
    const selected = last.selection.side === before.length - 1 ? old.layout.box(last.selection.id) : undefined;
    const own = stage.shown[selection.side].layout.box(selection.id);
    const isWatched = Boolean(selected && boxesInView(old).includes(selected) && selection.id);
    const isSameDetail = detailOf(last.state) === detailOf(state);
    if (kept) {
      stage.cameras = kept.cameras;
      if (kept.node === state.node) return;
    } else if (last.state.fit) {
      this.#restore(state);
    } else {
      const wasWhole = isInside({ x: 0, y: 0, w: old.layout.width, h: old.layout.height }, old);
      const isAfresh = wasWhole || !isSameDetail;
      if (isAfresh) stage.open();
      if (isAfresh && stage.wholeScale >= READABLE) return;
      const anchor = old.layout.box(arrival.anchor);
      if (wasWhole && !anchor && !isWatched) return this.#lead();
      this.#keepInPlace(old, anchor ? [anchor] : [...(isWatched && selected ? [selected] : []), ...boxesInView(old)], {
        opened: anchor && main.layout.box(arrival.anchor),
        selected: !anchor && isWatched && selection.side === stage.shown.length - 1 ? own : undefined,
      });
      if (!isSameDetail) stage.keepFilled();
      if (!selection.id && (last.state.step !== state.step || last.state.view !== state.view)) this.#lead();
    }
    if (own && !arrival.anchor && (isWatched || last.state.view !== state.view) && main.camera.scale >= READABLE) {
      if (!boxesInView(stage.shown[selection.side]).includes(own) || !kept) stage.shown[selection.side].reveal(own);
    }
  }

  /** @type {(old: Scene, candidates: Box[], own: { opened?: Box, selected?: Box }) => void} */
  #keepInPlace(old, candidates, { opened, selected }) {
    const { main } = this.stage;
    for (const was of candidates) {
      const box =
        opened ?? selected ?? main.layout.box(nearestId(main.layout.pane, stableIdOf(old.layout.pane, was.id)));
      if (!box) continue;
      const share = (was.x + was.w / 2 - old.area.left) / (old.area.right - old.area.left);
      const y = (was.y - old.area.top) * old.area.scale;
      // A box that has been opened moves up until all of it is in view, or its top is at the top.
      const highest = Math.max(30, main.height - 20 - box.h * main.camera.scale);
      const place = opened
        ? { x: main.width / 2, y: Math.min(Math.max(y, 30), highest) }
        : { x: share * main.width, y };
      main.put(box, place);
      return;
    }
  }
}
