// The switches, menus and captions around the picture. They only show the state; `main.mjs` wires them to it.
import { $, fill, h, prose, soft } from "passlens/dom";

/** @import { StepRow, ViewPayload } from "../messages" */
/** @import { Field, State } from "../state.mjs" */

/** @type {Field[]} */
export const SWITCHES = ["weights", "repeats", "misses", "whole", "prelude", "unchanged"];
/** @type {Field[]} */
export const MENUS = ["against", "collapse"];

const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ ($(id));

/**
 * @param {State} state
 * @param {StepRow} step
 * @param {string} narration the tour's text for this stop
 */
export function showControls(state, step, narration) {
  document.body.classList.toggle("presenting", Boolean(state.present));
  for (const element of document.querySelectorAll("[data-for]")) {
    const views = element.getAttribute("data-for")?.split(" ");
    element.toggleAttribute("hidden", !views?.includes(state.view ?? ""));
  }
  $("misses-label").hidden ||= !step.explained_by;
  for (const tab of $("tabs").querySelectorAll("[data-view]")) {
    tab.ariaSelected = String(tab.getAttribute("data-view") === state.view);
  }
  for (const name of SWITCHES) input(name).checked = Boolean(state[name]);
  for (const name of MENUS) input(name).value = state[name] ?? "";
  if (input("search").value !== (state.find ?? "")) input("search").value = state.find ?? "";
  $("fit").ariaPressed = String(Boolean(state.glance));
  $("said").textContent = narration;
}

/**
 * @param {ViewPayload} payload
 * @param {State} state
 * @param {(name: string) => boolean} canShow
 */
export function showFunctions(payload, state, canShow) {
  const prelude = new Set(state.prelude ? [] : payload.prelude);
  const option = (/** @type {string} */ name) => {
    const [selected, disabled] = [name === payload.function, !canShow(name)];
    return h("option", { value: name, selected, disabled }, `@${name}`, disabled && " (not in this file)");
  };
  const [first, ...rest] = payload.functions.filter((name) => !prelude.has(name) || name === payload.function);
  fill($("function"), [first, ...rest.sort(new Intl.Collator("en", { numeric: true }).compare)].map(option));
  $("prelude-label").hidden = !payload.prelude.length;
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
    .filter((finding, at, all) => all.findIndex((other) => other.code === finding.code) === at)
    .slice(0, state.present ? 3 : 0)
    .map(({ code, message }) => h("p", null, h("b", { className: "bad" }, code), " ", prose(message)));
  const firstLines = caption.slice(0, state.view === "numbers" ? 2 : 1).map((line) => [" ", prose(line)]);
  const lines = isOneLine ? [":", firstLines, findings] : caption.map((line) => h("p", null, prose(line)));
  $("caption").className = isOneLine && !state.present ? "one-line" : "";
  $("caption").title = caption.map((line) => line.pieces.map((piece) => piece.text).join("")).join("\n");
  fill($("caption"), title, lines);
}

/**
 * @param {number} count how many nodes were found
 * @param {string[]} boxes the boxes that show those nodes
 * @param {string | null} selected
 * @param {State} state
 */
export function showFound(count, boxes, selected, state) {
  const place = selected === null ? 0 : boxes.indexOf(selected) + 1;
  fill($("found"), state.find && soft(place ? `${place} of ${boxes.length}` : `${count} found`));
}
