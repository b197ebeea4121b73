// The dialog that exports: one choice of what, one of format, a preview of the very file, and Copy and Save.
import { boxesInView } from "passlens/canvas/framing";
import { $, fill, h, plural, showDialog, soft } from "passlens/dom";
import { localId } from "passlens/nodes";
import { boundaryOf, forBookmark, kindOf, listOf, viewOf } from "passlens/state";

/** @import { CommentPreview, Question, ViewRequest } from "../messages" */
/** @import { Viewer } from "../types" */

/** @typedef {Question["format"]} Format */
/** @typedef {{ label: string, view: Partial<ViewRequest>, hasTour?: boolean }} Subject */
/** @typedef {(question: object) => Promise<Response>} Send */

/** @type {Record<Format, { label: string, type: string, holds?: string }>} What `holds` describes has no preview. */
const FORMATS = {
  png: { label: "Picture (PNG)", type: "image/png" },
  svg: { label: "Picture (SVG)", type: "image/svg+xml" },
  md: { label: "Comment (Markdown)", type: "application/zip" },
  gif: { label: "Animation (GIF)", type: "image/gif" },
  html: {
    label: "Offline page (HTML)",
    type: "text/html",
    holds: "This whole page in one file, with the tour. It opens on the present view, with no Python and no network.",
  },
  passlens: {
    label: "Trace",
    type: "application/gzip",
    holds: "Every step of this run, with the tour and without the weights. Any command of passlens can open it.",
  },
};
const SETTLED_MS = 150; // so that arrow keys can pass over a choice without starting its drawing

/** @type {(viewer: Viewer) => Subject[]} What a picture or a comment can be of, the likeliest first. */
function pictureSubjects({ state, drawn, stage, selection, step, boundary: shownBoundary, hits, actions }) {
  const stopped = step.pass_report && {
    label: "Each kind of place at which this pass stopped",
    view: { kind: /** @type {const} */ ("boundaries"), step: step.pass_report },
  };
  if (drawn !== state) return [{ label: "The whole graph", view: { step: state.step } }, stopped || []].flat();
  const { payload, shown } = stage;
  const picked = listOf(state.picked).flatMap((node) => localId(stage.main.layout.pane, node) ?? []);
  const selected = shown.map((pane) => [
    ...(pane.selected ? [pane.selected] : []),
    ...(pane === stage.main ? picked : []),
  ]);
  const kind = kindOf(state);
  if (kind === "explain") return [{ label: "The pattern beside its site", view: { ...viewOf(state), selected } }];
  const boundary = shownBoundary && kind === "graph" ? boundaryOf(state) : null;
  const marks = { boundary, selected, found: hits, search: hits.length ? state.find : "" };
  const view = { ...viewOf(state), function: payload.function, level: payload.level, ...marks };
  const isClosed = !picked.length && actions.isClosed(selection.id);
  // A selected block has no box at the operator level, where the screen marks only its first node.
  const ringed = shown.map(({ layout }, side) => selected[side].flatMap((id) => layout.box(id)?.id ?? []));
  const in_view = shown.map((pane) => boxesInView(pane).map((box) => box.id));
  /** @type {(Subject | false | "" | null | undefined)[]} */
  const subjects = [
    boundary && {
      label: "This reason, with the nodes that it names",
      view: { kind: "boundaries", step: state.step, boundary },
    },
    in_view.flat().length > 0 && {
      label: "What is in view",
      view: { ...view, extent: "in_view", in_view, selected: ringed },
    },
    selected.flat().length > 0 && {
      label: "The selection and its neighbours",
      view: { ...view, extent: "selection", level: isClosed ? payload.level : "operator" },
    },
    kind === "diff" && {
      label: "Each distinct change once",
      view: { ...viewOf(state), level: null, extent: "changes" },
    },
    { label: "The whole graph", view: { ...view, extent: "whole", level: null, open: [], opens_marks: true } },
    stopped,
  ];
  return subjects.flatMap((subject) => subject || []);
}

/** @type {(viewer: Viewer, format: Format) => Subject[]} */
function subjectsOf(viewer, format) {
  if (FORMATS[format].holds) return [{ label: "The whole run", view: {}, hasTour: true }];
  if (format !== "gif") return pictureSubjects(viewer);
  const stops = viewer.tour.own.length;
  const tour = stops ? [{ label: `The tour, with its ${plural(stops, "stop")}`, view: {}, hasTour: true }] : [];
  return [...tour, { label: "The steps that change something", view: { weights: Boolean(viewer.state.weights) } }];
}

/** @type {(png: Blob) => Promise<void>} */
const copyPicture = (png) => navigator.clipboard.write([new ClipboardItem({ "image/png": png })]);

class ExportDialog {
  what = /** @type {HTMLSelectElement} */ (h("select", { id: "export-what", onchange: () => this.#preview() }));
  format = /** @type {HTMLSelectElement} */ (h("select", { id: "export-format", onchange: () => this.#offer() }));
  preview = h("div", { id: "preview", tabIndex: 0, "aria-label": "Preview" });
  said = h("span", { id: "export-status", role: "status" });
  copy = /** @type {HTMLButtonElement} */ (h("button", { id: "copy", onclick: () => this.#copy() }, "Copy"));
  save = h("button", { id: "save", onclick: () => this.#save() }, "Save");
  /** @type {Subject[]} */
  subjects = [];
  /** @type {Promise<Blob> | null} The chosen file, once it has been asked for. */
  #file = null;
  /** @type {Promise<CommentPreview> | null} */
  #comment = null;
  /** @type {string[]} */
  #urls = [];
  #turn = 0;

  /** @param {Viewer} viewer @param {string} theme @param {Send} send */
  constructor(viewer, theme, send) {
    this.viewer = viewer;
    this.theme = theme;
    this.send = send;
    fill(
      this.format,
      Object.entries(FORMATS).map(([value, { label }]) => h("option", { value }, label)),
    );
    const choices = [h("label", null, "What ", this.what), h("label", null, "Format ", this.format)];
    const body = h("div", { id: "export" }, h("div", { className: "row" }, choices), this.preview);
    showDialog("Export", body, this.copy, this.save, this.said);
    $("dialog").addEventListener("close", () => this.#forget(), { once: true });
    this.#offer();
    this.copy.focus();
  }

  get #format() {
    return /** @type {Format} */ (this.format.value);
  }

  get #subject() {
    return this.subjects[this.what.selectedIndex];
  }

  #offer() {
    const chosen = this.what.value;
    this.subjects = subjectsOf(this.viewer, this.#format);
    fill(
      this.what,
      this.subjects.map(({ label }) => h("option", { selected: label === chosen }, label)),
    );
    this.copy.disabled = !["png", "svg", "md"].includes(this.#format);
    this.copy.className = this.copy.disabled ? "" : "primary";
    this.save.className = this.copy.disabled ? "primary" : "";
    this.#preview();
  }

  #forget() {
    for (const url of this.#urls.splice(0)) URL.revokeObjectURL(url);
    [this.#file, this.#comment, this.said.textContent] = [null, null, ""];
    return ++this.#turn;
  }

  async #ask(/** @type {Question["topic"]} */ topic) {
    const [{ view, hasTour }, { state, tour }, format] = [this.#subject, this.viewer, this.#format];
    const stops = hasTour ? await tour.read() : [];
    return this.send({ topic, view, format, theme: this.theme, start: forBookmark(state), tour: stops });
  }

  #drawn() {
    const { type } = FORMATS[this.#format];
    this.#file ??= this.#ask("export").then(async (answer) => new Blob([await answer.blob()], { type }));
    return this.#file;
  }

  #written() {
    this.#comment ??= this.#ask("comment").then((answer) => answer.json());
    return this.#comment;
  }

  async #preview() {
    const [turn, { holds }] = [this.#forget(), FORMATS[this.#format]];
    const waiting = this.#format === "gif" ? "Drawing every frame. This can take a minute…" : "Drawing…";
    fill(this.preview, h("p", null, soft(holds ?? waiting))).ariaBusy = String(!holds);
    await new Promise((resolve) => setTimeout(resolve, SETTLED_MS));
    if (holds || turn !== this.#turn) return;
    const shown = await this.#shown().catch((error) => h("p", { className: "bad" }, error.message));
    if (turn === this.#turn) fill(this.preview, shown).ariaBusy = "false";
  }

  async #shown() {
    /** @type {(blob: Blob, alt: string) => HTMLElement} */
    const image = (blob, alt) => {
      this.#urls.push(URL.createObjectURL(blob));
      const onclick = (/** @type {{ target: HTMLElement }} */ { target }) => target.classList.toggle("whole");
      const title = "Click to switch between the whole picture and its size in a comment";
      return h("img", { src: this.#urls.at(-1), alt, title, className: "whole", onclick });
    };
    if (this.#format !== "md") return image(await this.#drawn(), "The picture that will be saved");
    const { text, pictures } = await this.#written();
    const figures = Object.entries(pictures).map(([name, data]) => {
      const png = new Blob([Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0))], { type: "image/png" });
      const onclick = () => this.#attempt(() => copyPicture(png), `Copied ${name}.`);
      return [
        h("p", null, h("code", null, name), " ", h("button", { className: "link", onclick }, "Copy it")),
        image(png, name),
      ];
    });
    return [h("pre", null, text), figures];
  }

  /** @type {(work: () => Promise<unknown>, done: string) => Promise<void>} */
  async #attempt(work, done) {
    const turn = this.#turn;
    this.said.textContent = "Drawing…";
    const outcome = await work().then(
      () => done,
      (error) => error.message,
    );
    if (turn === this.#turn) this.said.textContent = outcome;
  }

  // The clipboard is given a promise: after a wait for the file, the click would no longer allow writing to it.
  #copy() {
    const format = this.#format;
    const text = async () => (format === "md" ? (await this.#written()).text_alone : (await this.#drawn()).text());
    const content =
      format === "png" ? this.#drawn() : text().then((words) => new Blob([words], { type: "text/plain" }));
    const item = new ClipboardItem({ [format === "png" ? "image/png" : "text/plain"]: content });
    const done = format === "md" ? "Copied the text. Each picture in the preview has its own Copy." : "Copied.";
    return this.#attempt(() => Promise.all([content, navigator.clipboard.write([item])]), done);
  }

  #save() {
    const [{ view }, format] = [this.#subject, this.#format];
    const stem = view.step ? `passlens-${view.kind ?? "graph"}-step${view.step}` : "passlens";
    return this.#attempt(async () => {
      const href = URL.createObjectURL(await this.#drawn());
      h("a", { href, download: `${stem}.${format === "md" ? "zip" : format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }, "Saved.");
  }
}

/** @type {(viewer: Viewer, theme: string, send: Send) => void} */
export const exportDialog = (viewer, theme, send) => void new ExportDialog(viewer, theme, send);
