// How many sites survive each part of a pattern. A stage that loses sites leads through them.
import { h, prose } from "passlens/dom";
import { ONLY_ENTRY, stepper } from "passlens/panels/misses";

/** @import { Child } from "../dom.mjs" */
/** @import { ExplanationPayload } from "../messages" */
/** @import { Changes } from "../state.mjs" */
/** @import { MissActions } from "./misses.mjs" */

/**
 * @param {ExplanationPayload} explanation
 * @param {number} drop the stage whose lost sites the user is going through, or NaN
 * @param {MissActions} actions
 * @param {(parts: number[]) => void} point
 * @returns {Child}
 */
export function funnelSection({ funnel, entry, miss, site, is_whole }, drop, actions, point) {
  if (!funnel.length) return null;
  const all = funnel[0].sites || 1;
  const rows = funnel.slice(0, funnel[0].sites ? undefined : 1).map(({ text, sites, parts, lost }, number) => {
    /** @type {(index: number) => Changes} */
    const toLost = (index) => ({
      ...ONLY_ENTRY,
      entry,
      drop: number,
      miss: lost[index][0],
      site: lost[index][1] || null,
    });
    const [isLast, fall] = [number === funnel.length - 1, number && funnel[number - 1].sites - sites];
    const target = lost.length ? toLost(0) : isLast && sites > 0 && { ...ONLY_ENTRY, entry, all: true };
    const at = number === drop ? lost.findIndex((place) => place[0] === miss && place[1] === site) : -1;
    const line = [
      h("i", { className: "kept", style: `width:${(100 * sites) / all}%` }),
      fall && h("i", { className: "fall", style: `left:${(100 * sites) / all}%;width:${(100 * fall) / all}%` }),
      h("b", null, sites.toLocaleString("en")),
      h("span", null, prose(text)),
      fall && h("b", { className: "bad" }, `−${fall.toLocaleString("en")}`),
    ];
    const title = isLast ? "Show all the matches on the graph" : "Go through the sites that are lost here";
    const button = target && actions.holds(target) && h("button", { title, onclick: () => actions.go(target) }, line);
    return h(
      "li",
      {
        "aria-current": at >= 0 || (isLast && is_whole),
        onmouseenter: () => point(parts),
        onmouseleave: () => point([]),
      },
      button || h("div", null, line),
      at >= 0 && stepper("lost site", at, lost.length, toLost, actions),
    );
  });
  const style = `--digits:${all.toLocaleString("en").length}ch`;
  return [h("h3", null, "Where the matches are lost"), h("ol", { id: "funnel", style }, rows)];
}
