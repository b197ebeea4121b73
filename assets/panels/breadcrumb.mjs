// The way back from the open block, and the level of detail.
import { $, fill, h, link } from "passlens/dom";

/** @type {(path: { id: string, title: string }[], detail: { level: string, last?: string }, back: (open: string[]) => void) => void} */
export function showBreadcrumb(path, { level, last }, back) {
  const ids = path.map((block) => block.id);
  const crumbs = path.map(({ title }, at) => [
    "›",
    at === path.length - 1 && level !== "operator"
      ? h("b", null, title)
      : link(title, () => back(ids.slice(0, at + 1))),
  ]);
  fill($("crumbs"), (path.length || last) && link("Model", () => back([])), crumbs);
  for (const button of $("levels").children) button.ariaPressed = String(button.getAttribute("data-level") === level);
}
