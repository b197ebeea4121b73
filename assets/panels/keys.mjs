// The keyboard, and the list that ? shows.
import { $, h, showDialog } from "passlens/dom";

// Each binding is [keys, how they are listed, what they do, action].
export function bindKeys(bindings) {
  const help = () => {
    const rows = bindings.map(([, label, text]) => h("tr", null, h("td", null, h("code", null, label)), h("td", null, text)));
    const pointer = "Scroll or drag to pan. Ctrl and scroll, or pinch, to zoom. Double-click a box to open it, and its frame to close it. Click a count on a box to go through what it counts. Shift-click operators to get a pattern for them.";
    showDialog("Keys", [h("table", null, rows), h("p", null, pointer)]);
  };
  bindings.push([["?"], "?", "This list", help]);
  $("help").onclick = help;
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    const isTyping = target.matches('input:not([type="checkbox"]), textarea') || (key === " " && target.matches("button, input, summary")) || (target.matches("select") && !/^\S$/.test(key));
    if (isTyping || $("dialog").open || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = bindings.find(([keys]) => keys.includes(key))?.[3];
    if (!action) return;
    event.preventDefault();
    action(key);
  });
}
