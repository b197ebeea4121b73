// The switches, menus and captions around the picture. They only show the state; `main.mjs` wires them to it.
import { $, fill, h, prose, soft } from "passlens/dom";

/** @import { EditStatus, StepRow, ViewPayload } from "../messages" */
/** @import { Field, State } from "../state.mjs" */

/** @type {Field[]} */
export const SWITCHES = ["weights", "unchanged"];
/** @type {Field[]} */
export const MENUS = ["against"];

const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ ($(id));

/**
 * @param {State} state
 * @param {string} narration the tour's text for this stop
 */
export function showControls(state, narration) {
  document.body.classList.toggle("presenting", Boolean(state.present));
  document.body.dataset.view = state.view;
  for (const element of document.querySelectorAll("[data-for]")) {
    const views = element.getAttribute("data-for")?.split(" ");
    element.toggleAttribute("hidden", !views?.includes(state.view ?? ""));
  }
  for (const tab of $("tabs").querySelectorAll("[data-view]")) {
    tab.ariaSelected = String(tab.getAttribute("data-view") === state.view);
  }
  for (const name of SWITCHES) input(name).checked = Boolean(state[name]);
  for (const name of MENUS) input(name).value = state[name] ?? "";
  if (input("search").value !== (state.find ?? "")) input("search").value = state.find ?? "";
  $("fit").ariaPressed = String(Boolean(state.fit));
  $("said").textContent = narration;
}

/**
 * @param {ViewPayload} payload
 * @param {(name: string) => boolean} canShow
 */
export function showFunctions(payload, canShow) {
  const prelude = new Set(payload.prelude);
  const option = (/** @type {string} */ name) => {
    const [selected, disabled] = [name === payload.function, !canShow(name)];
    return h("option", { value: name, selected, disabled }, `@${name}`, disabled && " (not in this file)");
  };
  const [first = payload.function, ...rest] = payload.functions.filter((name) => !prelude.has(name));
  const own = [first, ...rest.sort(new Intl.Collator("en", { numeric: true }).compare)];
  fill($("function"), own.map(option), prelude.size && h("optgroup", { label: "Prelude" }, [...prelude].map(option)));
  $("function").hidden = payload.functions.length < 2;
}

/**
 * In presenter mode there is no side panel, so the caption also lists the step's findings.
 * @param {ViewPayload} payload
 * @param {State} state
 * @param {StepRow} step
 */
export function showCaption({ heading, caption }, state, step) {
  const isOneLine = state.view !== "explain";
  const title = h("b", null, isOneLine && !state.against && !step.comparison ? step.name : heading);
  const findings = step.findings
    .filter((finding, at, all) => all.findIndex((other) => other.title === finding.title) === at)
    .slice(0, state.present ? 3 : 0)
    .map(({ title, message }) => h("p", null, h("b", { className: "bad" }, `${title}:`), " ", prose(message)));
  const firstLines = caption.slice(0, state.view === "numbers" ? 2 : 1).map((line) => [" ", prose(line)]);
  const lines = isOneLine ? [":", firstLines, findings] : caption.map((line) => h("p", null, prose(line)));
  $("caption").className = isOneLine && !state.present ? "one-line" : "";
  $("caption").title = caption.map((line) => line.pieces.map((piece) => piece.text).join("")).join("\n");
  fill($("caption"), title, lines);
}

/** @type {(editing: EditStatus | null, returnTo: (doc: string) => void) => void} Says what a fix has just changed. */
export function showApplied(editing, returnTo) {
  const undo = editing && h("button", { id: "undo", onclick: () => returnTo(editing.earlier_id) }, "Undo");
  fill($("applied"), editing?.applied && [h("span", null, prose(editing.applied)), undo]);
}

/** @type {(at: number, count: number, noun: string) => void} Where the user is among the stops that `n` leads through. */
export function showFound(at, count, noun) {
  fill(
    $("found"),
    noun && soft(at < 0 ? `${count} ${noun}` : `${at + 1} of ${count}${noun === "found" ? "" : ` ${noun}`}`),
  );
}

/** @type {(payload: ViewPayload, hasPasses: boolean) => import("../dom.mjs").Child} While nothing is selected. */
export function thingsToTry({ level, panes }, hasPasses) {
  const key = (/** @type {string} */ text) => h("kbd", null, text);
  const hints = [
    panes.some((pane) => pane.marks.some(([kind]) => kind === "miss")) &&
      "Click a red label to see why a pattern misses.",
    level === "operator" ? "Click a node to see what each pass did to it." : "Double-click a box to open it.",
    hasPasses && ["Press ", key("←"), " and ", key("→"), " to watch each pass happen."],
    ["Press ", key("s"), " to present, and ", key("?"), " for all keys."],
  ];
  return [
    h("h3", null, "Try this"),
    h(
      "ul",
      { id: "hints" },
      hints.map((hint) => hint && h("li", null, hint)),
    ),
  ];
}
