// Wires the controls to the viewer, and follows the document that the state names.
import { call, isOffline, send, status } from "passlens/backend";
import { MENUS, showApplied, SWITCHES } from "passlens/panels/controls";
import { pipelineDialog, shapesDialog } from "passlens/panels/dialogs";
import { exportDialog } from "passlens/panels/export";
import { Opener } from "passlens/panels/open";
import { $, h, link, settings, showAlert, showProgress } from "passlens/dom";
import { bindKeys } from "passlens/panels/keys";
import { look, setTheme } from "passlens/canvas/look";
import { readState, writeState } from "passlens/state";
import { Viewer } from "passlens/viewer";

const POLL_MS = 100;
const VIEWS = { g: "graph", d: "diff", e: "explain", v: "numbers", t: "text", x: "textdiff", o: "overview" };
const EDITING_POLL_MS = 25;
const pause = (ms = POLL_MS) => new Promise((resolve) => setTimeout(resolve, ms));
const currentDoc = () => readState().doc ?? "main";
const showWork = (doc, text) => showProgress(text, () => call(doc, "stop"));
const preferredTheme = () => localStorage.getItem("passlens-theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

setTheme(preferredTheme());
document.body.classList.toggle("offline", isOffline);
export const viewer = new Viewer({
  runPipeline: (pipeline) => runPipeline(pipeline).catch(complain),
  applyFix,
  returnTo: (doc) => open(doc, true),
  onSending: () => {
    following++;
    showApplied(null); // its Undo would now take the typing with it
  },
  onSent: (doc) => follow(doc, true),
});
const { actions } = viewer;
const complain = (error) => showAlert(error.message);
const runPipeline = (pipeline) => start("pipeline", JSON.stringify(pipeline), true);
const opener = new Opener(start);
let following = 0;
let isApplying = false;
let isTouched = false;
for (const name of ["pointerdown", "keydown", "wheel"]) addEventListener(name, () => (isTouched = true), { capture: true, passive: true });

// Until its trace is there; under --watch, for good. A broken save leaves the last good trace on screen.
// While steps arrive, the page shows the newest, and at last what was asked for, unless the user has taken over.
async function follow(doc, keepsPlace = false) {
  const turn = ++following;
  const asked = readState();
  let [last, shown] = [{}, keepsPlace && viewer.status?.id === doc ? viewer.status : {}];
  try {
    while (turn === following) {
      const now = await status(doc);
      const wanted = readState().failed && now.failed_run ? await status(now.failed_run) : now;
      if (turn !== following) return;
      opener.offeredTable = now.offered_table;
      viewer.editor.noteStatus(now);
      if (now.progress !== last.progress || now.counts !== last.counts) showWork(doc, [now.counts, now.progress].filter(Boolean).join(". "));
      if (now.error !== last.error || (now.error && (now.runs !== last.runs || wanted.id !== shown.id))) showFailure(now, wanted !== now);
      if (now.bad_step && !last.bad_step) showAlert(now.bad_step);
      if (wanted.revision && ["id", "revision", "is_partial"].some((name) => wanted[name] !== shown[name])) {
        isTouched &&= Boolean(shown.revision);
        const leads = !keepsPlace && (!shown.revision || (shown.is_partial && !isTouched));
        if (!(await loaded({ ...wanted, doc, isFailedRun: wanted !== now }, leads ? asked : null))) continue;
      }
      if (Object.keys(now.open_shapes ?? {}).length) shapesDialog(start, now);
      if (!now.progress && !now.is_watched) return;
      [last, shown] = [now, wanted];
      await pause(now.progress && now.editing?.shown !== now.editing?.number ? EDITING_POLL_MS : POLL_MS);
    }
  } catch (error) {
    showProgress("");
    complain(error);
  }
}

// False if it is too late for that revision: the server keeps only the newest few, and they may come quickly.
async function loaded(wanted, state) {
  try {
    await viewer.load(wanted, state);
    return true;
  } catch (error) {
    if ((await status(wanted.id)).revision === wanted.revision) throw error;
    return false;
  }
}

function showFailure({ error, revision, is_partial, failed_run }, isShown) {
  const other = failed_run && [" ", link(isShown ? "Show the last good result" : "Show the failed run", () => viewer.go({ failed: !isShown }))];
  const shown = isShown ? "the failed run" : is_partial ? "only what had been loaded before" : "the last good result";
  showAlert(error && (revision ? [`${error}\nShowing ${shown}.`, other] : error));
}

function open(doc, keepsPlace = false) {
  viewer.editor.reset(doc);
  return follow(doc, keepsPlace);
}

function switchTo(doc) {
  viewer.saveFrame();
  writeState({ doc });
  open(doc);
}

// The new document replaces the open one only once it has loaded.
async function start(action, body, keepsPlace = false, doc = currentDoc()) {
  showAlert("");
  try {
    showProgress("Opening");
    let now = await (await call(doc, action, body)).json();
    for (; now.progress && !now.revision; now = await status(now.id)) {
      showWork(now.id, now.progress);
      await pause();
    }
    if (now.error) throw new Error(now.error);
    if (Object.keys(now.open_shapes).length) shapesDialog(start, now);
    else if (keepsPlace) open(now.id, true);
    else switchTo(now.id);
  } finally {
    showProgress("");
  }
}

async function applyFix({ id, revision }, fix) {
  if (isApplying) return;
  isApplying = true;
  following++; // this document gives way to the one with the fix
  await start(`fix?revision=${revision}`, JSON.stringify(fix), true, id).catch((error) => {
    follow(id, true);
    complain(error);
  });
  isApplying = false;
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
  viewer.saveFrame();
  viewer.tour.showDialog(viewer.state, (stop) => fillScreen(true).then(() => actions.playStop(stop)), adds);
}

async function find() {
  if ($("finder").hidden) await actions.goToView("graph");
  $("search").select();
}

// Each press undoes one thing.
function escape() {
  const { present: isPresenting, find: query, among } = viewer.state;
  if (isPresenting) present(false);
  else viewer.go(query || among ? { find: null, among: null } : { node: null, picked: null, side: null });
}

function switchTheme() {
  setTheme(look.name === "dark" ? "light" : "dark");
  localStorage.setItem("passlens-theme", look.name);
  viewer.render();
}

function share() {
  viewer.saveFrame();
  exportDialog(viewer, look.name, (question) => send(viewer.status, question));
}

function onChange(id, action) {
  $(id).onchange = ({ target }) => {
    if (target.matches("select")) viewer.stage.focus(); // so that the arrow keys go on stepping
    action(target.type === "checkbox" ? target.checked : target.value);
  };
}

for (const name of [...SWITCHES, ...MENUS]) onChange(name, (value) => viewer.go({ [name]: value }));
onChange("function", (name) => actions.goToFunction(name));
for (const button of $("levels").children) button.onclick = () => actions.goToLevel(button.dataset.level);
onChange("examples", (name) => {
  $("examples").value = "";
  start(`example?name=${encodeURIComponent(name)}`).catch(complain);
});
$("examples").append(...Object.entries(settings.examples).map(([value, title]) => h("option", { value }, title)));
for (const tab of $("tabs").querySelectorAll("[data-view]")) tab.onclick = () => actions.goToView(tab.dataset.view);
$("search").oninput = () => viewer.go({ find: $("search").value });
$("search").onkeydown = ({ key, shiftKey }) => {
  if (key === "Enter") actions.next(shiftKey ? -1 : 1);
  if (key === "Escape") viewer.go({ find: null }).then(() => viewer.stage.focus());
};
$("alert").lastChild.onclick = () => showAlert("");
$("open").onclick = $("table").onclick = () => opener.showDialog();
$("edit").onclick = () => pipelineDialog(viewer.status.pipeline, runPipeline);
$("share").onclick = share;
$("tour").onclick = () => showTour(false);
$("present").onclick = () => present(true);
$("theme").onclick = switchTheme;
$("fit").onclick = () => actions.fit();
$("zoom-in").onclick = () => actions.zoomIn();
$("zoom-out").onclick = () => actions.zoomOut();

bindKeys([
  [["ArrowRight", "ArrowDown", " ", "PageDown"], "→ ↓ Space", "Next step", () => actions.stepBy(1)],
  [["ArrowLeft", "ArrowUp", "PageUp"], "← ↑", "Previous step", () => actions.stepBy(-1)],
  [Object.keys(VIEWS), "g d e v t x o", "Graph, diff, explain, numbers, IR text, text diff, overview", (key) => actions.goToView(VIEWS[key])],
  [["n", "p"], "n p", "Next and previous search hit, miss, change, site or match", (key) => actions.next(key === "n" ? 1 : -1)],
  [["/"], "/", "Find by operator, name (%12), layer, shape, attribute (strides=[2,2]), composite, or target:host", find],
  [["f"], "f", "The whole model, and back", () => actions.fit()],
  [["+", "=", "-"], "+ -", "Open or close a block, or zoom", (key) => (key === "-" ? actions.zoomOut() : actions.zoomIn())],
  [["w"], "w", "Weights as nodes", () => viewer.go({ weights: !viewer.state.weights })],
  [["b"], "b", "Bookmark this view for the tour", () => showTour(true)],
  [["s"], "s", "Present, or stop presenting", () => present(!viewer.state.present)],
  [["Escape"], "Esc", "Stop presenting, end the search, or deselect", escape],
]);

addEventListener("popstate", () => (currentDoc() === viewer.status?.doc && !viewer.status.is_partial ? viewer.restore() : open(currentDoc())));
addEventListener("fullscreenchange", () => !document.fullscreenElement && viewer.state.present && present(false));
addEventListener("chart-click", async ({ detail }) => {
  await viewer.go({ function: null, find: null, node: null, against: null, ...detail });
  if (detail.find) actions.next(1);
});
if (!isOffline) {
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (!event.dataTransfer.types.includes("passlens/entry")) opener.drop(event.dataTransfer);
  });
  addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text");
    if (text && !event.target.matches("input, textarea")) opener.paste(text);
  });
}

await document.fonts.load(look.styles.title.font);
writeState(readState(), true);
open(currentDoc());
