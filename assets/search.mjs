// Finds the nodes of a pane by the words in the search box.
import { allNodes, groupsAround } from "passlens/nodes";

/** @import { PanePayload, ViewPayload } from "./messages" */
/** @import { GraphNode } from "./nodes.mjs" */

const [TARGET, SHAPE] = ["target:", "shape:"];
const IN_ORDER = new Intl.Collator("en", { numeric: true }); // an id lists positions, from the outermost function inwards

/**
 * A word may begin anywhere but inside another: `add` finds `nn.bias_add`, and not `padding`. Nor does a number end
 * inside another: `layer.1` is not `layer.10`.
 * @param {string} word
 */
function occurrenceOf(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp((/^[a-z]/.test(word) ? "(?<![a-z])" : "") + escaped + (/\d$/.test(word) ? "(?!\\d)" : ""));
}

/** @type {(query: string) => string[]} TVM prints a shape as `(1, 64)`, perhaps inside `Tensor[…, float32]`. */
const wordsOf = (query) =>
  query
    .toLowerCase()
    .replaceAll('"', "")
    .replace(/=\s*[[(]([^\])]*)[\])]/g, (_, items) => `=[${items.replaceAll(" ", "")}]`)
    .replace(/(?:r\.)?tensor[[(](\([^)]*\)),\s*(?:dtype=)?(\w+)[\])]/g, "$1 $2")
    .replace(/(?<!\S)[[(]([\w?*+, ]+)[\])]/g, (_, sizes) => SHAPE + sizes.match(/[^, ]+/g)?.join("x"))
    .split(/\s+/)
    .filter(Boolean);

/**
 * Every word must fit. A word that is a node's name, or is in the name of an operator, means only that. Any other word
 * may occur in a node's layer, type, attributes or groups.
 * @param {ViewPayload} payload
 * @param {PanePayload} pane
 * @param {string} query
 */
export function search(payload, pane, query) {
  const words = wordsOf(query);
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
    if (word.startsWith(SHAPE)) {
      return (node) => node.type[0].toLowerCase().split(/[ (]/).includes(word.slice(SHAPE.length));
    }
    const isNamed = (/** @type {GraphNode} */ node) =>
      node.printed.toLowerCase() === word || (node.fullLayer !== "" && node.layer.toLowerCase() === word);
    if (nodes.some(isNamed)) return isNamed; // so that %1 does not find %12, nor a short name a part of another layer's
    const occurrence = occurrenceOf(word);
    const isOperator = (/** @type {GraphNode} */ node) =>
      node.kind === "call" && occurrence.test(node.title.toLowerCase());
    return nodes.some(isOperator) ? isOperator : (node) => occurrence.test(textOf(node));
  }

  const tests = words.map(testFor);
  const hits = nodes.filter((node) => tests.every((test) => test(node)));
  const calls = hits.filter((node) => node.kind === "call"); // a layer's weights have its name too
  return (calls.length ? calls : hits).map((node) => node.id).sort(IN_ORDER.compare);
}
