// Opening and closing blocks, as changes to the state. `open` lists what is open, in the order in which it was opened.
import { blockOf, holdersOf, nodeFor } from "passlens/nodes";
import { LEVELS, listOf } from "passlens/state";

/** @import { PanePayload, ViewPayload } from "./messages" */
/** @import { Layout } from "./types" */
/** @import { Changes, State } from "./state.mjs" */

const MIN_BLOCKS = 4; // among so few, nobody gets lost
const OPERATORS = "operators:"; // before a block's id: the block shows its operators, and not its layers

/** @type {(entry: string) => string} The section or the block that an entry of `open` is about. */
export const blockIn = (entry) => entry.replace(OPERATORS, "");

/** @type {(pane: PanePayload, id: string) => string[]} What must be open for a node to be drawn, outermost first. */
function pathTo(pane, id) {
  const path = holdersOf(pane, id)
    .filter((holder) => /^(section|block):/.test(holder))
    .reverse();
  return path.length && !/^(section|block):/.test(id) ? [...path, OPERATORS + path[path.length - 1]] : path;
}

export class Detail {
  /**
   * @param {ViewPayload} payload
   * @param {State} state
   */
  constructor(payload, state) {
    const isThere = (/** @type {string} */ entry) => payload.panes.some((pane) => blockOf(pane, blockIn(entry)));
    const asked = state.level === "model" && state.fit !== "model" ? listOf(state.open) : [];
    this.payload = payload;
    this.step = state.step;
    this.open = payload.level === "model" ? [...new Set([...payload.opened, ...asked])].filter(isThere) : [];
    this.last = this.open.at(-1);
  }

  /** The level of the block that was opened last, or else that of the whole graph. */
  get level() {
    if (!this.last || this.last.startsWith("section:")) return this.payload.level;
    return this.last.startsWith(OPERATORS) ? "operator" : "block";
  }

  /** @type {(layout: Layout, boxes: string[]) => { id: string, title: string }[]} The open blocks around these. */
  pathAround({ pane, nodes }, boxes) {
    const blocks = Object.keys(pane.blocks).filter((id) => id.startsWith("block:"));
    if (this.payload.level !== "model" && blocks.length <= MIN_BLOCKS) return [];
    const closed = new Set(this.payload.level === "model" ? nodes.shapes.map((box) => box.id) : []);
    const upToClosed = (/** @type {string[]} */ ids) =>
      ids.filter((_, at) => !ids.slice(0, at + 1).some((id) => closed.has(id)));
    const paths = boxes.map((box) => upToClosed(pathTo(pane, box)));
    const path = paths.find((ids) => ids.includes(blockIn(this.last ?? ""))) ?? paths.find((ids) => ids.length) ?? [];
    return path.flatMap((id) => blockOf(pane, id) ?? []);
  }

  /** @type {(open: string[]) => Changes} */
  with(open) {
    return { level: "model", open: open.join(), chosen: this.payload.diff || this.payload.focus ? this.step : null };
  }

  /** @type {(pane: PanePayload, id: string) => Changes} Opens a closed box. */
  opening(pane, id) {
    if (this.payload.level === "block") return { level: "operator" };
    const path = pathTo(pane, blockOf(pane, id) ? id : nodeFor(pane, id));
    const layers = Object.values(pane.blocks).filter(([, , , holder]) => holder === id);
    if (id.startsWith("block:") && layers.length < 2) path.push(OPERATORS + id);
    const outer = path
      .slice(0, -1)
      .filter((entry) => !this.open.includes(entry) && !(entry === id && layers.length < 2));
    return this.with([...this.open.filter((entry) => entry !== path.at(-1)), ...outer, ...path.slice(-1)]);
  }

  /** @type {(pane: PanePayload, id: string) => Changes} Closes a frame: a section, a block, or a group in a block. */
  closing(pane, id) {
    const isGroup = !/^(section|block):/.test(id);
    if (this.payload.level !== "model") return { level: isGroup ? "block" : "model", open: null };
    const closed = pathTo(pane, isGroup ? nodeFor(pane, id) : id).at(-1) ?? "";
    return this.with(this.open.filter((entry) => entry !== closed && !pathTo(pane, blockIn(entry)).includes(closed)));
  }

  /** @type {(pane: PanePayload, id: string, inView: string[]) => void} A diff opens many blocks, in no telling order. */
  preferBlockOf(pane, id, inView) {
    if (inView.some((box) => holdersOf(pane, box).includes(blockIn(this.last ?? "")))) return;
    const around = pathTo(pane, id).filter((entry) => this.open.includes(entry) && !entry.startsWith("section:"));
    this.open = [...this.open.filter((entry) => !around.includes(entry)), ...around];
    this.last = this.open.at(-1);
  }

  /** @returns {Changes | null} Undoes the last opening. */
  get out() {
    if (this.payload.level === "model") return this.last ? this.with(this.open.slice(0, -1)) : null;
    return { level: LEVELS[LEVELS.indexOf(this.payload.level) - 1], open: null };
  }

  /** @type {(level: string) => Changes} For the block that was opened last; if there is none, for the whole graph. */
  at(level) {
    const block = blockIn(this.last ?? "");
    if (level === "model") return this.with([]);
    if (!block.startsWith("block:")) return { level, open: null };
    const others = this.open.filter((entry) => blockIn(entry) !== block);
    return this.with([...others, block, ...(level === "operator" ? [OPERATORS + block] : [])]);
  }

  /** @type {(pane: PanePayload, id: string) => Changes} Opens a node's block in place of the others. */
  revealing(pane, id) {
    if (this.payload.level === "block") return { level: "operator" };
    const block = blockOf(pane, id);
    return this.with(block ? pathTo(pane, block.holder) : pathTo(pane, nodeFor(pane, id)));
  }
}
