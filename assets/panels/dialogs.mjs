// Opening a file, editing the pipeline, and exporting.
import { send } from "passlens/backend";
import { $, fill, h, showAlert, showDialog, soft } from "passlens/dom";
import { look } from "passlens/canvas/look";
import { boundaryOf, forBookmark, kindOf, viewOf } from "passlens/state";

const MAX_UPLOAD = 2 * 2 ** 30;
const primary = (text, id, onclick) => h("button", { className: "primary", id, onclick }, text);

// Closes the dialog. If the request is refused, the dialog comes back with its edits, and `said` has the reason.
function submit(said, request) {
  const content = [...$("dialog").children];
  $("dialog").close();
  request.catch((error) => {
    said.textContent = error.message;
    fill($("dialog"), content).showModal();
  });
}

export function upload(start, name, content) {
  $("dialog").close();
  if (content.size > MAX_UPLOAD) showAlert(`${name} is larger than 2 GB, the limit for uploads. Give it on the command line.`);
  else start(`upload?name=${encodeURIComponent(name)}`, content);
}

export function openDialog(start) {
  const text = h("textarea", { id: "pasted", placeholder: "Paste print(mod) output, a log of dumps, or TVM's JSON", spellcheck: false });
  const file = h("input", { type: "file", id: "file", onchange: () => upload(start, file.files[0].name, file.files[0]) });
  const about = "A Relay or Relax dump, JSON, ONNX, TFLite or a trace. You can also drop a file or paste anywhere on the page. Python and PyTorch archives are code, so they open from the command line only.";
  showDialog("Open", [h("p", null, file), text, h("p", null, soft(about))], primary("Open the text", "open-text", () => upload(start, "pasted text", new Blob([text.value]))));
}

// One field for each open size, which several inputs may share.
export function shapesDialog(start, { id, open_shapes }) {
  const inputs = Object.entries(open_shapes);
  const names = new Set(inputs.flatMap(([, shape]) => shape.filter((size) => typeof size === "string")));
  const fields = new Map([...names].map((name, index) => [name, h("input", { type: "number", min: 1, required: true, value: index ? "" : 1, style: "width:6rem" })]));
  const said = h("p", { id: "shapes-error", className: "bad", role: "alert" });
  const openWith = (shapes) => submit(said, start("shapes", JSON.stringify({ upload: id, shapes: Object.fromEntries(shapes) })));
  const onsubmit = (event) => {
    event.preventDefault();
    openWith(inputs.map(([name, shape]) => [name, shape.map((size) => fields.get(size)?.valueAsNumber ?? size)]));
  };
  const form = h(
    "form",
    { onsubmit },
    h("p", null, "This model leaves some sizes of its inputs open. Which sizes should it be imported with?"),
    inputs.map(([name, shape]) => h("div", { className: "mono" }, soft(`${name}: ${shape.join(" × ")}`))),
    [...fields].map(([name, field]) => h("p", null, h("label", null, field, " ", h("span", { className: "mono" }, name)))),
    said,
    h("input", { type: "submit", hidden: true }),
  );
  showDialog("Input shapes", form, primary("Open", "open-shapes", () => form.requestSubmit()), h("button", { id: "keep-open", onclick: () => openWith([]) }, "Leave them open"));
  ([...fields.values()].find((field) => !field.value) ?? form.elements[0]).focus();
}

export function pipelineDialog({ passes, own, catalogue, opt_level }, runPipeline) {
  const said = h("p", { id: "pipeline-error", className: "bad", role: "alert" });
  const rows = [...passes];
  const list = h("div", { id: "passes" });
  const level = h("input", { type: "number", min: 0, max: 99, value: opt_level, style: "width:4rem" });
  const edit = (change) => () => {
    change();
    render();
  };
  const move = (from, to) => edit(() => rows.splice(to, 0, ...rows.splice(from, 1)));
  function row(pass, index) {
    const isOwn = typeof pass === "number";
    const oninput = (event) => (rows[index] = event.target.value);
    const value = isOwn ? `${own[pass]}  (from the source file)` : pass;
    return h(
      "div",
      { className: "row" },
      h("input", { className: "mono wide", value, disabled: isOwn, list: "catalogue", placeholder: "FuseOps(fuse_opt_level=2)", spellcheck: false, oninput }),
      h("button", { disabled: !index, "aria-label": "Move up", onclick: move(index, index - 1) }, "↑"),
      h("button", { disabled: index === rows.length - 1, "aria-label": "Move down", onclick: move(index, index + 1) }, "↓"),
      h("button", { "aria-label": "Remove", onclick: edit(() => rows.splice(index, 1)) }, "×"),
    );
  }
  const render = () => fill(list, rows.map(row));
  const add = () => {
    edit(() => rows.push(""))();
    list.lastChild.firstChild.focus();
  };
  const run = () => submit(said, runPipeline({ passes: rows, opt_level: level.value }));
  render();
  showDialog(
    "Pipeline",
    [
      list,
      h("datalist", { id: "catalogue" }, catalogue.map((value) => h("option", { value }))),
      h("div", { className: "row" }, h("button", { id: "add-pass", onclick: add }, "Add a pass"), h("span", { className: "spacer" }), h("label", null, "opt_level ", level)),
      said,
      h("p", null, soft("TVM's own passes, with literal arguments. Back in the browser returns to this trace.")),
    ],
    primary("Run", "run", run),
  );
}

// `picture` is what the stage shows, unless the view has none.
export function exportDialog(status, state, tour, picture) {
  const isExplain = picture && state.view === "explain";
  const boundary = picture?.hasBoundary ? boundaryOf(state) : null;
  const view = picture ? { ...viewOf(state), ...(!isExplain && { function: picture.function }), ...(kindOf(state) === "graph" && { boundary }) } : viewOf({ step: state.step });
  const { id: around, side } = picture.selection ?? {};
  const scopes = [
    [isExplain && "The pattern beside its site", { view }],
    [boundary && "This reason, with the nodes that it names", { view: { kind: "boundaries", step: state.step, boundary } }],
    [picture && "What is in view", { view, windows: picture.windows }],
    [view.kind === "diff" && "Each distinct change once", { view: { ...viewOf(state), level: null } }],
    [!isExplain && "The whole graph", { view: { ...view, level: null, open: [], whole: true } }],
    [!isExplain && around && "The selection and its neighbours", { view: { ...view, level: picture.isClosed ? picture.level : "operator", around, is_around_left: view.kind === "diff" && !side } }],
    [picture?.pass_report && "Each kind of place at which this pass stopped", { view: { kind: "boundaries", step: picture.pass_report } }],
  ].filter(([label]) => label);
  let chosen = scopes[0][1];
  const said = h("p", { id: "export-status", role: "status" });
  const fetched = async (format) => {
    const question = { topic: "export", format, theme: look.name, start: forBookmark(state), tour: await tour.read(), ...chosen };
    return (await send(status, question)).blob();
  };
  const attempt = (work, done) => async () => {
    said.textContent = "Drawing…";
    said.textContent = await work().then(() => done, (error) => error.message);
  };
  const download = (format) =>
    attempt(async () => {
      const href = URL.createObjectURL(await fetched(format));
      h("a", { href, download: `passlens-${view.kind}-step${view.step}.${format === "md" ? "zip" : format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }, "Saved.");
  const png = () => fetched("png").then((blob) => new Blob([blob], { type: "image/png" }));
  const copy = attempt(async () => navigator.clipboard.write([new ClipboardItem({ "image/png": png() })]), "Copied. Paste it into your comment.");
  const formats = { png: "PNG", svg: "SVG", md: "Comment", html: "Offline page", passlens: "Trace" };
  showDialog(
    "Export",
    [scopes.map(([label, scope], index) => h("p", null, h("label", null, h("input", { type: "radio", name: "scope", checked: !index, onchange: () => (chosen = scope) }), ` ${label}`))), said],
    primary("Copy PNG", "copy", copy),
    Object.entries(formats).map(([format, label]) => h("button", { id: `export-${format}`, onclick: download(format) }, label)),
  );
  $("copy").focus();
}
