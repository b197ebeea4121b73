// The URL holds what is shown, so reload and back work, and each tab has its own.

const PLACE = ["doc", "step", "view", "function", "against", "entry", "miss", "match"];

export const readRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function writeRoute(changes, replace = false) {
  const before = readRoute();
  const kept = Object.entries({ ...before, ...changes }).filter(([, value]) => ![null, undefined, "", false].includes(value));
  const route = Object.fromEntries(kept.map(([name, value]) => [name, value === true ? "1" : String(value)]));
  const isNewPlace = !replace && PLACE.some((name) => route[name] !== before[name]);
  // Without the query, so the token leaves the address bar. A cookie has it by now.
  history[isNewPlace ? "pushState" : "replaceState"](null, "", `${location.pathname}#${new URLSearchParams(route)}`);
  return route;
}

export const listOf = (text) => (text ? text.split(",") : []);

export function toggled(text, item) {
  const items = listOf(text);
  return (items.includes(item) ? items.filter((each) => each !== item) : [...items, item]).join(",");
}

// The server's View for a route.
export function viewOf(route) {
  const number = (text) => (text === undefined ? null : Number(text));
  const kind = { diff: "diff", textdiff: "diff", explain: "explain" }[route.view] ?? "graph";
  if (kind === "explain") {
    return { kind, step: route.step, entry: number(route.entry), miss: number(route.miss), match: number(route.match) };
  }
  return {
    kind,
    step: route.step,
    function: route.function ?? null,
    against: kind === "diff" ? (route.against ?? null) : null,
    weights: Boolean(route.weights),
    repeats: Boolean(route.repeats),
    whole: Boolean(route.whole),
    collapsed: [...listOf(route.collapse), ...listOf(route.collapsed)],
    opened: listOf(route.opened),
  };
}
