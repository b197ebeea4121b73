// The table as it stands in the editor, and its way to the server. One edit is under way at a time: the newest.

/** @import { DocumentStatus, EditStatus, SuggestedEntry, TablePayload, TableRow } from "../messages" */

const PAUSE_MS = 80; // between two keys of one word, nothing is run

/**
 * @typedef {object} DraftEvents
 * @property {() => void} onSending the page must stop following its document, which gives way to the edit
 * @property {(doc: string) => void} onSent
 * @property {(error: Error) => void} onError
 */

export class Draft {
  /** @type {TablePayload | null} As the server last gave it. */
  table = null;
  /** @type {TableRow[]} */
  rows = [];
  /** @type {EditStatus | null} */
  editing = null;
  doc = "";
  currentId = 0;
  #isChanged = false;
  #isSending = false;
  #hasRead = false; // the table has the counts of the newest edit
  #timer = 0;

  /**
   * @param {import("../types").Server} server
   * @param {DraftEvents} events
   */
  constructor(server, events) {
    this.server = server;
    this.events = events;
  }

  get current() {
    return this.rows.find((row) => row.id === this.currentId);
  }

  /** Whether the newest trace is of the rows as they stand. */
  get isShown() {
    return this.isSent && this.editing?.shown === this.editing?.number;
  }

  get isSent() {
    return !this.#isChanged && !this.#isSending;
  }

  /** The page has gone to another document, which has a table of its own. */
  reset(/** @type {string} */ doc) {
    clearTimeout(this.#timer);
    Object.assign(this, { doc, table: null, editing: null });
    this.#isChanged = false;
  }

  /** Fetches the table of a step, or with no step the one that is being edited. What is typed stays. */
  async read(/** @type {string | null} */ step) {
    const { isShown } = this;
    /** @type {TablePayload | null} */
    const table = await this.server.post(this.doc, "table", { step });
    if (table && table.key !== this.table?.key) [this.rows, this.currentId] = [table.rows, -1];
    [this.table, this.#hasRead] = [table, isShown];
    return table;
  }

  /** @type {(row: TableRow) => number | undefined} The newest count of its matches. */
  matchesOf({ id, name }) {
    const [early, latest] = [this.editing?.counts, this.table?.matches[this.table.shown.indexOf(id)]];
    const isUnique = this.rows.filter((row) => row.is_on && row.name === name).length === 1;
    return early && isUnique && !this.#hasRead && Object.hasOwn(early, name) ? early[name] : latest;
  }

  /** @type {(row: TableRow) => number | undefined} Its matches before any edit. An original's id is its position. */
  matchesBefore({ id }) {
    return this.table?.matches_before[id];
  }

  /** @type {(row: TableRow) => [text: string, check: string] | undefined} */
  originalOf({ origin }) {
    return origin === null ? undefined : this.table?.originals[origin];
  }

  /** Gives a function that brings the rows back as they are now. */
  restorer() {
    const kept = { rows: structuredClone(this.rows), currentId: this.currentId };
    return () => {
      Object.assign(this, kept);
      this.#changed();
    };
  }

  /** @type {(row: TableRow, changes: Partial<TableRow>) => void} */
  change(row, changes) {
    Object.assign(row, changes);
    this.#changed();
  }

  /** @type {(row: TableRow, position: number | null) => void} With no position, the row is removed. */
  move(row, position) {
    this.rows = this.rows.filter((other) => other !== row);
    if (position !== null) this.rows.splice(position, 0, row);
    this.#changed();
  }

  /** @type {(entry: SuggestedEntry, origin?: number | null) => void} An entry with no text changes nothing yet. */
  add({ name, text, goes_first }, origin = null) {
    const names = Array.from({ length: this.rows.length + 1 }, (_, at) => (at ? `${name}_${at + 1}` : name));
    const free = names.find((own) => this.rows.every((row) => row.name !== own)) ?? name;
    this.currentId = Math.max(this.table?.originals.length ?? 0, ...this.rows.map((row) => row.id + 1));
    this.rows.splice(goes_first ? 0 : this.rows.length, 0, {
      id: this.currentId,
      name: free,
      text,
      origin,
      is_on: true,
    });
    if (text) this.#changed();
  }

  #changed() {
    this.#isChanged = true;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#send(), PAUSE_MS);
  }

  async #send() {
    if (this.#isSending || !this.#isChanged) return;
    [this.#isSending, this.#isChanged, this.#hasRead] = [true, false, false];
    this.events.onSending();
    try {
      const edit = { key: this.table?.key, rows: this.rows, focus: this.currentId };
      /** @type {DocumentStatus} */
      const status = await this.server.post(this.doc, "edit", edit);
      Object.assign(this, { doc: status.id, editing: status.editing });
    } catch (error) {
      this.events.onError(/** @type {Error} */ (error));
    }
    this.#isSending = false;
    if (this.#isChanged) this.#send();
    else this.events.onSent(this.doc);
  }
}
