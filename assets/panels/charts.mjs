// The overview's Plotly charts. In the served page Dash owns them; an offline file draws its stored figures itself.
import { $, fill, h, settings } from "passlens/dom";
import { unpacked } from "passlens/stored";

const globals = /** @type {any} */ (globalThis);

/** @type {Promise<void> | undefined} */
let mounting;

// A script that was parsed from text does not run, so each script is created again, in order.
async function mountDash() {
  const { body } = new DOMParser().parseFromString(await (await fetch("/charts/")).text(), "text/html");
  for (const part of [...body.children]) {
    if (!(part instanceof HTMLScriptElement) || part.type === "application/json") $("charts").append(part);
    else if (!part.src) document.head.append(h("script", null, part.text));
    else await new Promise((onload, onerror) => document.head.append(h("script", { src: part.src, onload, onerror })));
  }
  while (!$("chart-list")) await new Promise(requestAnimationFrame);
}

/** @param {{ doc: string, revision: number, theme: string }} data */
export async function showServedCharts(data) {
  mounting ??= mountDash();
  await mounting;
  globals.dash_clientside.set_props("chart-request", { data });
}

/** @param {{ data: unknown, layout: unknown }[]} figures */
export async function showStoredCharts(figures) {
  if (!globals.Plotly) {
    document.head.append(h("script", null, await unpacked(settings.plotly).text()));
  }
  const containers = figures.map(() => h("div"));
  fill($("stored-charts"), containers);
  const onClick = (/** @type {{ points: { customdata: unknown }[] }} */ { points }) =>
    dispatchEvent(new CustomEvent("chart-click", { detail: points[0].customdata }));
  for (const [number, { data, layout }] of structuredClone(figures).entries()) {
    const chart = await globals.Plotly.newPlot(containers[number], data, layout, {
      displayModeBar: false,
      responsive: true,
    });
    chart.on("plotly_click", onClick);
  }
}
