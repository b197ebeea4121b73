// Finds the nodes of a pane by the words in the search box.
import { allNodes, groupsAround } from "passlens/nodes";

/** @import { PanePayload, ViewPayload } from "./messages" */
/** @import { GraphNode } from "./nodes.mjs" */

const TARGET = "target:";

/**
 * A word may begin anywhere but inside another: `add` finds `nn.bias_add`, and not `padding`.
 * @param {string} word
 */
function occurrenceOf(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(/^[a-z]/.test(word) ? `(?<![a-z])${escaped}` : escaped);
}

/**
 * Every word must be a node's name, or occur in its operator, layer, type, attributes or groups.
 * @param {ViewPayload} payload
 * @param {PanePayload} pane
 * @param {string} query
 */
export function search(payload, pane, query) {
  const words = query.toLowerCase().replaceAll('"', "").split(/\s+/).filter(Boolean);
  if (!words.length) return [];
  const nodes = allNodes(pane);
  const attributes = new Map(
    Object.entries(payload.attrs).map(([key, attrs]) => [
      key,
      Object.entries(attrs).map(([name, [text]]) => `${name}=${text.replace(/[" ]/g, "")}`),
    ]),
  );

  /** @param {GraphNode} node */
  function textOf(node) {
    const groups = node.kind === "call" ? groupsAround(pane, node.group).map((group) => group.title) : [];
    const layer = node.fullLayer || node.layer;
    const parts = [node.title, node.printed, layer, node.type[0], node.span, attributes.get(node.attrs), groups];
    const kernel = payload.kernels[node.kernel];
    return [...parts, kernel && `call_tir @${kernel.name} ${kernel.kind}`].flat().join(" ").toLowerCase();
  }

  /** @type {(word: string) => (node: GraphNode) => boolean} */
  function testFor(word) {
    if (word.startsWith(TARGET)) {
      return (node) => node.kind === "call" && (node.target.toLowerCase() || "host") === word.slice(TARGET.length);
    }
    const isNamed = (/** @type {GraphNode} */ node) =>
      node.printed.toLowerCase() === word || (node.fullLayer !== "" && node.layer.toLowerCase() === word);
    if (nodes.some(isNamed)) return isNamed; // so that %1 does not find %12, nor a short name a part of another layer's
    const occurrence = occurrenceOf(word);
    return (node) => occurrence.test(textOf(node));
  }

  const tests = words.map(testFor);
  return nodes.filter((node) => tests.every((test) => test(node))).map((node) => node.id);
}
