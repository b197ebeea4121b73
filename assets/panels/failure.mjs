// The card of a step that failed: TVM's message, where it raises, what matters, and what to do.
import { h, link, prose } from "passlens/dom";

/** @import { Child } from "../dom.mjs" */
/** @import { FailureCard } from "../messages" */
/** @import { Go } from "./misses.mjs" */

/** @type {(title: string, text: string, className?: string) => Child} */
const folded = (title, text, className = "") =>
  text && h("details", null, h("summary", null, title), h("pre", { className, tabIndex: 0 }, text));

/** @type {(failure: FailureCard, go: Go | null) => Child} With `go`, it has a link to the node. */
export const failureCard = ({ title, line, whole, sections, script, state }, go) => [
  h("h3", null, title),
  h(
    "div",
    { className: "card", id: "failure" },
    h("p", { className: "bad mono" }, line),
    folded("TVM's whole message", whole),
    sections.map(([heading, lines]) => [h("h4", null, heading), lines.map((words) => h("p", null, prose(words)))]),
    go &&
      state.node &&
      h(
        "p",
        null,
        link("Show the node", () => go({ ...state, side: null, frame: null })),
      ),
    folded("A script that shows it", script, "listing"),
  ),
];
