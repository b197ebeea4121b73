// Names a node in a sentence as the step on screen names it, and makes the name a link to the node.
import { alone, code, h, nameNodesBy, soft } from "passlens/dom";
import { localId, nodeOf } from "passlens/nodes";

/** @import { Child } from "./dom.mjs" */
/** @import { ViewPayload } from "./messages" */
/** @import { Go } from "./panels/misses.mjs" */

/** @type {(words: Child, title: string, action: () => void) => HTMLElement} Unlike a button, it flows with the text. */
function nodeLink(words, title, action) {
  const onkeydown = (/** @type {KeyboardEvent} */ event) => void (event.key === "Enter" && action());
  return h("a", { className: "node", role: "link", tabIndex: 0, title, onclick: alone(action), onkeydown }, words);
}

/**
 * A node that is not in the picture keeps the name that the sentence gave it, with the step that has that name.
 * @param {ViewPayload} payload
 * @param {boolean} isDrawn whether the payload's picture is on screen
 * @param {Go} go
 */
export function nameNodesAs(payload, isDrawn, go) {
  nameNodesBy((reference, words) => {
    const [, step, stableId] = /^(\S*) (.*)$/s.exec(reference) ?? [];
    const side = payload.panes.findLastIndex((pane) => localId(pane, stableId));
    const pane = payload.panes[side];
    const node = pane && nodeOf(pane, localId(pane, stableId) ?? "");
    const place = { node: stableId, picked: null, side: null, frame: null };
    if (!node) {
      const when = step !== payload.path && soft(step ? ` at step ${step}` : " inside the pass");
      return [nodeLink(words, "", () => go({ ...place, view: "graph", ...(step && { step }) })), when];
    }
    const isLeft = side < payload.panes.length - 1;
    const name = node.printed ? code(node.printed) : ["the ", code(node.title), " of ", code(`@${node.printedIn}`)];
    const visit = () => go({ ...place, side: isLeft && "left", ...(!isDrawn && { view: "graph" }) });
    return nodeLink(name, `${node.title} in @${node.printedIn}`, visit);
  });
}
