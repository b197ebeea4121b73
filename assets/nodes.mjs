// Reads the node and group tables of a pane.

/** @import { GroupRow, PanePayload } from "./messages" */

/**
 * @param {PanePayload} pane
 * @param {string} id
 */
export function nodeOf(pane, id) {
  if (!Object.hasOwn(pane.nodes, id)) return null;
  const [stableId, title, kind, printed, printedIn, layer, type, attrs, span, inputs, group, target, ...rest] =
    pane.nodes[id];
  const [isPlaceholder, kernel, fullLayer] = rest;
  return {
    id,
    stableId,
    title,
    kind,
    printed,
    printedIn,
    layer,
    type,
    attrs,
    span,
    inputs,
    group,
    target,
    isPlaceholder,
    kernel,
    fullLayer,
  };
}

/** @typedef {NonNullable<ReturnType<typeof nodeOf>>} GraphNode */

/** @type {(pane: PanePayload) => GraphNode[]} */
export const allNodes = (pane) => Object.keys(pane.nodes).flatMap((id) => nodeOf(pane, id) ?? []);

/**
 * The group with this number and the groups around it, innermost first.
 * @param {PanePayload} pane
 * @param {number} number
 * @returns {GroupRow[]}
 */
export const groupsAround = (pane, number) =>
  number < 0 ? [] : [pane.groups[number], ...groupsAround(pane, pane.groups[number].parent)];

/**
 * A collapsed group may be drawn as several boxes, whose ids go on after a `#`.
 * @param {PanePayload} pane
 * @param {string} id
 */
export const groupNumber = (pane, id) => pane.groups.findIndex((group) => group.id === id.split("#")[0]);

/**
 * The id that a box has at every step. Folds and the parts of a pattern have only their own ids.
 * @param {PanePayload} pane
 * @param {string} id
 */
export const stableIdOf = (pane, id) =>
  nodeOf(pane, id)?.stableId ?? pane.groups[groupNumber(pane, id)]?.stable_id ?? id;

/**
 * The stable ids of the operators that a box stands for: one node, or the calls in a group.
 * @param {PanePayload} pane
 * @param {string} id
 */
export function operatorsOf(pane, id) {
  const group = pane.groups[groupNumber(pane, id)];
  const isMeant = (/** @type {GraphNode} */ node) =>
    node.id === id || (group && groupsAround(pane, node.group).includes(group));
  return allNodes(pane)
    .filter((node) => node.kind === "call" && isMeant(node))
    .map((node) => node.stableId);
}

/** @type {WeakMap<PanePayload, Map<string, string>>} */
const indexes = new WeakMap();

/**
 * The id that a node or group has in this pane, if it is there.
 * @param {PanePayload} pane
 * @param {string} stableId
 */
export function localId(pane, stableId) {
  let index = indexes.get(pane);
  if (!index) {
    const unnamed = pane.layout.nodes.map(([id]) => id).filter((id) => !Object.hasOwn(pane.nodes, id));
    index = new Map(unnamed.map((id) => [id, id]));
    for (const [id, [key]] of Object.entries(pane.nodes)) index.set(key, id);
    for (const group of pane.groups) index.set(group.stable_id, group.id);
    indexes.set(pane, index);
  }
  return index.get(stableId);
}
