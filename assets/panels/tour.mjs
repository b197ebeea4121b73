// Bookmarked views, each with a line of text, and the dialog in which they are ordered and played.
import { $, fill, h, showDialog, soft } from "passlens/dom";
import { bookmarkOf } from "passlens/state";

/** @import { Bookmark } from "../messages" */
/** @import { State } from "../state.mjs" */

/** @type {(text: string) => Bookmark[]} A saved tour has only texts and states; the views are derived from those. */
function parseTour(text) {
  const stops = JSON.parse(text);
  const isText = (/** @type {unknown} */ value) => typeof value === "string";
  const isStop = (/** @type {any} */ stop) =>
    isText(stop?.text) && isText(stop.state?.step) && Object.values(stop.state).every(isText);
  if (!Array.isArray(stops) || !stops.every(isStop)) throw new SyntaxError("It is JSON of another kind.");
  return stops.map((stop) => bookmarkOf(stop.state, stop.text));
}

export class Tour {
  /**
   * @param {string} source the name under which the browser stores the tour
   * @param {Bookmark[]} exported the tour in an offline file, which is used until it is edited here
   */
  constructor(source, exported) {
    this.key = `passlens-tour ${location.pathname} ${source}`;
    const kept = localStorage.getItem(this.key);
    this.stops = kept ? parseTour(kept) : exported;
  }

  /** @param {State[]} states the stops' states, with the steps and nodes of a new run */
  carry(states) {
    this.stops = this.stops.map(({ text }, at) => bookmarkOf(states[at], text));
    if (this.stops.length) this.#keep();
  }

  get #json() {
    return JSON.stringify(
      this.stops.map(({ text, state }) => ({ text, state })),
      null,
      1,
    );
  }

  #keep() {
    localStorage.setItem(this.key, this.#json);
  }

  /**
   * @param {State} state the state on screen
   * @param {(stop: number) => void} play
   * @param {boolean} adds whether to bookmark that state at once
   */
  showDialog(state, play, adds) {
    const [list, message] = [h("div", { id: "bookmarks" }), h("p", { className: "bad", role: "status" })];
    const start = (/** @type {number} */ stop) => () => {
      /** @type {HTMLDialogElement} */ ($("dialog")).close();
      play(stop);
    };
    const playButton = h("button", { className: "primary", id: "play", onclick: start(0) }, "Play");
    const render = () => {
      const empty = h("p", null, soft("No bookmarks yet. Press b on any view to add one."));
      fill(list, this.stops.length ? this.stops.map(row) : empty);
      playButton.toggleAttribute("disabled", !this.stops.length);
    };
    const edit = (/** @type {() => void} */ change) => () => {
      change();
      this.#keep();
      render();
    };
    /** @type {(stop: Bookmark, index: number) => HTMLElement} */
    const row = (stop, index) => {
      const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
        stop.text = target.value;
        this.#keep();
      };
      const onkeydown = (/** @type {KeyboardEvent} */ event) => {
        if (event.key !== "Enter") return;
        event.preventDefault();
        /** @type {HTMLDialogElement} */ ($("dialog")).close();
      };
      const up = edit(() => this.stops.splice(index - 1, 0, ...this.stops.splice(index, 1)));
      return h(
        "div",
        { className: "row" },
        h("input", { className: "wide", value: stop.text, placeholder: "What to say here", oninput, onkeydown }),
        h("button", { title: "Play from here", onclick: start(index) }, `${stop.state.view} ${stop.state.step}`),
        h("button", { disabled: !index, "aria-label": "Move up", onclick: up }, "↑"),
        h("button", { "aria-label": "Remove", onclick: edit(() => this.stops.splice(index, 1)) }, "×"),
      );
    };
    const add = () => {
      edit(() => this.stops.push(bookmarkOf(state)))();
      list.lastElementChild?.querySelector("input")?.focus();
    };
    const save = () =>
      h("a", { href: `data:application/json,${encodeURIComponent(this.#json)}`, download: "tour.json" }).click();
    const onchange = async (/** @type {{ target: HTMLInputElement }} */ { target }) => {
      try {
        const stops = parseTour((await target.files?.[0].text()) ?? "[]");
        message.textContent = "";
        edit(() => this.stops.push(...stops))();
      } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
        message.textContent = `That file is not a saved tour. ${error.message}`;
      }
    };
    const file = h("input", { type: "file", id: "tour-file", hidden: true, onchange });
    render();
    showDialog(
      "Tour",
      [
        list,
        message,
        file,
        h("p", null, soft("An offline page takes the tour with it. Save it to use it in a later run.")),
      ],
      playButton,
      h("button", { id: "bookmark", onclick: add }, "Bookmark this view"),
      h("button", { id: "save-tour", onclick: save }, "Save"),
      h("button", { onclick: () => file.click() }, "Load"),
    );
    if (adds) add();
  }
}
