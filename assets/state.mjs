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
/** @type {Changes} These hold ids of one step's picture. */
const OF_ONE_STEP = { entry: null, miss: null, match: null, site: null, opened: null, collapsed: null, side: null };
/** @type {Record<string, DrawnKind>} */
const KINDS = { diff: "diff", textdiff: "diff", explain: "explain", numbers: "numbers" };

/** @type {() => State} */
export const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @type {(state: State, changes: Changes) => State} What is off or empty is left out. */
export const withFields = (state, changes) =>
  Object.fromEntries(
    Object.entries({ ...state, ...changes })
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => [name, value === true ? "1" : String(value)]),
  );

/**
 * A camera belongs to one picture. Without one, the viewer keeps the selection where it was on screen.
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
 * @param {boolean} [replaces] the history's last entry, even for a new place
 */
export function writeState(state, replaces = false) {
  const before = readState();
  const isNewPlace = !replaces && PLACE.some((name) => state[name] !== before[name]);
  // Without the query, so the token leaves the address bar. A cookie has it by now.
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
  return (items.includes(item) ? items.filter((each) => each !== item) : [...items, item]).join(",");
}

/** @type {(state: State) => DrawnKind} The text views show a picture too. */
export const kindOf = (state) => KINDS[state.view ?? ""] ?? "graph";

/**
 * What the server is asked for. Only what bears on the picture is in it, so that equal pictures are equal questions.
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
  const own = {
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
    ...own,
  };
}

/** @type {(state: State) => ViewRequest["boundary"]} The page marks it by itself; a file is drawn with it. */
export function boundaryOf({ why }) {
  const [, step, rank, site] = /^([\d.]+)_(\d{1,9})_(\d{1,9})$/.exec(why ?? "") ?? [];
  return step ? [step, Number(rank), Number(site)] : null;
}

/** @type {(state: State, text?: string) => Bookmark} For this document wherever it is opened, presented or not. */
export const bookmarkOf = (state, text = "") => ({
  state: /** @type {Record<string, string>} */ (withFields(state, { doc: null, present: null, stop: null })),
  view: /** @type {ViewRequest} */ (viewOf(state)),
  text,
});
