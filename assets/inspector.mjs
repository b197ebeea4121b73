// Everything about the selected node or group.
import { isOffline } from "passlens/backend";
import { missCard } from "passlens/details";
import { h, link, soft } from "passlens/dom";
import { groupsAround, nodeOf } from "passlens/nodes";

const MAX_LINKS = 40;

function table(rows) {
  const row = ([name, value, exact]) => h("tr", null, h("th", null, name), h("td", { title: exact ?? "" }, value));
  return h("table", { className: "mono" }, rows.filter(([, value]) => value).map(row));
}

function attributes(payload, key) {
  const rows = Object.entries(payload.attrs[key] ?? {}).map(([name, pair]) => [name, ...pair]);
  return rows.length && [h("h3", null, "Attributes"), table(rows)];
}

const section = (title, items) => items.length && [h("h3", null, title), items.slice(0, MAX_LINKS).map((item) => h("p", null, item)), items.length > MAX_LINKS && soft(`and ${items.length - MAX_LINKS} more`)];

export function inspect(payload, pane, id, { select, toggle }) {
  const heading = (text) => h("h2", null, text, h("button", { className: "link", "aria-label": "Deselect", onclick: () => select(null) }, "×"));
  const groupLink = (group) => link(group.title, () => select(group.id));
  const number = pane.groups.findIndex(([each]) => each === id.split("#")[0]);
  if (number >= 0) {
    const [group, ...outer] = groupsAround(pane, number);
    return [
      heading(group.title),
      table([["function", group.name && `@${group.name}`]]),
      !isOffline && h("p", null, h("button", { onclick: () => toggle(group.id) }, "Collapse or expand")),
      attributes(payload, group.attrs),
      section("Inside", outer.map(groupLink)),
    ];
  }
  if (id.startsWith("fold:")) return [heading("Folded nodes"), !isOffline && h("button", { onclick: () => toggle(id) }, "Unfold")];
  const node = nodeOf(pane, id);
  if (!node) return [];
  const nodeLink = (each) => [link(nodeOf(pane, each).title, () => select(each)), soft(` ${nodeOf(pane, each).type[0]}`)];
  const users = Object.keys(pane.nodes).filter((each) => nodeOf(pane, each).inputs.includes(id));
  return [
    heading(node.title),
    table([["type", ...node.type], ["variable", node.name], ["kind", node.kind], ["function", `@${node.holder}`], ["span", node.span]]),
    node.isPlaceholder && h("p", { className: "edit" }, "A placeholder: the dump omitted this constant, or one that it was computed from."),
    h("div", { id: "fate" }),
    attributes(payload, node.attrs),
    section("Inputs", node.inputs.map((each, position) => [soft(`${position} `), nodeLink(each)])),
    section("Users", users.map(nodeLink)),
    section("Inside", groupsAround(pane, node.group).map(groupLink)),
    h("div", { id: "history" }),
  ];
}

export function fateSection(fate, go) {
  if (!fate) return [];
  const explain = (miss) => go({ view: "explain", step: fate.step, entry: miss.entry, miss: miss.miss, match: null, node: null });
  const misses = fate.ended_up.includes("in composite") ? null : fate.misses;
  return [
    h("h3", null, "Is it offloaded?"),
    h("p", null, fate.ended_up),
    misses?.slice(0, 2).map((miss) => missCard(miss, false, () => explain(miss), true)),
    misses?.length === 0 && h("p", null, soft("No entry of the table comes near it.")),
  ];
}

export function historySection(stops, go) {
  const eventful = stops.filter((stop) => stop.events.length);
  const row = (stop) => [link(`${stop.step} ${stop.name}`, () => go({ view: "diff", step: stop.step, node: stop.node, side: null })), stop.events.map((text) => h("div", null, text))];
  return stops.length > 1 && (section("What each pass did to it", eventful.map(row)) || [h("h3", null, "What each pass did to it"), soft("No pass touched it.")]);
}
