// Everything about the selected node, group or block.
import { code, h, link, plural, prose, soft } from "passlens/dom";
import { allNodes, blockOf, callsIn, groupNumber, groupsAround, holdersOf, nodeOf } from "passlens/nodes";

/** @import { Child } from "../dom.mjs" */
/** @import { GroupRow, NodeHistory, PanePayload, ViewPayload } from "../messages" */
/** @import { GraphNode } from "../nodes.mjs" */
/** @import { Selection } from "../selection.mjs" */
/** @import { Go } from "./misses.mjs" */

/**
 * @typedef {object} Actions
 * @property {(id: string | null) => void} select
 * @property {(name: string) => void} read shows a function's text
 * @property {(id: string) => (() => void) | null} opening makes the action that opens a box, if that is closed
 */

const MAX_LINKS = 40;
const MAX_LISTED_OPERATORS = 16;

/** @param {string[][]} rows each is a name, a value, and optionally the value in full, as a tooltip */
function table(rows) {
  const filled = rows.filter(([, value]) => value);
  const cells = filled.map(([name, value, title = ""]) =>
    h("tr", null, h("th", null, name), h("td", { title }, code(value))),
  );
  return h("table", { className: "mono" }, cells);
}

/** @type {(payload: ViewPayload, key: string) => Child} */
function attributes(payload, key) {
  const rows = Object.entries(payload.attrs[key] ?? {}).map(([name, pair]) => [name, ...pair]);
  return rows.length && [h("h3", null, "Attributes"), table(rows)];
}

/** @type {(title: string, items: Child[]) => Child} */
const section = (title, items) =>
  items.length && [
    h("h3", null, title),
    items.slice(0, MAX_LINKS).map((item) => h("p", null, item)),
    items.length > MAX_LINKS && soft(`and ${items.length - MAX_LINKS} more`),
  ];

/** @type {(text: string, actions: Actions) => Child} */
const heading = (text, { select }) =>
  h(
    "h2",
    null,
    code(text),
    h("button", { className: "link", "aria-label": "Deselect", onclick: () => select(null) }, "×"),
  );

/** @type {(groups: GroupRow[], actions: Actions) => Child} */
const inside = (groups, { select }) =>
  section(
    "Inside",
    groups.map((group) => link(group.title, () => select(group.id))),
  );

/** @type {(payload: ViewPayload, pane: PanePayload, node: GraphNode, actions: Actions) => Child} */
function nodeSections(payload, pane, node, actions) {
  const nodeLink = (/** @type {GraphNode | null} */ other) =>
    other && [link(other.title, () => actions.select(other.id)), soft(` ${other.printed} ${other.type[0]}`)];
  const users = allNodes(pane).filter((other) => other.inputs.includes(node.id));
  const kernel = payload.kernels[node.kernel];
  return [
    table([
      ["name", node.printed],
      ["function", `@${node.printedIn}`],
      ["layer", node.layer],
      ["in full", node.fullLayer],
      ["type", ...node.type],
      ["TIR", kernel && `@${kernel.name}, ${kernel.kind}`],
      ["span", node.span === (node.fullLayer || node.layer) ? "" : node.span],
    ]),
    node.isPlaceholder &&
      h("p", { className: "edit" }, "A placeholder: the dump omitted this constant, or one that it was computed from."),
    h("div", { id: "placement" }),
    h("div", { id: "kernels" }),
    h("div", { id: "node-boundaries" }),
    kernel && [
      h("h3", null, "TIR"),
      h("pre", { id: "tir", className: "listing", tabIndex: 0 }, kernel.text),
      link("Read it at full width", () => actions.read(kernel.name)),
    ],
    h("div", { id: "suggest" }),
    attributes(payload, node.attrs),
    section(
      "Inputs",
      node.inputs.map((id, position) => [soft(`${position} `), nodeLink(nodeOf(pane, id))]),
    ),
    section("Users", users.map(nodeLink)),
    inside(groupsAround(pane, node.group), actions),
  ];
}

/** @type {(pane: PanePayload, id: string, actions: Actions) => Child} A few operators by name, or many by kind. */
function contentOf(pane, id, actions) {
  const calls = callsIn(pane, id);
  const misses = pane.marks.filter(([kind, node]) => kind === "miss" && holdersOf(pane, node).includes(id));
  const listed = calls.map((node) => [link(node.title, () => actions.select(node.id)), soft(` ${node.printed}`)]);
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { title } of calls) counts.set(title, (counts.get(title) ?? 0) + 1);
  const counted = [...counts].sort((a, b) => b[1] - a[1]).map(([title, count]) => [code(title), soft(` ×${count}`)]);
  return [
    section(
      plural(misses.length, "miss", "misses"),
      misses.map(([, node, title]) => [
        link(title, () => actions.select(node)),
        soft(` at ${nodeOf(pane, node)?.title}`),
      ]),
    ),
    section(plural(calls.length, "operator"), calls.length > MAX_LISTED_OPERATORS ? counted : listed),
  ];
}

/** @type {(payload: ViewPayload, selection: Selection, actions: Actions) => Child} */
export function inspect(payload, { id, side, loss, elsewhere }, actions) {
  const pane = payload.panes[side];
  const node = id === null ? null : nodeOf(pane, id);
  const history = h("div", { id: "history" });
  const lost =
    loss &&
    h(
      "p",
      { id: "loss", className: "edit" },
      "The selected node is not at this step. ",
      prose(loss),
      node && " This is in its place.",
    );
  if (node) return [heading(node.title, actions), lost, nodeSections(payload, pane, node, actions), history];
  if (id === null) {
    const moved = elsewhere && h("p", null, `It is in @${elsewhere}.`);
    return (lost || moved) && [heading("Not here", actions), lost, moved, history];
  }
  const [group, ...outer] = groupsAround(pane, groupNumber(pane, id));
  const [block, open] = [blockOf(pane, id), actions.opening(id)];
  const content = [
    open && h("p", null, h("button", { id: "open-box", onclick: open }, "Open")),
    contentOf(pane, id, actions),
  ];
  if (!group) {
    const ofLayer = block?.kind === "layer" && [h("div", { id: "node-boundaries" }), h("div", { id: "suggest" })];
    return block && [heading(block.title || "A layer", actions), content, ofLayer];
  }
  return [
    heading(group.title, actions),
    table([["function", group.function && `@${group.function}`]]),
    content,
    group.function && h("div", { id: "kernels" }),
    h("div", { id: "node-boundaries" }),
    h("div", { id: "suggest" }),
    attributes(payload, group.attrs),
    inside(outer, actions),
  ];
}

/** @type {(history: NodeHistory, go: Go) => Child} */
export const kernelSections = ({ kernels }, go) =>
  kernels.map(({ name, text, calls, passes }) => [
    h("h3", null, "Kernel"),
    h("p", null, h("b", { className: "mono" }, name), ` is ${text}.`),
    calls.map((call) => h("p", null, prose(call))),
    passes.map(({ step, name: pass, action }) =>
      h(
        "p",
        null,
        link(`${step} ${pass}`, () => go({ view: "diff", step, side: null })),
        soft(` ${action}`),
      ),
    ),
  ]);

/** @type {(history: NodeHistory, go: Go) => Child} */
export function historySection({ steps, entries }, go) {
  const rows = entries.map(({ step, name, changes }) => [
    link(`${step} ${name}`, () => go({ view: "diff", step, side: null })),
    changes.map((text) => h("div", null, text)),
  ]);
  return (
    Object.keys(steps).length > 1 &&
    section("What each pass did to it", rows.length ? rows : [soft("No pass touched it.")])
  );
}
