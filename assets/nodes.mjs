// Reads the node and group tables of a pane, and searches them.

export function nodeOf(pane, id) {
  if (!Object.hasOwn(pane.nodes, id)) return null;
  const [title, kind, name, type, attrs, span, inputs, group, holder, isPlaceholder] = pane.nodes[id];
  return { id, title, kind, name, type, attrs, span, inputs, group, holder, isPlaceholder };
}

// Innermost first.
export function groupsAround(pane, number) {
  const groups = [];
  while (number >= 0) {
    const [id, title, parent, attrs, name] = pane.groups[number];
    groups.push({ id, title, attrs, name });
    number = parent;
  }
  return groups;
}

// Every word must occur in a node's operator, name, type, span, attributes or groups. `target:X` keeps X's operators.
export function search(payload, pane, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const attrTexts = new Map(
    Object.entries(payload.attrs).map(([key, attrs]) => [key, Object.entries(attrs).map(([name, [text]]) => `${name}=${text.replace(/[" ]/g, "")}`).join(" ")]),
  );
  return Object.keys(words.length ? pane.nodes : {}).filter((id) => {
    const node = nodeOf(pane, id);
    const groups = groupsAround(pane, node.group).map((group) => group.title);
    const target = groups.find((title) => title.includes(" region "))?.split(" region ")[1] ?? "host";
    const around = node.kind === "call" ? groups : [];
    const text = [node.title, node.name, node.type[0], node.span, attrTexts.get(node.attrs), ...around].join(" ").toLowerCase();
    return words.every((word) =>
      word.startsWith("target:") ? node.kind === "call" && word.slice(7) === target.toLowerCase() : text.includes(word.replaceAll('"', "")),
    );
  });
}
