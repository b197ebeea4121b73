// The table and the text of one entry, in Explain. Where no source can be run again, they can only be read.
import { $, fill, h, link, reveal, showAlert, soft } from "passlens/dom";
import { CodeBox } from "passlens/editor/code_box";
import { completionAt } from "passlens/editor/completion";
import { Draft } from "passlens/editor/draft";
import { coverageLine, editableEntries, fixedEntries } from "passlens/editor/entry_list";
import { adviceLine, mistakeLine } from "passlens/editor/status_line";
import { ONLY_ENTRY } from "passlens/panels/misses";

/** @import { DocumentStatus, ExplanationPayload, PythonReply, SuggestReply, TableFigures, TableRow } from "../messages" */
/** @import { Changes } from "../state.mjs" */
/** @import { Server, Viewer } from "../types" */
/** @import { TextMark } from "./code_box.mjs" */
/** @import { DraftEvents } from "./draft.mjs" */

const CHANGING = ["entry-up", "entry-down", "entry-remove", "entry-revert"];
const LEAVING = ["copy-entry", "copy-table", "save-table"];
const LEFT_OUT =
  "The table has changed in its file, which now counts in place of your edits and fixes to it. What you typed is in the list, switched off.";
const control = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ ($(id));
const complain = (/** @type {Error} */ error) => showAlert(error.message);

export class Editor {
  /** @type {ExplanationPayload | null} */
  #explanation = null;
  /** @type {TableFigures | null} */
  #figures = null;
  /** @type {number[]} The parts that are pointed at. */
  #pointed = [];
  /** @type {number | undefined} The id of the entry in the picture. */
  #drawnId;
  #readFor = "";
  /** @type {import("../dom.mjs").Child} About the last action. */
  #said = "";

  /**
   * @param {Viewer} viewer
   * @param {Server} server
   * @param {Omit<DraftEvents, "onError">} following
   */
  constructor(viewer, server, following) {
    this.viewer = viewer;
    this.draft = new Draft(server, { ...following, onError: complain });
    this.box = new CodeBox({
      onInput: (text) => this.#change({ text }),
      onPoint: (offset) => this.point(this.#partsAt(offset)),
      complete: (text, caret) => {
        const { table } = this.draft;
        return table && completionAt(text, caret, table.vocabulary, this.#figures?.operators ?? {});
      },
    });
    $("editor-text").append(this.box.element);
    this.#bindControls();
  }

  #bindControls() {
    const { draft } = this;
    /** @type {(id: string, action: (row: TableRow, position: number) => unknown) => void} */
    const onRow = (id, action) => {
      $(id).onclick = () => {
        this.#said = "";
        if (draft.current) action(draft.current, draft.rows.indexOf(draft.current));
        this.#draw();
      };
    };
    $("entry-name").oninput = () => control("entry-name").value && this.#change({ name: control("entry-name").value });
    onRow("entry-up", (row, at) => draft.move(row, Math.max(at - 1, 0)));
    onRow("entry-down", (row, at) => draft.move(row, at + 1));
    $("entry-name").onblur = () => this.#draw();
    onRow("entry-revert", (row) => {
      this.#offerUndo("The text is that of the file again.");
      draft.change(row, { text: draft.originalOf(row)?.[0] ?? "" });
    });
    onRow("entry-uncheck", (row) => {
      this.#offerUndo("The entry has no check function now.");
      draft.change(row, { origin: null });
    });
    onRow("entry-remove", (row, at) => {
      this.#offerUndo(`Removed ${row.name}.`);
      draft.move(row, null);
      draft.currentId = draft.rows[Math.max(at - 1, 0)]?.id;
    });
    onRow("entry-duplicate", ({ name, text, origin }) => draft.add({ name, text, goes_first: true }, origin));
    $("entry-new").onclick = () => this.#addEmpty();
    $("entry-suggest").onclick = () => this.#suggest().catch(complain);
    $("copy-entry").onclick = () => this.#copy(draft.currentId).catch(complain);
    $("copy-table").onclick = () => this.#copy(null).catch(complain);
    $("save-table").onclick = () => this.#save().catch(complain);
  }

  /** Comes before a change that the browser's own undo knows nothing of. */
  #offerUndo(/** @type {string} */ text) {
    const restore = this.draft.restorer();
    const undo = () => {
      restore();
      this.#say("");
    };
    this.#said = [text, " ", link("Undo", undo)];
  }

  /** The page follows another document, and not because of an edit. */
  reset(/** @type {string} */ doc) {
    this.draft.reset(doc);
    this.#readFor = this.#said = "";
  }

  noteStatus(/** @type {DocumentStatus} */ { id, editing }) {
    const { draft } = this;
    if (id !== draft.doc || !draft.isSent || JSON.stringify(editing) === JSON.stringify(draft.editing)) return;
    draft.editing = editing;
    if (this.viewer.state.view === "explain") this.#draw();
  }

  /**
   * Where Explain goes in a new trace of an edited table. The first trace of an edit shows all the entry's matches.
   * @type {(status: DocumentStatus) => Promise<Changes | null>}
   */
  async placeIn({ id, revision, editing }) {
    const { draft } = this;
    if (!editing) return null;
    const shown = this.viewer.status;
    if (shown.id === id && shown.editing?.first_revision === editing.first_revision) return {};
    const table = await this.#readTable(null);
    if (!table?.step) return null;
    if (!draft.current) draft.currentId = table.shown[editing.focus];
    const position = table.shown.indexOf(draft.currentId);
    this.#readFor = `${id} ${revision} ${table.step}`;
    $("details").closest("aside")?.scrollTo(0, 0);
    return { ...ONLY_ENTRY, step: table.step, entry: position < 0 ? editing.focus : position, all: true };
  }

  /** Fetches what is needed to edit the table of a step. False if it cannot be edited. */
  async read(/** @type {string} */ step, /** @type {boolean} */ isExplained) {
    const { status } = this.viewer;
    const wanted = `${status.id} ${status.revision} ${step}`;
    if (!status.pipeline || status.is_partial) return false;
    if (wanted !== this.#readFor) await this.#readTable(isExplained ? step : null);
    this.#readFor = wanted;
    return Boolean(this.draft.table);
  }

  async #readTable(/** @type {string | null} */ step) {
    const [key, table] = [this.draft.table?.key, await this.draft.read(step)];
    if (table?.key !== key) this.#said = "";
    if (table?.key !== key && table?.has_left_out) showAlert(LEFT_OUT);
    return table;
  }

  /** @type {(explanation: ExplanationPayload | null, isEditable: boolean) => void} */
  show(explanation, isEditable) {
    const { draft } = this;
    const drawnId = explanation && isEditable ? draft.table?.shown[explanation.entry] : undefined;
    // A new trace must not take the entry from under the user's hands. Going to another entry's site does change it.
    const hasMoved = this.viewer.drawn && explanation?.entry !== this.#explanation?.entry;
    if (drawnId !== undefined && (hasMoved || !draft.current)) draft.currentId = drawnId;
    [this.#explanation, this.#drawnId, this.#pointed] = [explanation, drawnId, []];
    this.isEditable = isEditable;
    $("editor").hidden = $("entries").hidden = !explanation && !isEditable;
    if (isEditable && !draft.rows.length) this.#addEmpty();
    draft.currentId = (draft.current ?? draft.rows[0])?.id;
    this.#draw();
    if (isEditable) this.#showCoverage().catch(() => {});
    else fill($("entries-coverage"));
  }

  async #showCoverage() {
    const { viewer, draft } = this;
    const { status } = viewer;
    const { editing } = status;
    $("entries-coverage").ariaBusy = "true";
    if (editing && !editing.has_coverage) return;
    /** @type {(document: { id: string, revision: number }, step?: string | null) => Promise<TableFigures>} */
    const figures = (document, step) => draft.server.ask(document, { topic: "table", view: { step } });
    const unedited =
      editing && figures({ id: editing.unedited_id, revision: 0 }, draft.table?.step_before).catch(() => null);
    const [now, before] = await Promise.all([figures(status, draft.table?.step), unedited]);
    if (status !== viewer.status) return;
    this.#figures = now;
    this.box.refreshCompletions();
    fill(
      $("entries-coverage"),
      now.failure ? h("p", { className: "bad" }, now.failure) : coverageLine(now, before?.failure ? null : before),
    );
    $("entries-coverage").ariaBusy = "false";
  }

  #draw() {
    const { draft, isEditable } = this;
    const [row, explanation] = [isEditable ? draft.current : undefined, this.#explanation];
    const choose = (/** @type {number} */ entry) => this.viewer.go({ ...ONLY_ENTRY, entry });
    const entries = isEditable
      ? editableEntries(
          draft,
          (chosen) => this.#choose(chosen),
          () => this.#draw(),
        )
      : fixedEntries(explanation?.entries ?? [], explanation?.entry ?? 0, choose);
    reveal(fill($("entry-list"), entries));
    const [text, check] = (row && draft.originalOf(row)) ?? [];
    const name = row?.name ?? explanation?.entries[explanation.entry].name ?? "";
    if (document.activeElement !== $("entry-name")) control("entry-name").value = name;
    control("entry-name").readOnly = !row;
    fill($("entry-check"), check && ["check ", h("code", { title: check }, check)]);
    $("entry-uncheck").hidden = !check;
    for (const element of document.querySelectorAll(".editing")) element.toggleAttribute("hidden", !isEditable);
    for (const id of CHANGING) control(id).disabled = !row;
    $("entry-revert").hidden = !row || text === undefined || text === row.text;
    for (const id of LEAVING) control(id).disabled = !draft.isShown || !draft.table?.shown.length;
    document.body.classList.toggle("stale", Boolean(isEditable && (!draft.isShown || row?.id !== this.#drawnId)));
    $("editor").ariaBusy = String(Boolean(isEditable) && !draft.isShown && !this.#mistake);
    this.#drawText();
    fill($("editor-status"), this.#status());
  }

  get #mistake() {
    return (this.isEditable && this.draft.isSent && this.draft.editing?.mistake) || null;
  }

  get #text() {
    return (this.isEditable ? this.draft.current?.text : this.#explanation?.source) ?? "";
  }

  /** The place of each part in the text, unless the text has changed since the picture was made. */
  get #spans() {
    return this.#explanation?.source === this.#text ? this.#explanation.spans : [];
  }

  #drawText() {
    const [mistake, { selection, state }] = [this.#mistake, this.viewer];
    const selected = selection.id?.startsWith("part:") ? [Number(selection.id.slice(5))] : null;
    const lostAt = this.#explanation?.funnel[Number(state.drop)]?.parts ?? [];
    /** @type {(parts: number[], className: string) => TextMark[]} */
    const marked = (parts, className) =>
      this.#spans.filter(([, , part]) => parts.includes(part)).map(([start, end]) => [start, end, className]);
    const marks = [
      ...marked(lostAt, "lost"),
      ...marked(this.#pointed.length ? this.#pointed : (selected ?? []), "pointed"),
    ];
    if (mistake && mistake.entry === this.draft.currentId) marks.push([mistake.start, mistake.end, "mistake"]);
    this.box.show(this.#text, !this.isEditable || !this.draft.current, marks);
  }

  #status() {
    const mistake = this.#mistake;
    if (!this.isEditable) return soft("Point at a part of the text to see it in both pictures.");
    if (mistake) return [mistakeLine(mistake, this.draft, (row) => this.#choose(row)), " ", this.#said];
    return this.#said || adviceLine(this.draft);
  }

  #partsAt(/** @type {number | null} */ offset) {
    const around = this.#spans.filter(([start, end]) => offset !== null && start <= offset && offset < end);
    return around
      .sort(([a, b], [c, d]) => b - a - (d - c))
      .slice(0, 1)
      .map(([, , part]) => part);
  }

  /** Marks these parts of the pattern in its text and its picture, and their nodes at the site. */
  point(/** @type {number[]} */ parts) {
    if (parts.join() === this.#pointed.join() || !this.#explanation) return;
    this.#pointed = parts;
    this.viewer.stage.point(parts.map((part) => `part:${part}`));
    this.#drawText();
  }

  #choose(/** @type {TableRow} */ { id }) {
    const entry = this.draft.table?.shown.indexOf(id) ?? -1;
    this.draft.currentId = id;
    this.#say("");
    $("details").closest("aside")?.scrollTo(0, 0);
    if (entry >= 0) this.viewer.go({ ...ONLY_ENTRY, entry });
  }

  #change(/** @type {Partial<TableRow>} */ changes) {
    if (this.draft.current) this.draft.change(this.draft.current, changes);
    this.#said = "";
    this.#draw();
  }

  #addEmpty() {
    const target = this.draft.rows.find((row) => row.name.includes("."))?.name.split(".")[0] ?? "npu";
    this.draft.add({ name: `${target}.new`, text: "", goes_first: false });
    this.#draw();
    this.box.area.focus();
  }

  /** Opens Explain, with these entries added to the table. */
  async add(/** @type {SuggestReply} */ { step, entries }) {
    const { viewer, draft } = this;
    await viewer.go({ view: "explain", step: step ?? viewer.state.step, node: null, picked: null });
    if (!this.isEditable) throw new Error("No table can be edited here, since its source cannot be run again.");
    draft.rows = draft.rows.filter((row) => row.text || row.origin !== null);
    for (const entry of entries) draft.add(entry);
    this.#draw();
  }

  async #suggest() {
    control("entry-suggest").disabled = true;
    this.#say("Looking for patterns that take the most work off the host…");
    try {
      await this.add(await this.viewer.suggest([]));
    } finally {
      control("entry-suggest").disabled = false;
      this.#say("");
    }
  }

  #say(/** @type {import("../dom.mjs").Child} */ text) {
    this.#said = text;
    this.#draw();
  }

  /** @type {(entry: number | null) => Promise<PythonReply>} */
  async #python(entry) {
    const { server, doc, table } = this.draft;
    const reply = await server.post(doc, "python", { key: table?.key, entry });
    showAlert(reply.warning);
    return reply;
  }

  async #copy(/** @type {number | null} */ entry) {
    await navigator.clipboard.writeText((await this.#python(entry)).python);
    this.#say(`The ${entry === null ? "table" : "entry"} is on the clipboard, as Python.`);
  }

  async #save() {
    const { python, file_name } = await this.#python(null);
    h("a", { href: `data:text/x-python;charset=utf-8,${encodeURIComponent(python)}`, download: file_name }).click();
    this.#say(`Saved as ${file_name}, among your downloads.`);
  }
}
