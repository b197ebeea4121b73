// The right-hand lists: a step's findings, a diff's changes, and a table's misses.
import { card, h, link, plural, prose, soft } from "passlens/dom";

const MAX_LISTED = 200;

export function stepDetails(step, go) {
  const where = (finding) => finding.function && link(`Show @${finding.function}`, () => go({ view: "graph", function: finding.function }));
  return [
    step.error && [h("h3", null, "Error"), h("pre", { className: "bad" }, step.error)],
    step.findings.length && h("h3", null, "Findings"),
    step.findings.map((finding) => h("div", { className: "card" }, h("b", { className: "bad" }, finding.code), h("p", null, prose(finding.message)), where(finding))),
  ];
}

export function missCard(miss, isCurrent, onclick, showsName) {
  const fix = miss.fix && h("p", { className: miss.fix.verified ? "good" : "soft" }, miss.fix.verified && h("b", null, "Verified: "), miss.fix.text);
  return card(
    isCurrent,
    onclick,
    showsName && h("div", { className: "mono" }, h("b", null, miss.name)),
    h("b", { className: "bad" }, miss.cause),
    soft(` · ${plural(miss.count, "site")} · ${Math.round(miss.holds * 100)}% holds`),
    h("p", null, prose(miss.message), miss.placeholder && " This rests on a placeholder's made-up values."),
    isCurrent && miss.check && h("p", { className: "soft mono" }, `${miss.check.file}:${miss.check.line}`, miss.check.via.length && ` through ${miss.check.via.join(", ")}`),
    isCurrent && miss.other_branches.map((text) => h("p", { className: "soft" }, "Other branch: ", prose(text))),
    fix,
  );
}

export function explanationDetails({ chosen, entries, headline, misses, matches, source }, go) {
  const choose = (entry, miss = null, match = null) => go({ entry, miss, match, node: null });
  const cardOf = (showsName) => (miss) => missCard(miss, miss.entry === chosen.entry && miss.miss === chosen.miss, () => choose(miss.entry, miss.miss), showsName);
  const options = entries.map(([name, matched, missed], position) =>
    h("option", { value: position, selected: position === chosen.entry }, `${position}. ${name}: ${plural(matched, "match", "matches")}, ${plural(missed, "miss", "misses")}`),
  );
  const isShowingMatch = chosen.match !== null;
  const elsewhere = entries.length > 1 ? headline : [];
  return [
    elsewhere.length && [h("h3", null, "Misses that matter"), elsewhere.map(cardOf(true))],
    h("h3", null, "Table entry"),
    entries.length > 1 && h("p", null, h("select", { id: "entry", "aria-label": "Table entry", onchange: (event) => choose(event.target.value) }, options)),
    h("pre", null, source),
    matches &&
      card(
        isShowingMatch,
        () => choose(chosen.entry, null, isShowingMatch ? (chosen.match + 1) % matches : 0),
        h("b", { className: "good" }, plural(entries[chosen.entry][1], "match", "matches")),
        soft(isShowingMatch && matches > 1 ? " · click for the next" : " · see which constants are embedded"),
      ),
    misses.filter((miss) => !elsewhere.some((each) => each.entry === miss.entry && each.miss === miss.miss)).map(cardOf(false)),
  ];
}

export function diffDetails({ changes, rewritten }, current, visit) {
  if (!changes.length) return [h("h3", null, "Changes"), h("p", null, "None. The two modules are structurally equal.")];
  const cardOf = (change) => card(change === current, () => visit(change), h("b", { className: "edit" }, change.kind), change.count > 1 && soft(` ×${change.count}`), h("p", null, change.message));
  const [real, following] = [false, true].map((wanted) => changes.filter((change) => change.consequence === wanted));
  const attributes = real.filter((change) => ["attr", "function_attr"].includes(change.kind) && change.name).slice(0, MAX_LISTED);
  const names = (key) => rewritten[key].length && h("p", null, soft(`${key} `), rewritten[key].length > 4 ? plural(rewritten[key].length, "function") : rewritten[key].join(", "));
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
    h("p", { className: "soft" }, prose("`n` goes to the next, `p` to the previous.")),
    real.slice(0, MAX_LISTED).map(cardOf),
    real.length > MAX_LISTED && h("p", null, soft(`And ${real.length - MAX_LISTED} more; n reaches them all.`)),
    following.length &&
      h("details", { open: following.includes(current) }, h("summary", null, plural(following.reduce((sum, each) => sum + each.count, 0), "consequence")), following.slice(0, MAX_LISTED).map(cardOf)),
    h("h3", null, "Functions"),
    ["rewritten", "added", "removed", "unchanged"].map(names),
  ];
}
