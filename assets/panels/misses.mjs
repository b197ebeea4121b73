// The cards of an explanation. The server writes the text of each miss; this module only lays out the lines.
import { alone, card, code, h, link, plural, prose, soft } from "passlens/dom";

/** @import { Child } from "../dom.mjs" */
/** @import { ExplanationPayload, Line, LineRole, MissReport } from "../messages" */
/** @import { Changes } from "../state.mjs" */
/** @typedef {import("../messages").PanePayload["marks"][0]} Mark */
/** @typedef {(changes: Changes) => void} Go */

/** @type {Record<LineRole, string>} */
const CLASSES = {
  reason: "",
  sites: "soft",
  also: "soft",
  detail: "soft",
  fix: "soft",
  verified_fix: "good",
  python: "",
};

/**
 * @typedef {object} MissActions
 * @property {Go} go
 * @property {(changes: Changes) => boolean} holds false for a view that an offline file lacks
 * @property {(step: string, passes: string[]) => (() => void) | null} applying makes the action that inserts the
 *   passes before that step; null if the pipeline cannot be edited
 */

/** @type {(line: Line) => Child} */
const lineOf = ({ role, label, text }) =>
  h(role === "python" ? "pre" : "p", { className: CLASSES[role] }, label && `${label}: `, prose(text));

/** @type {(miss: MissReport, step: string, actions: MissActions) => Child} */
function applyButton({ passes }, step, { applying }) {
  const apply = passes.length ? applying(step, passes) : null;
  return apply && h("p", null, h("button", { className: "apply", onclick: alone(apply) }, "Apply this fix"));
}

/** @type {(miss: MissReport, step: string, actions: MissActions) => Child} */
export const fixLines = (miss, step, actions) => [
  miss.lines.filter((line) => line.role === "verified_fix").map(lineOf),
  applyButton(miss, step, actions),
];

/**
 * @param {MissReport} miss
 * @param {{ isCurrent: boolean, showsName: boolean, onclick: () => void, button: Child }} how
 */
function missCard(miss, { isCurrent, showsName, onclick, button }) {
  const lines = miss.lines.filter((line) => isCurrent || !["detail", "also", "python"].includes(line.role));
  return card(
    isCurrent,
    onclick,
    showsName && h("div", { className: "mono" }, h("b", null, miss.name)),
    h("b", { className: "bad" }, miss.title),
    soft(` · ${miss.extent}`),
    lines.map(lineOf),
    button,
  );
}

/** @type {(where: [string, number, number, number]) => Changes} Takes a step, an entry, a miss's rank and a site. */
export const toMiss = ([step, entry, miss, site]) => ({
  view: "explain",
  step,
  entry,
  miss,
  site: site || null,
  match: null,
});

/** @type {(misses: [string, MissReport][], actions: MissActions) => Child} The misses that the graph marks. */
export const markedMisses = (misses, actions) =>
  misses.length && [
    h("h3", null, "Misses that matter"),
    misses.map(([step, miss]) => {
      const onclick = () => actions.go({ ...toMiss([step, miss.entry, miss.rank, 0]), node: null });
      const brief = { ...miss, lines: miss.lines.filter((line) => ["reason", "verified_fix"].includes(line.role)) };
      return missCard(brief, { isCurrent: false, showsName: true, onclick, button: null });
    }),
  ];

/** @type {(marks: Mark[], misses: [string, MissReport][], actions: MissActions) => Child} Those at one node. */
export const missesAt = (marks, misses, actions) =>
  marks.map(([, , title, where]) => {
    const [step, miss] =
      misses.find(([at, { entry, rank }]) => where?.[0] === at && where[1] === entry && where[2] === rank) ?? [];
    if (!where || !step || !miss) return null;
    const show = link("Show the pattern beside it", () => actions.go(toMiss(where)));
    const lines = [h("p", null, code(miss.name), " fails here."), fixLines(miss, step, actions), h("p", null, show)];
    return h("div", { className: "card" }, h("b", { className: "bad" }, title), lines);
  });

/**
 * Previous and next buttons for a miss's sites or an entry's matches. They skip what an offline file lacks.
 * @param {string} noun
 * @param {number} number
 * @param {number} count
 * @param {(number: number) => Changes} changesFor
 * @param {MissActions} actions
 */
function stepper(noun, number, count, changesFor, { go, holds }) {
  const available = Array.from({ length: count }, (_, index) => index).filter((index) => holds(changesFor(index)));
  const button = (/** @type {string} */ id, /** @type {string} */ text, /** @type {number} */ direction) => {
    const onclick = alone(() =>
      go(changesFor(available.at((available.indexOf(number) + direction) % available.length) ?? 0)),
    );
    return h("button", { id, onclick, "aria-label": id.replace("-site", ` ${noun}`) }, text);
  };
  const note = available.length < count ? ` (${available.length} in this file)` : "";
  const label = ` ${noun} ${number + 1} of ${count}${note} `;
  return available.length > 1 && h("p", null, button("previous-site", "‹", -1), label, button("next-site", "›", 1));
}

/**
 * @param {ExplanationPayload} explanation
 * @param {string} step
 * @param {MissActions} actions
 */
export function explanationDetails(explanation, step, actions) {
  const { entry, match, entries, drawn_matches: drawnMatches } = explanation;
  /** @type {(chosen: Changes) => Changes} */
  const only = (chosen) => ({ miss: null, match: null, site: null, node: null, ...chosen });
  const choose = (/** @type {Changes} */ chosen) => actions.go(only(chosen));
  const cardOf = (/** @type {boolean} */ showsName) => (/** @type {MissReport} */ miss) => {
    const isCurrent = miss.entry === entry && miss.rank === explanation.miss;
    const at = (/** @type {number} */ site) => only({ entry: miss.entry, miss: miss.rank, site: site || null });
    const button = [isCurrent && stepper("site", miss.site, miss.sites, at, actions), applyButton(miss, step, actions)];
    return missCard(miss, { isCurrent, showsName, onclick: () => actions.go(at(miss.site)), button });
  };
  const options = entries.map(({ name, matches, misses }, position) => {
    const counts = `${plural(matches, "match", "matches")}, ${plural(misses, "miss", "misses")}`;
    return h("option", { value: position, selected: position === entry }, `${position}. ${name}: ${counts}`);
  });
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ { target }) => choose({ entry: target.value });
  const headline = entries.length > 1 ? explanation.headline : [];
  const rest = explanation.misses.filter(
    (miss) => !headline.some((listed) => listed.entry === entry && listed.rank === miss.rank),
  );
  const isShown = (/** @type {MissReport} */ miss) => miss.matters || miss.rank === explanation.miss;
  const folded = rest.filter((miss) => !isShown(miss));
  const isShowingMatch = match !== null;
  return [
    h(
      "p",
      null,
      link("Show this site in the graph", () => actions.go({ view: "graph" })),
    ),
    headline.length && [h("h3", null, "Misses that matter"), headline.map(cardOf(true))],
    h("h3", null, "Table entry"),
    entries.length > 1 && h("p", null, h("select", { id: "entry", "aria-label": "Table entry", onchange }, options)),
    h("pre", null, explanation.source),
    drawnMatches &&
      card(
        isShowingMatch,
        () => choose({ entry, match: match ?? 0 }),
        h("b", { className: "good" }, plural(entries[entry].matches, "match", "matches")),
        isShowingMatch
          ? stepper("match", match, drawnMatches, (index) => only({ entry, match: index }), actions)
          : soft(" · see which constants are embedded"),
      ),
    rest.filter(isShown).map(cardOf(false)),
    folded.length &&
      h(
        "details",
        null,
        h("summary", null, `${plural(folded.length, "miss", "misses")} further off`),
        folded.map(cardOf(false)),
      ),
  ];
}
