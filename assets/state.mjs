// The one view state. It lives in the URL, and the screen, every export and the offline file are drawn from it.

/** @import { Bookmark, ViewRequest } from "./messages" */

/**
 * @typedef {"doc" | "step" | "view" | "function" | "against" | "entry" | "miss" | "match" | "site" | "stop"} PlaceField
 * @typedef {"weights" | "repeats" | "whole" | "misses" | "glance" | "collapse" | "collapsed" | "opened"} PictureField
 * @typedef {"node" | "why" | "side" | "picked" | "find" | "camera" | "prelude" | "unchanged" | "present"} OtherField
 * @typedef {PlaceField | PictureField | OtherField} Field
 * @typedef {Exclude<ViewRequest["kind"], "boundaries">} DrawnKind
 * @typedef {Partial<Record<Field, string>>} State
 * @typedef {Partial<Record<Field, string | number | boolean | null | undefined>>} Changes
 */

/** @type {PlaceField[]} A change to one of these is an entry in the browser's history. */
const PLACE = ["doc", "step", "view", "function", "against", "entry", "miss", "match", "site", "stop"];
/** @type {PictureField[]} */
export const PICTURE = ["opened", "collapsed", "misses", "weights", "repeats", "whole", "collapse", "glance"];
/** @type {Changes} A change of step clears these fields, whose values belong to one step. */
const OF_ONE_STEP = { entry: null, miss: null, match: null, site: null, opened: null, collapsed: null, side: null };
/** @type {Record<string, DrawnKind>} */
const KINDS = { diff: "diff", textdiff: "diff", explain: "explain", numbers: "numbers" };

/** @type {() => State} */
export const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @type {(state: State, changes: Changes) => State} Fields that are off or empty are left out. */
export const withFields = (state, changes) =>
  Object.fromEntries(
    Object.entries({ ...state, ...changes })
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => [name, value === true ? "1" : String(value)]),
  );

/**
 * The state after some changes. A new picture drops the camera; the viewer then keeps the selection in place.
 * @param {State} state
 * @param {Changes} changes
 */
export function changed(state, changes) {
  const isNewStep = changes.step !== undefined && changes.step !== state.step;
  const isNewFunction = changes.function !== undefined && changes.function !== state.function;
  const next = withFields(state, {
    ...(isNewStep && OF_ONE_STEP),
    ...(isNewFunction && { opened: null, collapsed: null }),
    ...(changes.node !== undefined && { why: null }),
    ...changes,
  });
  const fields = /** @type {Field[]} */ ([...PLACE, ...PICTURE, "present"]);
  const isNewPicture = fields.some((name) => next[name] !== state[name]);
  return isNewPicture ? withFields(next, { camera: changes.camera }) : next;
}

/**
 * @param {State} state
 * @param {boolean} [replaces] whether to replace the history's last entry, even for a new place
 */
export function writeState(state, replaces = false) {
  const before = readState();
  const isNewPlace = !replaces && PLACE.some((name) => state[name] !== before[name]);
  // The query is dropped, so that the token leaves the address bar. A cookie holds the token by now.
  const address = `${location.href.split(/[?#]/)[0]}#${new URLSearchParams(state)}`;
  if (address !== location.href) {
    history[isNewPlace ? "pushState" : "replaceState"](null, "", address);
  }
}

/** @type {(text: string | undefined) => string[]} */
export const listOf = (text) => (text ? text.split(",") : []);

/** @type {(text: string | undefined, item: string) => string} */
export function toggled(text, item) {
  const items = listOf(text);
  return (items.includes(item) ? items.filter((other) => other !== item) : [...items, item]).join(",");
}

/** @type {(state: State) => DrawnKind} The text views show a picture too. */
export const kindOf = (state) => KINDS[state.view ?? ""] ?? "graph";

/**
 * The request for a state. It has only the fields that affect the picture, so equal pictures share one answer.
 * @param {State} state
 * @returns {Partial<ViewRequest>}
 */
export function viewOf(state) {
  const number = (/** @type {string | undefined} */ text) => (/^\d{1,9}$/.test(text ?? "") ? Number(text) : null);
  const [kind, { step }] = [kindOf(state), state];
  if (kind === "explain") {
    const [entry, miss, match, site] = [state.entry, state.miss, state.match, state.site].map(number);
    return { kind, step, entry, miss, match, site: site ?? 0 };
  }
  const ofKind = {
    diff: { against: state.against ?? null, whole: Boolean(state.whole) },
    graph: { repeats: Boolean(state.repeats), misses: Boolean(state.misses) },
    numbers: {},
  }[kind];
  return {
    kind,
    step,
    function: state.function ?? null,
    weights: Boolean(state.weights),
    glance: Boolean(state.glance),
    collapsed: [...listOf(state.collapse), ...listOf(state.collapsed)],
    opened: listOf(state.opened),
    ...ofKind,
  };
}

/** @type {(state: State) => ViewRequest["boundary"]} For exports only: the page marks the boundary by itself. */
export function boundaryOf({ why }) {
  const [, step, rank, site] = /^([\d.]+)_(\d{1,9})_(\d{1,9})$/.exec(why ?? "") ?? [];
  return step ? [step, Number(rank), Number(site)] : null;
}

/** @type {(state: State, text?: string) => Bookmark} A bookmark omits the document's id and the presenter's fields. */
export const bookmarkOf = (state, text = "") => ({
  state: /** @type {Record<string, string>} */ (withFields(state, { doc: null, present: null, stop: null })),
  view: /** @type {ViewRequest} */ (viewOf(state)),
  text,
});
