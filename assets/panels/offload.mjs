// Shows what is offloaded, why the rest is not, and patterns for the chosen nodes. The server writes the text.
import { card, fill, h, link, plural, prose, soft } from "passlens/dom";
import { fixLines, toMiss } from "passlens/panels/misses";

/** @import { Child } from "../dom.mjs" */
/** @import { CoveragePayload, HostCard, NodeHistory, ReasonCard, StepRow, SuggestReply } from "../messages" */
/** @import { Go, MissActions } from "./misses.mjs" */

/**
 * @typedef {object} Suggest
 * @property {(nodes: string[]) => Promise<SuggestReply>} ask
 * @property {((reply: SuggestReply) => void) | null} edit opens the suggested entries in the editor
 */

/**
 * @param {ReasonCard} reason
 * @param {MissActions} actions
 */
function reasonLines({ text, step, miss }, actions) {
  return [
    h("p", null, prose(text)),
    miss && step && fixLines(miss, step, actions),
    miss &&
      step &&
      h(
        "p",
        null,
        link("Show the pattern beside it", () => actions.go(toMiss([step, miss.entry, miss.rank, miss.site]))),
      ),
  ];
}

/** @type {(history: NodeHistory, step: StepRow, actions: MissActions) => Child} */
export function placementSection(history, step, actions) {
  const placement = step.placed_by && history.placements[step.placed_by];
  if (!placement) return null;
  const { text, reason } = placement;
  return [
    h("h3", null, "Is it offloaded?"),
    h("p", null, prose(text)),
    reason && h("div", { className: "card" }, h("b", { className: "bad" }, reason.title), reasonLines(reason, actions)),
  ];
}

/**
 * A button that asks the server for a pattern, and is then replaced by the pattern's Python.
 * @param {string} label
 * @param {string[]} nodes
 * @param {Suggest} suggest
 */
function suggestion(label, nodes, { ask, edit }) {
  const container = h("div", { className: "suggestion" });
  const show = (/** @type {SuggestReply} */ reply) => {
    const copy = h("button", { onclick: () => navigator.clipboard.writeText(`${reply.python}\n`) }, "Copy");
    const add =
      edit && reply.entries.length && h("button", { onclick: () => edit(reply) }, "Add to the table and edit");
    fill(container, h("pre", null, reply.python), h("p", null, add, " ", copy));
  };
  const onclick = () => {
    fill(container, h("p", null, soft("Counting the matches on TVM…")));
    ask(nodes).then(show, (error) => fill(container, h("p", { className: "bad" }, error.message)));
  };
  return fill(container, h("p", null, h("button", { onclick }, label)));
}

/** @type {(nodes: string[], suggest: Suggest) => Child} */
export const suggestSection = (nodes, suggest) =>
  nodes.length && [
    h("h3", null, "Pattern"),
    suggestion(
      nodes.length > 1 ? `Match these ${plural(nodes.length, "operator")}` : "Match this operator",
      nodes,
      suggest,
    ),
    h("p", null, soft("Shift-click adds an operator, or takes it out.")),
  ];

/** @type {(group: HostCard, number: number, step: string, actions: MissActions) => Child} */
function hostCard({ title, extent, share, reason, places, sites }, number, step, actions) {
  const [[name, node]] = sites;
  const place = { view: "graph", step, function: name, node, find: null, among: `host ${number}`, frame: null };
  return card(
    false,
    () => actions.go(place),
    share !== null && h("i", { className: "bar", style: `width:${Math.max(share * 100, 0.5)}%` }),
    h("b", { className: "mono" }, title),
    " ",
    h("b", { className: "bad" }, reason.title),
    soft(` · ${extent}`),
    reasonLines(reason, actions),
    h("p", { className: "soft" }, places.pieces.length && "at ", prose(places)),
  );
}

/** @type {(coverage: CoveragePayload, actions: MissActions, suggest: Suggest | null) => Child} */
export function coverageView({ step, line, notes, targets, host }, actions, suggest) {
  const row = (/** @type {string} */ tag, /** @type {string[]} */ cells) =>
    h(
      "tr",
      null,
      cells.map((cell) => h(tag, null, cell)),
    );
  const rows = targets.map((cells) => row("td", cells));
  return [
    h("h2", null, line),
    h("table", null, row("th", ["target", "operators", "estimated work", "regions"]), rows),
    h("p", { className: "soft" }, notes.join(" ")),
    host.length && [
      h("h3", null, "On the host, the costliest first"),
      suggest && suggestion("Suggest patterns for these", [], suggest),
      host.map((group, number) => hostCard(group, number, step, actions)),
    ],
  ];
}
