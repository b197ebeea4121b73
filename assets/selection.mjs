// Finds the selected node in a view. The URL holds the node's stable id, and its history says where it is.
import { nearestId } from "passlens/nodes";

/** @import { NodeHistory, Prose, ViewPayload } from "./messages" */

/**
 * @typedef {object} Selection
 * @property {string | null} id in the pane at `side`
 * @property {number} side
 * @property {Prose | null} [loss] why the node is gone at this step; `id` then stands in for it
 * @property {string | null} [elsewhere] the function that has the node, if the drawn function does not
 */

/**
 * @param {ViewPayload} payload
 * @param {{ node?: string, side?: string }} state
 * @param {() => Promise<NodeHistory | null>} askHistory
 * @returns {Promise<Selection>}
 */
export async function findSelection(payload, state, askHistory) {
  const last = payload.panes.length - 1;
  if (!state.node) return { id: null, side: last };
  for (const side of state.side ? [0, last] : [last, 0]) {
    const id = nearestId(payload.panes[side], state.node);
    if (id) return { id, side };
  }
  // An explanation draws the module part way through its pass, and the history has only whole steps.
  const found = payload.explanation ? null : (await askHistory())?.steps[payload.path];
  if (!found) return { id: null, side: last };
  const isHere = found.function === payload.function;
  return { id: isHere ? found.node : null, side: last, loss: found.loss, elsewhere: isHere ? null : found.function };
}
