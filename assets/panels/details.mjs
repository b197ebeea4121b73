// The right-hand lists: a step's findings and a diff's changes.
import { card, h, link, plural, prose, soft } from "passlens/dom";
import { numbersDetails } from "passlens/panels/numbers";

const MAX_LISTED = 200;

const textDiff = (lines) => lines.length && h("pre", { className: "listing" }, lines.map((line) => h("div", { className: { "+": "good", "-": "bad" }[line[0]] ?? "soft" }, line)));

export function stepDetails(step, view, go) {
  const where = (finding) => finding.function && link(`Show @${finding.function}`, () => go({ view: "graph", step: finding.step, function: finding.function, node: finding.stable_id, side: null, frame: null }));
  return [
    step.numbers && (step.numbers.verdict !== "same" || view === "numbers") && numbersDetails(step.numbers, step.path, view, go),
    step.findings.length && h("h3", null, "Findings"),
    step.findings.map((finding) => h("div", { className: "card" }, h("b", { className: "bad" }, finding.title), h("p", null, prose(finding.message)), where(finding))),
  ];
}

export function diffDetails({ changes, functions, why_none }, current, visit, showFunction) {
  if (!changes.length) return [h("h3", null, "Changes"), h("p", null, `None. ${why_none}`)];
  const cardOf = (change) => card(change === current, () => visit(change), h("b", { className: "edit" }, change.title), change.count > 1 && soft(` ×${change.count}`), change.sites.length > 0 && change.sites.length !== change.count && soft(` · at ${plural(change.sites.length, "place")}`), h("p", null, change.message), h("p", { className: "soft" }, prose(change.place)), textDiff(change.text_diff));
  const [real, following] = [false, true].map((wanted) => changes.filter((change) => change.consequence === wanted));
  const attributes = real.filter((change) => ["attr", "function_attr"].includes(change.kind) && change.name).slice(0, MAX_LISTED);
  const names = (key) => {
    const listed = functions[key].map((name) => h("p", null, link(`@${name}`, () => showFunction(name))));
    return listed.length && h("details", { open: key !== "unchanged" }, h("summary", null, `${listed.length} ${key}`), listed);
  };
  return [
    attributes.length && [
      h("h3", null, "Mismatched attributes"),
      h(
        "table",
        { className: "mono", id: "attributes" },
        h("tr", null, ["name", "before", "after"].map((text) => h("th", null, text))),
        attributes.map((change) =>
          h("tr", null, h("td", { title: change.message }, change.op && soft(`${change.op} `), link(change.name, () => visit(change))), h("td", { className: "bad" }, change.before), h("td", { className: "good" }, change.after)),
        ),
      ),
    ],
    h("h3", null, "Changes"),
    h("p", { className: "soft" }, h("code", null, "n"), " goes to the next, ", h("code", null, "p"), " to the previous."),
    real.slice(0, MAX_LISTED).map(cardOf),
    real.length > MAX_LISTED && h("p", null, soft(`And ${real.length - MAX_LISTED} more; n reaches them all.`)),
    following.length &&
      h("details", { open: following.includes(current) }, h("summary", null, plural(following.reduce((sum, each) => sum + each.count, 0), "consequence")), following.slice(0, MAX_LISTED).map(cardOf)),
    h("h3", null, "Functions"),
    ["rewritten", "added", "removed", "unchanged"].map(names),
  ];
}
