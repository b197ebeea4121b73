// The stops that `n` and `p` lead through. Every count that can be clicked is the length of one such list.
import { holdersOf, nodeOf } from "passlens/nodes";
import { search } from "passlens/search";

/** @import { ChangeCard, CoveragePayload, Site, ViewPayload } from "./messages" */
/** @import { State } from "./state.mjs" */

/** @typedef {{ function: string, node: string, isLeft: boolean, change?: ChangeCard }} Stop */

/** @type {Record<string, string>} */
const NOUNS = { miss: "misses", change: "changes", finding: "findings", differs: "that differ" };

/** @type {(site: Site) => Stop} */
const stopAt = ([name, node, isLeft]) => ({ function: name, node, isLeft });

/** @type {(payload: ViewPayload, side: number, ids: string[]) => Stop[]} */
const stopsAt = (payload, side, ids) =>
  ids.map((id) => ({
    function: payload.function,
    node: nodeOf(payload.panes[side], id)?.stableId ?? id,
    isLeft: side < payload.panes.length - 1,
  }));

/** @type {(payload: ViewPayload, kind: string, side: number, box?: string) => ViewPayload["panes"][0]["marks"]} */
export const marksIn = ({ panes }, kind, side, box) =>
  (panes[side]?.marks ?? []).filter(
    ([own, node]) => own === kind && (!box || holdersOf(panes[side], node).includes(box)),
  );

/** @type {(changes: ChangeCard[]) => Stop[]} Function by function, and in each from the top down. */
function stopsOf(changes) {
  const sites = changes.flatMap((change) => change.sites.map((site) => ({ site, change })));
  const functions = [...new Set(sites.map(({ site }) => site[0]))];
  sites.sort(({ site: a }, { site: b }) => functions.indexOf(a[0]) - functions.indexOf(b[0]) || a[3] - b[3]);
  return sites.map(({ site, change }) => ({ ...stopAt(site), change }));
}

export class Walk {
  /** @type {Stop[]} */
  stops = [];
  /** What the stops are. Empty while the user has not asked for any. */
  noun = "";
  /** The position of the selection among the stops, or -1. Several stops may be at one node. */
  at = -1;

  /**
   * The state's `among` is `host N` for a row of the overview, `card N` for a change, or `KIND SIDE BOX` for marks.
   * @param {State} state
   * @param {ViewPayload} payload
   * @param {ViewPayload[]} searched the functions that a search covers
   * @param {CoveragePayload | null} coverage
   */
  update(state, payload, searched, coverage) {
    const [kind, number, box] = (state.among ?? "").split(" ");
    const [last, changes] = [payload.panes.length - 1, payload.diff?.changes ?? []];
    const marked = (/** @type {string} */ wanted, /** @type {number} */ side) =>
      stopsAt(
        payload,
        side,
        marksIn(payload, wanted, side, box).map(([, node]) => node),
      );
    const hitsIn = (/** @type {ViewPayload} */ view) =>
      stopsAt(view, view.panes.length - 1, search(view, view.panes[view.panes.length - 1], state.find ?? ""));
    if (state.find) [this.stops, this.noun] = [searched.flatMap(hitsIn), "found"];
    else if (kind === "host")
      [this.stops, this.noun] = [coverage?.host[+number]?.sites.map(stopAt) ?? [], "on the host"];
    else if (kind === "card") [this.stops, this.noun] = [stopsOf(changes.slice(+number, +number + 1)), "places"];
    else if (Object.hasOwn(NOUNS, kind)) [this.stops, this.noun] = [marked(kind, +number), NOUNS[kind]];
    else if (payload.diff) [this.stops, this.noun] = [stopsOf(changes.filter((change) => !change.consequence)), ""];
    else [this.stops, this.noun] = [marked(payload.focus ? "differs" : "miss", last), ""];
    const isSelected = (/** @type {Stop | undefined} */ stop) =>
      stop?.node === state.node && stop?.isLeft === Boolean(state.side);
    if (!isSelected(this.stops[this.at])) this.at = this.stops.findIndex(isSelected);
  }

  /** @type {(direction: number) => Stop | undefined} */
  advance(direction) {
    const count = this.stops.length;
    if (count) this.at = ((this.at < 0 ? Math.min(direction, 0) : this.at + direction) + count) % count;
    return this.stops[this.at];
  }
}
