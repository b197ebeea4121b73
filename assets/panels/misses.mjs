// The cards of an explanation. The server writes the text of each miss; this module only lays out the lines.
import { alone, card, code, h, link, plural, prose, soft } from "passlens/dom";

/** @import { Child } from "../dom.mjs" */
/** @import { ExplanationPayload, Line, LineRole, MissReport } from "../messages" */
/** @import { Changes } from "../state.mjs" */
/** @typedef {import("../messages").PanePayload["marks"][0]} Mark */
/** @typedef {(changes: Changes) => void} Go */

/** @type {Changes} Clears the choice of a site within an entry. */
export const ONLY_ENTRY = { miss: null, match: null, site: null, node: null, drop: null, all: null };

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
 * @property {(step: string, miss: MissReport) => (() => void) | null} applying makes the action that applies the miss's
 *   verified fix; null if the source cannot be run again
 */

/** @type {(line: Line) => Child} */
const lineOf = ({ role, label, text }) =>
  h(role === "python" ? "pre" : "p", { className: CLASSES[role] }, label && `${label}: `, prose(text));

/** @type {(miss: MissReport, step: string, actions: MissActions) => Child} */
function applyButton(miss, step, { applying }) {
  const apply = miss.lines.some((line) => line.role === "verified_fix") && applying(step, miss);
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
  const fixEnds = lines.findIndex((line) => line.role === "verified_fix") + 1 || lines.length;
  return card(
    isCurrent,
    onclick,
    showsName && h("div", { className: "mono" }, h("b", null, miss.name)),
    h("b", { className: "bad" }, miss.title),
    soft(` · ${miss.extent}`),
    lines.slice(0, fixEnds).map(lineOf),
    button,
    lines.slice(fixEnds).map(lineOf),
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
  drop: null,
  all: null,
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
export function stepper(noun, number, count, changesFor, { go, holds }) {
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
 * @param {boolean} followsDrop the funnel, and not the miss, decides which site is next
 */
export function explanationDetails(explanation, step, actions, followsDrop) {
  const { entry, match, entries, misses, drawn_matches: drawnMatches } = explanation;
  const isCurrent = (/** @type {MissReport} */ miss) => miss.entry === entry && miss.rank === explanation.miss;
  const cardOf = (/** @type {MissReport} */ miss) => {
    const at = (/** @type {number} */ site) => ({
      ...ONLY_ENTRY,
      entry: miss.entry,
      miss: miss.rank,
      site: site || null,
    });
    const sites = isCurrent(miss) && !followsDrop && stepper("site", miss.site, miss.sites, at, actions);
    const onclick = () => void (isCurrent(miss) || actions.go(at(miss.site)));
    const button = [applyButton(miss, step, actions), sites];
    return missCard(miss, { isCurrent: isCurrent(miss), showsName: miss.entry !== entry, onclick, button });
  };
  const toMatch = (/** @type {number} */ index) => ({ ...ONLY_ENTRY, entry, match: index });
  const isShowingMatch = match !== null && !explanation.is_whole;
  const matches = card(
    isShowingMatch,
    () => actions.go(toMatch(match ?? 0)),
    h("b", { className: "good" }, plural(entries[entry].matches, "match", "matches")),
    isShowingMatch ? stepper("match", match, drawnMatches, toMatch, actions) : soft(" · see them one by one"),
  );
  const first = followsDrop ? misses.filter(isCurrent) : [];
  const shown = misses.filter((miss) => !first.includes(miss) && (miss.matters || isCurrent(miss)));
  const folded = misses.filter((miss) => !miss.matters && !isCurrent(miss));
  const ofOthers = explanation.headline.filter((miss) => miss.entry !== entry);
  const summary = h("summary", null, `${plural(folded.length, "miss", "misses")} further off`);
  return [
    [...first, ...shown].map(cardOf),
    drawnMatches && matches,
    folded.length && h("details", null, summary, folded.map(cardOf)),
    h(
      "p",
      null,
      link("Show this site in the graph", () => actions.go({ view: "graph" })),
    ),
    ofOthers.length && [h("h3", null, "Misses that matter in other entries"), ofOthers.map(cardOf)],
  ];
}
