// Editing the pipeline, and giving a model's open sizes.
import { $, fill, h, showDialog, soft } from "passlens/dom";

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
