// Shows why one of TVM's own passes stopped: at a step, at an operator, and at one edge. The server writes the text.
import { card, h, link, prose, soft } from "passlens/dom";

/** @import { Child } from "../dom.mjs" */
/** @import { PassReportPayload, BoundaryCard, BoundarySite } from "../messages" */
/** @import { Go } from "./misses.mjs" */

/** @typedef {{ report: PassReportPayload, similar: BoundaryCard, rank: number, site: number }} Boundary */

const MAX_CARDS = 100;
const MAX_AT_A_NODE = 12;

/** @type {(boundary: Boundary) => string} The value of the state's `why` field for this boundary. */
export const keyOf = ({ report, rank, site }) => [report.step, rank, site].join("_");

/** @type {(boundary: Boundary) => { edgePath: string[], named: string[], text: BoundarySite[2] }} */
export function siteOf({ similar, site }) {
  const [edgePath, named, text] = similar.sites[site];
  return { edgePath, named, text };
}

/** @type {(report: PassReportPayload) => Boundary[]} */
export const boundariesOf = (report) =>
  report.cards.flatMap((similar, rank) => similar.sites.map((_, site) => ({ report, similar, rank, site })));

/** @type {(reports: PassReportPayload[], key: string | undefined) => Boundary | null} */
export function chosenBoundary(reports, key) {
  const [step, rank, site] = (key ?? "").split("_");
  const report = reports.find((candidate) => candidate.step === step);
  const similar = report?.cards[Number(rank)];
  return report && similar?.sites[Number(site)] ? { report, similar, rank: Number(rank), site: Number(site) } : null;
}

/** @type {(boundary: Boundary, go: Go) => void} */
export function visit(boundary, go) {
  const node = siteOf(boundary).edgePath.at(-1);
  go({
    function: boundary.similar.function,
    node,
    find: null,
    side: null,
    frame: null,
    picked: null,
    why: keyOf(boundary),
  });
}

/** @type {(boundary: Boundary, direction: number) => Boundary} */
export function nextSite(boundary, direction) {
  const count = boundary.similar.sites.length;
  return { ...boundary, site: (boundary.site + direction + count) % count };
}

/** @type {(boundary: Boundary) => Child} */
const lines = (boundary) => [
  h("div", null, h("b", { className: "bad" }, boundary.similar.why)),
  h("b", { className: "mono" }, boundary.similar.title),
  soft(` · ${boundary.similar.extent}`),
  h("p", null, prose(siteOf(boundary).text)),
  h("p", { className: boundary.similar.is_verified ? "good" : "" }, prose(boundary.similar.fix)),
];

/** @type {(boundary: Boundary, go: Go) => Child} */
export function chosenSection(boundary, go) {
  const { report, similar, site } = boundary;
  const position = `Place ${site + 1} of ${similar.sites.length}: `;
  const move = (/** @type {string} */ text, /** @type {number} */ direction) =>
    link(text, () => visit(nextSite(boundary, direction), go));
  return [
    h("h3", null, `${report.question} · ${report.name}`),
    h("div", { className: "card", id: "why", "aria-current": true }, lines(boundary)),
    similar.sites.length > 1 && h("p", null, soft(position), move("previous", -1), " · ", move("next", 1)),
  ];
}

/**
 * The boundaries at the selected operator or group, with a section for each pass.
 * @param {PassReportPayload[]} reports
 * @param {string[]} nodes the stable ids of the operator, or of the group's operators
 * @param {Boundary | null} chosen the boundary that is shown already, which is left out
 * @param {import("../messages").StepRow} step
 * @param {Go} go
 * @returns {Child}
 */
export const operatorSections = (reports, nodes, chosen, step, go) =>
  reports.map((report) => {
    const all = boundariesOf(report).filter((boundary) =>
      siteOf(boundary).edgePath.some((node) => nodes.includes(node)),
    );
    const listed = all.filter((boundary) => !chosen || keyOf(boundary) !== keyOf(chosen)).slice(0, MAX_AT_A_NODE);
    const otherwise =
      !all.length && report.step === step.pass_report && nodes.length === 1 && report.otherwise.pieces.length;
    return (
      (listed.length || otherwise) && [
        h("h3", null, `${report.question} · ${report.name}`),
        listed.map((boundary) => card(false, () => go({ why: keyOf(boundary) }), lines(boundary))),
        !listed.length && h("p", null, prose(report.otherwise)),
      ]
    );
  });

/** @type {(report: PassReportPayload, chosen: Boundary | null, go: Go) => Child} */
export function passReportDetails(report, chosen, go) {
  const cards = report.cards.slice(0, MAX_CARDS).map((similar, rank) => {
    const isChosen = chosen?.similar === similar;
    const first = { report, similar, rank, site: 0 };
    return card(isChosen, () => visit(chosen && isChosen ? nextSite(chosen, 1) : first, go), lines(first));
  });
  return [
    h("h3", null, `Where ${report.name} stopped`),
    h("p", null, report.headline),
    report.notes.map((note) => h("p", null, prose(note))),
    cards.length && h("p", { className: "soft" }, "Click one of these, a node, or an edge between two groups."),
    h("div", { id: "boundaries" }, cards),
    report.cards.length > MAX_CARDS && soft(`And ${report.cards.length - MAX_CARDS} more kinds.`),
  ];
}

/** @type {(steps: import("../messages").StepRow[], go: Go) => Child} Links to the earlier steps that have reports. */
export const passReportLinks = (steps, go) =>
  steps.length && [
    h("h3", null, "Where TVM's own passes stopped"),
    steps.map(({ path, name }) =>
      h(
        "p",
        null,
        link(`${path} ${name}`, () => go({ view: "graph", step: path })),
      ),
    ),
  ];
