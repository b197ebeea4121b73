// The results of executing a step: its verdict, and links to the first wrong node in the graph and in the diff.
import { h, link, prose, soft } from "passlens/dom";

/** @import { NumbersCard } from "../messages" */
/** @import { Changes } from "../state.mjs" */

const TONES = { same: "good", differs: "bad", unchecked: "edit" };

/** @type {(card: NumbersCard) => HTMLElement} */
export const numbersMark = (card) =>
  h("small", { className: `verdict ${TONES[card.verdict]}`, title: card.line }, card.mark);

/**
 * @param {NumbersCard} card
 * @param {string} step
 * @param {string | undefined} view
 * @param {(changes: Changes) => void} go
 */
export function numbersDetails(card, step, view, go) {
  const show = (/** @type {string} */ wanted, /** @type {string} */ text) => {
    const place = wanted === "diff" ? card.in_diff : card.in_graph;
    const changes = {
      step,
      function: null,
      node: null,
      side: null,
      against: null,
      frame: null,
      ...place,
      view: wanted,
    };
    return (
      view !== wanted &&
      h(
        "p",
        null,
        link(text, () => go(changes)),
      )
    );
  };
  return [
    h("h3", null, "Numbers"),
    h(
      "div",
      { className: "card", id: "numbers" },
      h("b", { className: TONES[card.verdict] }, card.verdict),
      h("p", null, card.line),
      card.details.map(([label, words]) => h("p", null, soft(`${label}: `), prose(words))),
      card.is_executed && [
        show("numbers", "Show the graph coloured by error"),
        step !== "0" && show("diff", "Show the change in the diff"),
      ],
    ),
  ];
}

/** @type {(verify: (() => void) | null) => import("../dom.mjs").Child} For a trace in which no step was executed. */
export const notExecuted = (verify) => [
  h("p", null, "No step has been executed, so nothing is known of the numbers."),
  verify
    ? h("p", null, h("button", { id: "verify", onclick: verify }, "Execute every step"))
    : h("p", null, "Record it with ", h("code", null, "--verify"), "."),
];

/** @type {(fault: Changes | null, step: string, go: (changes: Changes) => void) => import("../dom.mjs").Child} */
export const toFirstFault = (fault, step, go) =>
  fault &&
  fault.step !== step &&
  h(
    "p",
    null,
    link(`Step ${fault.step} is the first that differs`, () => go({ side: null, frame: null, ...fault })),
  );
