// The IR as TVM prints it, alone or beside the IR before the step. A line and its node are selected together.
import { $, fill, h, soft } from "passlens/dom";

/** @import { TextLine, TextPayload } from "../messages" */

const CONTEXT = 3;

/** @type {(lines: TextLine[], sign: string, side: string) => HTMLElement} */
const column = (lines, sign, side) =>
  h(
    "pre",
    { "data-side": side },
    lines.map(([text, nodes, isOwn, isHeading]) => {
      const className = isHeading ? "heading" : isOwn ? "own" : "";
      return h("div", { className, nodes, ...(nodes.length && { "data-node": nodes[0] }) }, `${sign}${text}` || " ");
    }),
  );

/** @type {(before: TextLine[], after: TextLine[], differs: boolean) => HTMLElement} */
const block = (before, after, differs) =>
  h(
    "div",
    { className: differs ? "text-block differs" : "text-block" },
    column(before, differs ? "− " : "  ", "left"),
    column(after, differs ? "+ " : "  ", ""),
  );

/** @type {(before: TextLine[], after: TextLine[]) => HTMLElement[]} */
function equalBlocks(before, after) {
  if (before.length <= 3 * CONTEXT) return [block(before, after, false)];
  const part = (/** @type {number} */ from, /** @type {number | undefined} */ to) =>
    block(before.slice(from, to), after.slice(from, to), false);
  const middle = h("details", null, h("summary", null, `${before.length - 2 * CONTEXT} equal lines`));
  middle.append(part(CONTEXT, -CONTEXT));
  return [part(0, CONTEXT), middle, part(-CONTEXT, undefined)];
}

/** @param {TextPayload} text */
function content({ lines, blocks }) {
  if (!blocks) return column(lines ?? [], "", "");
  const isEqual = blocks.every((part) => part.is_equal);
  return [
    isEqual &&
      h(
        "p",
        null,
        soft("TVM prints the two alike, but for numbering and spans. Diff also shows what it does not print."),
      ),
    blocks.map(({ is_equal, before, after }) => (is_equal ? equalBlocks(before, after) : block(before, after, true))),
  ];
}

export class IrText {
  /** @type {TextPayload | null} */
  #shown = null;
  /** @type {string | undefined} */
  #marked;

  /** @param {(stableId: string, side: string | undefined) => void} onSelect */
  constructor(onSelect) {
    $("text").onclick = ({ target }) => {
      const line = target instanceof HTMLElement ? target : null;
      // Dragging to select text does not count as a click on a line.
      if (!line?.dataset.node || !getSelection()?.isCollapsed) return;
      this.#marked = line.dataset.node;
      onSelect(line.dataset.node, line.parentElement?.dataset.side);
    };
  }

  /**
   * @param {TextPayload} text
   * @param {string | undefined} stableId of the selected node
   */
  show(text, stableId) {
    const isNew = text !== this.#shown || stableId !== this.#marked;
    if (text !== this.#shown) fill($("text"), content(text));
    [this.#shown, this.#marked] = [text, stableId];
    for (const line of $("text").querySelectorAll("[aria-current]")) line.removeAttribute("aria-current");
    const all = [...$("text").querySelectorAll("[data-node]")].filter((line) =>
      Reflect.get(line, "nodes").includes(stableId),
    );
    const lines = all.some((line) => line.matches(".own")) ? all.filter((line) => line.matches(".own")) : all;
    for (const line of lines) line.setAttribute("aria-current", "true");
    if (!isNew || !lines.length) return;
    lines[0].closest("details")?.setAttribute("open", "");
    $("text").scrollTop +=
      lines[0].getBoundingClientRect().top - $("text").getBoundingClientRect().top - $("text").clientHeight / 3;
  }
}
