// Reads the node, group and block tables of a pane.

/** @import { GroupRow, PanePayload } from "./messages" */

/**
 * @param {PanePayload} pane
 * @param {string} id
 */
export function nodeOf(pane, id) {
  if (!Object.hasOwn(pane.nodes, id)) return null;
  const [stableId, title, kind, printed, printedIn, layer, type, attrs, span, inputs, group, target, ...rest] =
    pane.nodes[id];
  const [isPlaceholder, kernel, fullLayer, holder] = rest;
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
    holder,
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
 * A region that crosses blocks is drawn as several boxes, whose ids go on after a `#`.
 * @param {PanePayload} pane
 * @param {string} id
 */
export const groupNumber = (pane, id) => pane.groups.findIndex((group) => group.id === id.split("#")[0]);

/**
 * A section, a block or a layer.
 * @param {PanePayload} pane
 * @param {string} id
 */
export function blockOf(pane, id) {
  if (!Object.hasOwn(pane.blocks, id)) return null;
  const [stableId, kind, title, holder, node] = pane.blocks[id];
  return { id, stableId, kind, title, holder, node };
}

/** @type {(pane: PanePayload, id: string) => string} The node that stands for a box. A node stands for itself. */
export const nodeFor = (pane, id) =>
  Object.hasOwn(pane.nodes, id) ? id : (blockOf(pane, id)?.node ?? pane.groups[groupNumber(pane, id)]?.node ?? id);

/**
 * A node or a block, and then all that may be drawn in its place: the node that has it as a chip, its layer, its block
 * and its section.
 * @param {PanePayload} pane
 * @param {string} id
 */
export function holdersOf(pane, id) {
  const user = Object.hasOwn(pane.layout.shown_as, id) ? [pane.layout.shown_as[id]] : [];
  const chain = [id, ...user];
  for (let at = chain[chain.length - 1]; at; chain.push(at)) {
    at = nodeOf(pane, at)?.holder ?? blockOf(pane, at)?.holder ?? "";
  }
  return chain.slice(0, -1);
}

/**
 * The id that a box has at every step. The parts of a pattern have only their own ids.
 * @param {PanePayload} pane
 * @param {string} id
 */
export const stableIdOf = (pane, id) =>
  nodeOf(pane, id)?.stableId ?? blockOf(pane, id)?.stableId ?? pane.groups[groupNumber(pane, id)]?.stable_id ?? id;

/**
 * The operators that a box stands for: one node, or the calls in a group or a block.
 * @param {PanePayload} pane
 * @param {string} id
 */
export function callsIn(pane, id) {
  const [group, block] = [pane.groups[groupNumber(pane, id)], blockOf(pane, id)];
  const isMeant = (/** @type {GraphNode} */ node) =>
    node.id === id ||
    (group ? groupsAround(pane, node.group).includes(group) : block && holdersOf(pane, node.id).includes(id));
  return allNodes(pane).filter((node) => node.kind === "call" && isMeant(node));
}

/** @type {(pane: PanePayload, id: string) => string[]} Their stable ids. */
export const operatorsOf = (pane, id) => callsIn(pane, id).map((node) => node.stableId);

/** @type {WeakMap<PanePayload, Map<string, string>>} */
const indexes = new WeakMap();

/**
 * The id that a node, a group or a block has in this pane, if it is there.
 * @param {PanePayload} pane
 * @param {string} stableId
 */
export function localId(pane, stableId) {
  let index = indexes.get(pane);
  if (!index) {
    const parts = pane.layout.nodes.map(([id]) => id).filter((id) => id.startsWith("part:"));
    index = new Map(parts.map((id) => [id, id]));
    for (const rows of [pane.nodes, pane.blocks]) for (const id in rows) index.set(rows[id][0], id);
    for (const group of pane.groups) index.set(group.stable_id, group.id);
    indexes.set(pane, index);
  }
  return index.get(stableId);
}

/** @type {typeof localId} If a group or a layer is gone, its last node stands for it. */
export const nearestId = (pane, stableId) => localId(pane, stableId) ?? localId(pane, stableId.replace(/^[a-z]+ /, ""));
