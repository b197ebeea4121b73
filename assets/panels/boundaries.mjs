// Why one of TVM's own passes stopped: at a step, at an operator, and at one edge. The server words all of it.
import { card, h, link, prose, soft } from "passlens/dom";

/** @import { Child } from "../dom.mjs" */
/** @import { PassReportPayload, BoundaryCard, BoundarySite } from "../messages" */
/** @import { Go } from "./misses.mjs" */

/** @typedef {{ passReport: PassReportPayload, alike: BoundaryCard, rank: number, site: number }} Boundary */

const MAX_CARDS = 100;
const MAX_AT_A_NODE = 12;

/** @type {(boundary: Boundary) => string} As the state's `why` holds it. */
export const keyOf = ({ passReport, rank, site }) => [passReport.step, rank, site].join("_");

/** @type {(boundary: Boundary) => { edgePath: string[], named: string[], text: BoundarySite[2] }} */
export function siteOf({ alike, site }) {
  const [edgePath, named, text] = alike.sites[site];
  return { edgePath, named, text };
}

/** @type {(passReport: PassReportPayload) => Boundary[]} */
export const boundariesOf = (passReport) =>
  passReport.cards.flatMap((alike, rank) => alike.sites.map((_, site) => ({ passReport, alike, rank, site })));

/** @type {(passReports: PassReportPayload[], key: string | undefined) => Boundary | null} */
export function chosenBoundary(passReports, key) {
  const [step, rank, site] = (key ?? "").split("_");
  const passReport = passReports.find((each) => each.step === step);
  const alike = passReport?.cards[Number(rank)];
  return passReport && alike?.sites[Number(site)]
    ? { passReport, alike, rank: Number(rank), site: Number(site) }
    : null;
}

/** @type {(boundary: Boundary, go: Go) => void} */
export function visit(boundary, go) {
  const place = { function: boundary.alike.function, node: siteOf(boundary).edgePath.at(-1), side: null, camera: null };
  go({ ...place, picked: null, why: keyOf(boundary) });
}

/** @type {(boundary: Boundary, direction: number) => Boundary} */
export function nextSite(boundary, direction) {
  const count = boundary.alike.sites.length;
  return { ...boundary, site: (boundary.site + direction + count) % count };
}

/** @type {(boundary: Boundary) => Child} */
const lines = (boundary) => [
  h("b", { className: "mono" }, boundary.alike.title),
  soft(" · "),
  h("b", { className: "bad" }, boundary.alike.cause),
  soft(` · ${boundary.alike.extent}`),
  h("p", null, prose(siteOf(boundary).text)),
  h("p", { className: boundary.alike.is_verified ? "good" : "" }, prose(boundary.alike.fix)),
];

/** @type {(boundary: Boundary, step: string) => Child} */
const namesNote = ({ passReport }, step) =>
  passReport.step !== step && h("p", { className: "soft" }, `Nodes are named as after step ${passReport.step}.`);

/** @type {(boundary: Boundary, step: string, go: Go) => Child} */
export function chosenSection(boundary, step, go) {
  const { passReport, alike, site } = boundary;
  const move = (/** @type {string} */ text, /** @type {number} */ direction) =>
    link(text, () => visit(nextSite(boundary, direction), go));
  return [
    h("h3", null, `${passReport.question} · ${passReport.name}`),
    h("div", { className: "card", id: "why", "aria-current": true }, lines(boundary)),
    alike.sites.length > 1 &&
      h("p", null, soft(`Place ${site + 1} of ${alike.sites.length}: `), move("previous", -1), " · ", move("next", 1)),
    namesNote(boundary, step),
  ];
}

/**
 * @param {PassReportPayload[]} passReports
 * @param {string[]} nodes the lasting ids of an operator, or of a group's
 * @param {Boundary | null} chosen which is shown already
 * @param {import("../messages").StepRow} step
 * @param {Go} go
 * @returns {Child}
 */
export const operatorSections = (passReports, nodes, chosen, step, go) =>
  passReports.map((passReport) => {
    const all = boundariesOf(passReport).filter((each) => siteOf(each).edgePath.some((node) => nodes.includes(node)));
    const own = all.filter((each) => !chosen || keyOf(each) !== keyOf(chosen)).slice(0, MAX_AT_A_NODE);
    const otherwise =
      !all.length && passReport.step === step.pass_report && nodes.length === 1 && passReport.otherwise.pieces.length;
    return (
      (own.length || otherwise) && [
        h("h3", null, `${passReport.question} · ${passReport.name}`),
        own.map((each) => card(false, () => go({ why: keyOf(each) }), lines(each))),
        own.length ? namesNote(own[0], step.path) : h("p", null, prose(passReport.otherwise)),
      ]
    );
  });

/** @type {(passReport: PassReportPayload, chosen: Boundary | null, go: Go) => Child} */
export function passReportDetails(passReport, chosen, go) {
  const cards = passReport.cards.slice(0, MAX_CARDS).map((alike, rank) => {
    const isChosen = chosen?.alike === alike;
    const first = { passReport, alike, rank, site: 0 };
    return card(isChosen, () => visit(chosen && isChosen ? nextSite(chosen, 1) : first, go), lines(first));
  });
  return [
    h("h3", null, `Where ${passReport.name} stopped`),
    h("p", null, passReport.headline),
    passReport.notes.map((note) => h("p", null, prose(note))),
    cards.length && h("p", { className: "soft" }, "Click one of these, a node, or an edge between two groups."),
    h("div", { id: "boundaries" }, cards),
    passReport.cards.length > MAX_CARDS && soft(`And ${passReport.cards.length - MAX_CARDS} more kinds.`),
  ];
}

/** @type {(steps: import("../messages").StepRow[], go: Go) => Child} For a later step, which may lack their nodes. */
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
