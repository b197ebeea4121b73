// The file that a tour is saved in. Version 1 was a bare list of stops, whose states held cameras and folds.
import { withFields } from "passlens/state";

/** @import { Bookmark, StepRow } from "./messages" */

const FORMAT = "passlens-tour";

/** @type {(stops: Bookmark[], model: string, steps: StepRow[]) => string} */
export function tourFile(stops, model, steps) {
  const named = stops.map((stop) => ({ ...stop, pass: steps.find(({ path }) => path === stop.state.step)?.name }));
  return JSON.stringify({ format: FORMAT, version: 2, model, stops: named }, null, 1);
}

/** @type {(stop: Bookmark) => Bookmark} Each way of showing less becomes the level that has replaced it. */
function fromVersion1({ text, state }) {
  const { collapse, collapsed, opened, repeats, glance, whole, misses, prelude, camera, ...rest } = state;
  const isDiff = rest.view?.endsWith("diff");
  const detailed = isDiff && !whole ? null : "operator";
  const level = glance || repeats ? "model" : collapse || collapsed ? "block" : detailed;
  // The selection finds the place. Without one, the camera does, as long as it looks at the same operators.
  const place = level === "operator" ? { camera: !rest.node && camera } : { frame: level && rest.node };
  const kept = withFields(rest, { level, ...place });
  return { text, state: /** @type {Record<string, string>} */ (kept) };
}

/**
 * @type {(text: string, model: string, steps: StepRow[]) => Bookmark[]}
 * @throws {SyntaxError} with the reason, for a file that is no tour of this model
 */
export function stopsIn(text, model, steps) {
  const file = JSON.parse(text);
  const isVersion1 = Array.isArray(file);
  /** @type {(Bookmark & { pass?: string })[]} */
  const stops = isVersion1 ? file : file?.format === FORMAT && file.stops;
  const isText = (/** @type {unknown} */ value) => typeof value === "string";
  const isStop = (/** @type {any} */ stop) =>
    isText(stop?.text) && isText(stop.state?.step) && Object.values(stop.state).every(isText);
  if (!Array.isArray(stops) || !stops.every(isStop)) throw new SyntaxError("It is JSON of another kind.");
  if (file.version > 2) throw new SyntaxError("A later passlens saved it.");
  if (!isVersion1 && file.model !== model) throw new SyntaxError("It was made for another model.");
  return stops.map(({ text: words, state, pass }) => {
    const fitting = steps.filter(({ name, path }) => (pass ? name === pass : path === state.step));
    const step = (fitting.find(({ path }) => path === state.step) ?? fitting[0])?.path;
    if (!step) throw new SyntaxError(`It has a stop at ${pass ?? `step ${state.step}`}, which this run lacks.`);
    const stop = { text: words, state: { ...state, step } };
    return isVersion1 ? fromVersion1(stop) : stop;
  });
}
