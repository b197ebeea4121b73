// The table's entries beside their counts, and the coverage. After an edit, each figure has its earlier value too.
import { alone, h, soft } from "passlens/dom";

/** @import { Child } from "../dom.mjs" */
/** @import { EntryRow, TableFigures, TableRow } from "../messages" */
/** @import { Draft } from "./draft.mjs" */

/** @type {(now: number | undefined, before?: number) => Child} */
function count(now, before) {
  const isChanged = now !== undefined && before !== undefined && now !== before;
  const className = isChanged ? (now > before ? "good" : "bad") : now ? "" : "soft";
  return h("span", { className: "count" }, isChanged && soft(`${before} → `), h("b", { className }, `${now ?? "–"}`));
}

/** @type {(name: string, isCurrent: boolean, choose: () => void, lead: Child, ...rest: Child[]) => HTMLElement} */
const entry = (name, isCurrent, choose, lead, ...rest) =>
  h(
    "li",
    { "aria-current": isCurrent, onclick: choose },
    lead,
    h("button", { className: "name mono", title: name }, h("bdi", null, name)),
    rest,
  );

/** @type {(entries: EntryRow[], current: number, choose: (position: number) => void) => Child} */
export const fixedEntries = (entries, current, choose) =>
  entries.map(({ name, matches }, at) => entry(name, at === current, () => choose(at), null, count(matches)));

/** @type {(draft: Draft, choose: (row: TableRow) => void, redraw: () => void) => Child} */
export function editableEntries(draft, choose, redraw) {
  const act = (/** @type {() => void} */ change) =>
    alone(() => {
      change();
      redraw();
    });
  return draft.rows.map((row, at) => {
    const flip = act(() => draft.change(row, { is_on: !row.is_on }));
    const box = h("input", {
      type: "checkbox",
      id: `on-${row.id}`,
      checked: row.is_on,
      title: "In the table",
      onclick: flip,
    });
    const now = row.is_on ? draft.matchesOf(row) : undefined;
    const item = entry(row.name, row === draft.current, () => choose(row), box, count(now, draft.matchesBefore(row)));
    item.draggable = true;
    item.ondragstart = ({ dataTransfer }) => dataTransfer?.setData("passlens/entry", `${row.id}`);
    item.ondrop = (event) => {
      const dragged = draft.rows.find(({ id }) => `${id}` === event.dataTransfer?.getData("passlens/entry"));
      if (dragged) act(() => draft.move(dragged, at))(event);
    };
    return item;
  });
}

/** @type {(now: TableFigures, before: TableFigures | null) => Child} */
export const coverageLine = (now, before) => [
  "Offloaded: ",
  before && before.total !== now.total && soft(`${before.offloaded} of ${before.total} → `),
  count(now.offloaded, before?.total === now.total ? before.offloaded : undefined),
  ` of ${now.total} operators`,
  now.work && [", ", before?.work && before.work !== now.work && soft(`${before.work} → `), `${now.work} of the work`],
];
