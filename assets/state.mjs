// The one view state. It lives in the URL, and the screen, every export and the offline file are drawn from it.

/** @import { ViewRequest } from "./messages" */

/**
 * @typedef {"doc" | "step" | "view" | "function" | "against" | "entry" | "miss" | "match" | "site" | "stop"} PlaceField
 * @typedef {"drop" | "all"} FunnelField the stage whose lost sites are shown; or all the matches, on the whole graph
 * @typedef {"level" | "open" | "chosen" | "fit" | "weights"} DetailField `chosen` is the step at which the user last
 *   opened or closed a block. At any other step, a diff also opens its changes.
 * @typedef {"frame" | "zoom" | "camera"} FrameField See canvas/framing.mjs. Only a tour of version 2 has a `camera`.
 * @typedef {"node" | "why" | "side" | "picked" | "find" | "among" | "unchanged" | "present" | "failed"} OtherField
 * @typedef {PlaceField | FunnelField | DetailField | FrameField | OtherField} Field
 * @typedef {Exclude<ViewRequest["kind"], "boundaries">} DrawnKind
 * @typedef {Partial<Record<Field, string>>} State
 * @typedef {Partial<Record<Field, string | number | boolean | null | undefined>>} Changes
 */

/** @type {Field[]} A change to one of these is an entry in the browser's history. */
const PLACE = ["doc", "step", "view", "function", "against", "entry", "miss", "match", "site", "stop", "level", "open"];
/** @type {Changes} A change of step clears these fields, whose values belong to one step. */
const OF_ONE_STEP = {
  entry: null,
  miss: null,
  match: null,
  site: null,
  drop: null,
  all: null,
  side: null,
  among: null,
};
/** @type {Changes} */
const OF_ONE_FUNCTION = { level: null, open: null, fit: null, frame: null };
/** @type {Record<string, DrawnKind>} */
const KINDS = { diff: "diff", textdiff: "diff", explain: "explain", numbers: "numbers" };
/** @type {NonNullable<ViewRequest["level"]>[]} */
export const LEVELS = ["model", "block", "operator"];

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
 * The state after some changes. `frame: null` asks the viewer to bring the selection into view.
 * @param {State} state
 * @param {Changes} changes
 */
export function changed(state, changes) {
  const isNew = (/** @type {Field} */ name) =>
    changes[name] !== undefined && (changes[name] || undefined) !== state[name];
  const endsFit = [changes.level, changes.open, changes.frame].some((value) => value !== undefined);
  return withFields(state, {
    ...(isNew("step") && OF_ONE_STEP),
    ...(isNew("function") && OF_ONE_FUNCTION),
    ...((isNew("view") || isNew("find")) && { among: null }),
    ...(endsFit && { fit: null }),
    ...(changes.node !== undefined && { why: null }),
    ...changes,
  });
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
    const { level, open } = viewOf({ ...state, view: "graph" });
    return { kind, step, entry, miss, match, site: site ?? 0, ...(state.all && { all_matches: true, level, open }) };
  }
  const isFit = state.fit === "model";
  const level = isFit ? "model" : (LEVELS.find((known) => known === state.level) ?? null);
  return {
    kind,
    step,
    against: (kind === "diff" && state.against) || null,
    function: state.function ?? null,
    weights: Boolean(state.weights),
    level,
    open: level === "model" && !isFit ? listOf(state.open) : [],
    opens_marks: kind === "graph" || !(isFit || (level === "model" && state.chosen === step)),
  };
}

/** @type {(state: State) => ViewRequest["boundary"]} For exports only: the page marks the boundary by itself. */
export function boundaryOf({ why }) {
  const [, step, rank, site] = /^([\d.]+)_(\d{1,9})_(\d{1,9})$/.exec(why ?? "") ?? [];
  return step ? [step, Number(rank), Number(site)] : null;
}

/** @type {(state: State) => Record<string, string>} A bookmark omits the document's id and the presenter's fields. */
export const forBookmark = (state) =>
  /** @type {Record<string, string>} */ (withFields(state, { doc: null, present: null, stop: null, failed: null }));
