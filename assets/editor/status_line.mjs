// The line below the text: a mistake, or else what the user should know about the entry as it stands.
import { code, h, link, soft } from "passlens/dom";

/** @import { Child } from "../dom.mjs" */
/** @import { Mistake, TableRow } from "../messages" */
/** @import { Draft } from "./draft.mjs" */

/** @type {(text: string) => Child[]} Backticks mark code. */
const withCode = (text) => text.split("`").map((piece, at) => (at % 2 ? code(piece) : piece));

/** @type {(mistake: Mistake, draft: Draft, choose: (row: TableRow) => void) => Child} */
export function mistakeLine({ entry, start, message }, draft, choose) {
  const row = draft.rows.find(({ id }) => id === entry);
  const line = `Line ${row?.text.slice(0, start).split("\n").length}`;
  const where = !row || row === draft.current ? line : link(row.name, () => choose(row));
  return h("span", { className: "bad", role: "alert" }, where, ": ", withCode(message));
}

/** @type {(row: TableRow, draft: Draft) => string} */
function warningFor(row, draft) {
  const [original = "", check] = draft.originalOf(row) ?? [];
  const hasAnnotations = (/** @type {string} */ text) => /^annotations\b/m.test(text);
  if (check && hasAnnotations(original) && !hasAnnotations(row.text)) {
    return "The check function may read `annotations`, which this text no longer defines.";
  }
  return row.name.includes(".") ? "" : "A name begins with its target, as in `npu.conv`. This one has none.";
}

/** @type {(draft: Draft) => Child} */
export function adviceLine(draft) {
  const row = draft.current;
  if (row && !row.text.trim()) return soft("Type a pattern. Tab takes a completion, and Ctrl-Space asks for one.");
  if (row && !row.is_on) return soft("This entry is switched off.");
  const warning = row && warningFor(row, draft);
  if (warning) return h("span", { className: "edit" }, withCode(warning));
  return soft("The real pass runs as you type. Your own file is never changed.");
}
