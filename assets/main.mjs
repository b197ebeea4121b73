// Wires the controls to the viewer, and follows the document that the state names.
import { call, isOffline, status } from "passlens/backend";
import { MENUS, SWITCHES } from "passlens/panels/controls";
import { exportDialog, openDialog, pipelineDialog, shapesDialog, upload } from "passlens/panels/dialogs";
import { $, h, link, settings, showAlert, showProgress } from "passlens/dom";
import { bindKeys } from "passlens/panels/keys";
import { look, setTheme } from "passlens/canvas/look";
import { readState, writeState } from "passlens/state";
import { Viewer } from "passlens/viewer";

const POLL_MS = 100;
const VIEWS = { g: "graph", d: "diff", e: "explain", v: "numbers", t: "text", x: "textdiff", o: "overview" };
const pause = () => new Promise((resolve) => setTimeout(resolve, POLL_MS));
const currentDoc = () => readState().doc ?? "main";
const showWork = (doc, text) => showProgress(text, () => call(doc, "stop"));
const preferredTheme = () => localStorage.getItem("passlens-theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

setTheme(preferredTheme());
document.body.classList.toggle("offline", isOffline);
export const viewer = new Viewer((pipeline) => runPipeline(pipeline).catch(complain));
const complain = (error) => showAlert(error.message);
const runPipeline = (pipeline) => start("pipeline", JSON.stringify(pipeline), true);
const open = (action, body) => start(action, body).catch(complain);
let following = 0;
let isTouched = false;
for (const name of ["pointerdown", "keydown", "wheel"]) addEventListener(name, () => (isTouched = true), { capture: true, passive: true });

// Until its trace is there; under --watch, for good. A broken save leaves the last good trace on screen.
// While steps arrive, the page shows the newest, and at last what was asked for, unless the user has taken over.
async function follow(doc, keepsPlace = false) {
  const turn = ++following;
  const asked = readState();
  let last = {};
  try {
    while (turn === following) {
      const now = await status(doc);
      if (turn !== following) return;
      if (now.progress !== last.progress || now.counts !== last.counts) showWork(doc, [now.counts, now.progress].filter(Boolean).join(". "));
      if (now.error !== last.error || (now.error && now.runs !== last.runs)) showFailure(now);
      if (now.bad_step && !last.bad_step) showAlert(now.bad_step);
      if (now.revision && (now.revision !== last.revision || now.is_partial !== last.is_partial)) {
        isTouched &&= Boolean(last.revision);
        const leads = !keepsPlace && (!last.revision || (last.is_partial && !isTouched));
        await viewer.load(now, leads ? asked : null);
      }
      if (!now.progress && !now.is_watched) return;
      last = now;
      await pause();
    }
  } catch (error) {
    showProgress("");
    complain(error);
  }
}

function showFailure({ error, revision, is_partial, failed_run }) {
  const failed = failed_run && [" ", link("Show the failed run", () => switchTo(failed_run))];
  const shown = is_partial ? "only what had been loaded before" : "the last good result";
  showAlert(error && (revision ? [`${error}\nShowing ${shown}.`, failed] : error));
}

function switchTo(doc) {
  viewer.saveCamera();
  writeState({ doc });
  follow(doc);
}

// The new document replaces the open one only once it has loaded.
async function start(action, body, keepsPlace = false) {
  showAlert("");
  try {
    showProgress("Opening");
    let now = await (await call(currentDoc(), action, body)).json();
    for (; now.progress && !now.revision; now = await status(now.id)) {
      showWork(now.id, now.progress);
      await pause();
    }
    if (now.error) throw new Error(now.error);
    if (Object.keys(now.open_shapes).length) shapesDialog(start, now);
    else if (keepsPlace) follow(now.id, true);
    else switchTo(now.id);
  } finally {
    showProgress("");
  }
}

async function fillScreen(isOn) {
  if (isOn) await document.documentElement.requestFullscreen().catch(() => {});
  else if (document.fullscreenElement) await document.exitFullscreen();
  document.activeElement.blur();
}

async function present(isOn) {
  await fillScreen(isOn);
  viewer.go({ present: isOn, stop: null, ...(isOn && viewer.state.view === "overview" && { view: "graph" }) });
}

function showTour(adds) {
  viewer.saveCamera();
  viewer.tour.showDialog(viewer.state, (stop) => fillScreen(true).then(() => viewer.playStop(stop)), adds);
}

async function find() {
  if ($("finder").hidden) await viewer.goToView("graph");
  $("search").select();
}

// Each press undoes one thing.
function escape() {
  const { present: isPresenting, find: query } = viewer.state;
  if (isPresenting) present(false);
  else viewer.go(query ? { find: null } : { node: null, picked: null, side: null });
}

function switchTheme() {
  setTheme(look.name === "dark" ? "light" : "dark");
  localStorage.setItem("passlens-theme", look.name);
  viewer.render();
}

function share() {
  viewer.saveCamera();
  const { state, stage, selection, status, tour } = viewer;
  exportDialog(status, state, tour.stops, viewer.drawn === state && { function: stage.payload.function, windows: stage.windows, selection, hasBoundary: Boolean(viewer.boundary), pass_report: viewer.steps.byPath.get(state.step).pass_report });
}

function onChange(id, action) {
  $(id).onchange = ({ target }) => {
    if (target.matches("select")) viewer.stage.focus(); // so that the arrow keys go on stepping
    action(target.type === "checkbox" ? target.checked : target.value);
  };
}

for (const name of [...SWITCHES, ...MENUS, "function"]) {
  const outdated = { weights: "opened", repeats: "opened", whole: "opened", against: "opened", collapse: "collapsed" }[name];
  onChange(name, (value) => viewer.go({ [name]: value, ...(outdated && { [outdated]: null }) }));
}
onChange("examples", (name) => {
  $("examples").value = "";
  open(`example?name=${encodeURIComponent(name)}`);
});
$("examples").append(...Object.entries(settings.examples).map(([value, title]) => h("option", { value }, title)));
for (const tab of $("tabs").querySelectorAll("[data-view]")) tab.onclick = () => viewer.goToView(tab.dataset.view);
$("search").oninput = () => viewer.go({ find: $("search").value });
$("search").onkeydown = ({ key, shiftKey }) => {
  if (key === "Enter") viewer.nextHit(shiftKey ? -1 : 1);
  if (key === "Escape") viewer.go({ find: null }).then(() => viewer.stage.focus());
};
$("alert").lastChild.onclick = () => showAlert("");
$("open").onclick = () => openDialog(open);
$("edit").onclick = () => pipelineDialog(viewer.status.pipeline, runPipeline);
$("share").onclick = share;
$("tour").onclick = () => showTour(false);
$("present").onclick = () => present(true);
$("theme").onclick = switchTheme;
$("fit").onclick = () => viewer.fit();
$("zoom-in").onclick = () => viewer.stage.zoom(1.3);
$("zoom-out").onclick = () => viewer.stage.zoom(1 / 1.3);

bindKeys([
  [["ArrowRight", "ArrowDown", " ", "PageDown"], "→ ↓ Space", "Next step", () => viewer.stepBy(1)],
  [["ArrowLeft", "ArrowUp", "PageUp"], "← ↑", "Previous step", () => viewer.stepBy(-1)],
  [Object.keys(VIEWS), "g d e v t x o", "Graph, diff, explain, numbers, IR text, text diff, overview", (key) => viewer.goToView(VIEWS[key])],
  [["n", "p"], "n p", "Next and previous search hit, change, site of a miss or a boundary, or match", (key) => viewer.next(key === "n" ? 1 : -1)],
  [["/"], "/", "Find by operator, name (%12), layer, attribute (strides=[2,2]), composite, or target:host", find],
  [["f"], "f", "All of it at a glance, and back to reading size", () => viewer.fit()],
  [["+", "=", "-"], "+ -", "Zoom", (key) => viewer.stage.zoom(key === "-" ? 1 / 1.3 : 1.3)],
  [["w"], "w", "Weights as nodes", () => viewer.go({ weights: !viewer.state.weights, opened: null })],
  [["m"], "m", "Mark the misses on the graph", () => viewer.go({ misses: !viewer.state.misses })],
  [["b"], "b", "Bookmark this view for the tour", () => showTour(true)],
  [["s"], "s", "Present, or stop presenting", () => present(!viewer.state.present)],
  [["Escape"], "Esc", "Stop presenting, end the search, or deselect", escape],
]);

addEventListener("popstate", () => (currentDoc() === viewer.status?.id && !viewer.status.is_partial ? viewer.render() : follow(currentDoc())));
addEventListener("fullscreenchange", () => !document.fullscreenElement && viewer.state.present && present(false));
addEventListener("chart-click", async ({ detail }) => {
  await viewer.go({ function: null, collapse: null, glance: null, find: null, node: null, against: null, ...detail });
  if (detail.find) viewer.nextHit();
});
if (!isOffline) {
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    const [file] = event.dataTransfer.files;
    if (file) upload(open, file.name, file);
  });
  addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text");
    if (text && !event.target.matches("input, textarea")) upload(open, "pasted text", new Blob([text]));
  });
}

await document.fonts.load(look.styles.title.font);
writeState(readState(), true);
follow(currentDoc());
