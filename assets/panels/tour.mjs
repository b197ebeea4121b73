// Bookmarked views, each with a line of text, and the dialog in which they are ordered and played.
import { $, fill, h, showDialog, soft } from "passlens/dom";
import { forBookmark } from "passlens/state";
import { stopsIn, tourFile } from "passlens/tour_file";

/** @import { Bookmark, StepRow, Summary } from "../messages" */
/** @import { State } from "../state.mjs" */

/** @typedef {{ read: () => Promise<Bookmark[] | null>, write: (stops: Bookmark[]) => Promise<unknown> }} Store */

/** @type {(steps: StepRow[]) => StepRow[]} */
const flat = (steps) => steps.flatMap((step) => [step, ...flat(step.children)]);

const closeDialog = () => /** @type {HTMLDialogElement} */ ($("dialog")).close();

export class Tour {
  /** @type {Promise<unknown>} Edits are made one after the other. */
  #editing = Promise.resolve();

  /**
   * @param {Summary} summary
   * @param {Store} store
   */
  constructor({ tour, model, steps, changing }, store) {
    this.model = model;
    this.steps = flat(steps);
    this.store = store;
    /** @type {Bookmark[]} The user's stops. Until there are any, the tour is of the steps that change something. */
    this.own = tour;
    /** @type {Bookmark[]} */
    this.ofSteps = this.steps
      .filter(({ path }) => changing.includes(path))
      .map(({ path, name, summary }) => ({
        text: `${name}: ${summary}`,
        state: { step: path, view: "graph" },
      }));
  }

  get stops() {
    return this.own.length ? this.own : this.ofSteps;
  }

  /** What is said above a stop. A step's caption is on screen anyway. */
  narration(/** @type {string | undefined} */ number) {
    const stop = this.stops[Number(number)];
    const isCaption = this.ofSteps.some(({ text }) => text === stop?.text);
    return stop ? `${Number(number) + 1}/${this.stops.length}  ${isCaption ? "" : stop.text}`.trim() : "";
  }

  async read() {
    await this.#editing;
    this.own = (await this.store.read()) ?? this.own;
    return this.own;
  }

  /** @param {(stops: Bookmark[]) => Bookmark[]} change is made to the stops as they are kept, which another tab may edit */
  #edit(change) {
    const done = this.#editing.then(async () => {
      this.own = change((await this.store.read()) ?? this.own);
      await this.store.write(this.own);
    });
    this.#editing = done.catch(() => {});
    return done;
  }

  /**
   * @param {State} state the state on screen
   * @param {(stop: number) => void} play
   * @param {boolean} adds whether to bookmark that state at once
   */
  showDialog(state, play, adds) {
    const [list, message] = [h("div", { id: "bookmarks" }), h("p", { className: "bad", role: "status" })];
    const complain = (/** @type {Error} */ error) => fill(message, error.message);
    const start = (/** @type {number} */ stop) => () => {
      closeDialog();
      this.#editing.then(() => play(stop));
    };
    /** @type {(change: (stops: Bookmark[]) => Bookmark[]) => Promise<unknown>} */
    const edit = (change) => this.#edit(change).catch(complain).then(render);
    const render = () => {
      const about = "These are the steps that change something. Your first bookmark starts a tour of your own.";
      fill(list, !this.own.length && h("p", null, soft(about)), this.stops.map(row));
    };
    /** @type {(stop: Bookmark, index: number) => HTMLElement} */
    const row = (stop, index) => {
      const isOfSteps = !this.own.length;
      let known = JSON.stringify(stop);
      /** @type {(change: (stops: Bookmark[], at: number) => Bookmark[]) => (stops: Bookmark[]) => Bookmark[]} */
      const here = (change) => (kept) => {
        const stops = isOfSteps && !kept.length ? this.ofSteps : kept;
        const at =
          JSON.stringify(stops[index]) === known ? index : stops.findIndex((own) => JSON.stringify(own) === known);
        return at < 0 ? stops : change(stops, at);
      };
      // The field is read when the edit's turn comes, so that the first write already has all that was typed.
      const retitle = (/** @type {HTMLInputElement} */ field) =>
        here((stops, at) => {
          known = JSON.stringify({ ...stops[at], text: field.value });
          return stops.with(at, JSON.parse(known));
        });
      const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) =>
        this.#edit(retitle(target)).catch(complain);
      const onkeydown = (/** @type {KeyboardEvent} */ event) => {
        if (event.key !== "Enter") return;
        event.preventDefault();
        closeDialog();
      };
      const up = () => edit(here((stops, at) => stops.toSpliced(at, 1).toSpliced(Math.max(at - 1, 0), 0, stops[at])));
      return h(
        "div",
        { className: "row" },
        h("input", { className: "wide", value: stop.text, placeholder: "What to say here", oninput, onkeydown }),
        h("button", { title: "Play from here", onclick: start(index) }, `${stop.state.view} ${stop.state.step}`),
        h("button", { disabled: !index, "aria-label": "Move up", onclick: up }, "↑"),
        h("button", { "aria-label": "Remove", onclick: () => edit(here((stops, at) => stops.toSpliced(at, 1))) }, "×"),
      );
    };
    // The new row is there at once, so that what is typed next goes into it.
    const add = () => {
      const stop = { state: forBookmark(state), text: "" };
      const earlier = this.own;
      this.#edit((kept) => [...(kept === this.own ? earlier : kept), stop]).catch(complain);
      this.own = [...earlier, stop];
      render();
      list.lastElementChild?.querySelector("input")?.focus();
    };
    const save = async () => {
      await this.#editing;
      const href = `data:application/json,${encodeURIComponent(tourFile(this.stops, this.model, this.steps))}`;
      h("a", { href, download: "tour.json" }).click();
    };
    const onchange = async (/** @type {{ target: HTMLInputElement }} */ { target }) => {
      try {
        const loaded = stopsIn((await target.files?.[0].text()) ?? "[]", this.model, this.steps);
        fill(message);
        await edit((kept) => [...kept, ...loaded]);
      } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
        fill(message, `That file is not a saved tour of this trace. ${error.message}`);
      }
      target.value = "";
    };
    const file = h("input", { type: "file", id: "tour-file", hidden: true, onchange });
    render();
    showDialog(
      "Tour",
      [
        list,
        message,
        file,
        h("p", null, soft("The tour stays with this source. An exported trace or offline page holds it too.")),
      ],
      h("button", { className: "primary", id: "play", onclick: start(0) }, "Play"),
      h("button", { id: "bookmark", onclick: add }, "Bookmark this view"),
      h("button", { id: "save-tour", onclick: save }, "Save"),
      h("button", { onclick: () => file.click() }, "Load"),
    );
    if (adds) add();
    else this.read().then(render, complain);
  }
}
