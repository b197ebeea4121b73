// A text area over a coloured copy of its text. The browser's own editing, undo and selection all stay as they are.
import { fill, h, reveal, soft } from "passlens/dom";

/** @import { Choice, Completion } from "./completion.mjs" */

/** @typedef {[start: number, end: number, className: string]} TextMark */
/**
 * @typedef {object} CodeBoxEvents
 * @property {(text: string) => void} onInput
 * @property {(offset: number | null) => void} onPoint the pointer, or else the caret, is at this character
 * @property {(text: string, caret: number) => Completion | null} complete
 */

const TOKENS =
  /(?<remark>#.*)|(?<string>"[^"\n]*"?|'[^'\n]*'?)|(?<literal>\b(?:\d[\w.]*|None|True|False)\b)|(?<callee>\w+(?=\()|\blambda\b)|\w+|\s+|./g;

/** @type {(text: string) => TextMark[]} They cover the whole text. */
const tokensOf = (text) =>
  [...text.matchAll(TOKENS)].map(({ 0: token, index, groups = {} }) => [
    index,
    index + token.length,
    Object.keys(groups).find((name) => groups[name]) ?? "",
  ]);

export class CodeBox {
  area = /** @type {HTMLTextAreaElement} */ (
    h("textarea", { id: "pattern-text", spellcheck: false, autocapitalize: "off", "aria-label": "The entry's pattern" })
  );
  #copy = h("pre", { "aria-hidden": true });
  #menu = h("ul", { id: "completions", role: "listbox", hidden: true });
  element = h("div", { className: "code-box" }, h("div", null, this.#copy, this.area), this.#menu);
  /** @type {TextMark[]} */
  #marks = [];
  /** @type {Completion | null} */
  #offered = null;
  #chosen = 0;

  /** @param {CodeBoxEvents} events */
  constructor(events) {
    const { area } = this;
    this.events = events;
    area.oninput = (event) => {
      this.#marks = [];
      this.#paint();
      events.onInput(area.value);
      this.#offer(/** @type {InputEvent} */ (event).inputType === "insertText" || Boolean(this.#offered));
    };
    area.onkeydown = (event) => void (this.#onKey(event) && event.preventDefault());
    area.onkeyup = ({ key }) => void (/^(Arrow|Home|End)/.test(key) && events.onPoint(area.selectionStart));
    area.onmousemove = ({ clientX, clientY }) => events.onPoint(this.#offsetAt(clientX, clientY));
    area.onmouseleave = () => events.onPoint(null);
    area.onblur = area.onpointerdown = () => this.#offer(false);
  }

  /** @type {(text: string, isReadOnly: boolean, marks: TextMark[]) => void} */
  show(text, isReadOnly, marks) {
    if (this.area.value !== text) this.#replace(text);
    this.area.readOnly = isReadOnly;
    this.#marks = marks;
    this.#paint();
  }

  /** The browser would undo the old text's edits in the new one. It forgets those of an element that leaves the page. */
  #replace(/** @type {string} */ text) {
    const { area } = this;
    const hasFocus = document.activeElement === area;
    area.remove();
    area.value = text;
    this.#copy.after(area);
    if (hasFocus) area.focus();
  }

  refreshCompletions() {
    if (this.#offered && !this.#chosen) this.#offer(true);
  }

  #paint() {
    const text = this.area.value;
    const marks = [...tokensOf(text), ...this.#marks];
    const cuts = [...new Set(marks.flatMap((mark) => [mark[0], mark[1]]))].sort((a, b) => a - b);
    const pieces = cuts.slice(1).map((end, at) => {
      const classes = marks.filter(([from, to]) => from <= cuts[at] && end <= to).map(([, , name]) => name);
      return h("span", { className: classes.join(" ").trim(), "data-start": cuts[at] }, text.slice(cuts[at], end));
    });
    fill(this.#copy, pieces, "\n"); // without it, an empty last line would have no height
  }

  /** @type {(x: number, y: number) => number | null} */
  #offsetAt(x, y) {
    const piece = document.elementsFromPoint(x, y).find((element) => element.parentNode === this.#copy);
    return piece?.textContent?.trim() ? Number(piece.getAttribute("data-start")) : null;
  }

  #offer(/** @type {boolean} */ isWanted) {
    const { area } = this;
    const offered = isWanted && !area.readOnly ? this.events.complete(area.value, area.selectionStart) : null;
    this.#offered = offered?.choices.length ? offered : null;
    this.#menu.hidden = !this.#offered;
    if (!this.#offered) return;
    const { from } = this.#offered;
    const piece = [...this.#copy.children].findLast((span) => Number(span.getAttribute("data-start")) <= from);
    const { left, top } = (piece ?? this.#copy).getBoundingClientRect();
    Object.assign(this.#menu.style, { left: `${left}px`, bottom: `${innerHeight - top + 2}px` });
    this.#choose(0);
  }

  #choose(/** @type {number} */ number) {
    const choices = this.#offered?.choices ?? [];
    this.#chosen = (number + choices.length) % choices.length;
    const rows = choices.map((choice, at) => {
      const onmousedown = (/** @type {Event} */ event) => {
        event.preventDefault(); // the text keeps the focus
        this.#accept(choice);
      };
      const properties = { role: "option", "aria-selected": at === this.#chosen, onmousedown };
      return h("li", properties, choice.label, choice.detail && soft(choice.detail));
    });
    reveal(fill(this.#menu, rows));
  }

  #accept(/** @type {Choice} */ { label, insert = label, back = 0 }) {
    const { area } = this;
    const { from = 0, to = 0 } = this.#offered ?? {};
    area.setSelectionRange(from, to);
    document.execCommand("insertText", false, insert); // no other way of changing the text keeps the browser's undo
    area.setSelectionRange(from + insert.length - back, from + insert.length - back);
    this.#offer(back > 0 || insert.endsWith(" "));
  }

  /** True if the key was one for the list of completions. Enter always ends the line, as whoever types on expects. */
  #onKey(/** @type {KeyboardEvent} */ { key, ctrlKey }) {
    const offered = this.#offered;
    if (key === " " && ctrlKey) this.#offer(true);
    else if (key === "Escape" && offered) this.#offer(false);
    else if (key === "Escape") this.area.blur();
    else if (offered && key === "Tab") this.#accept(offered.choices[this.#chosen]);
    else if (offered && (key === "ArrowDown" || key === "ArrowUp"))
      this.#choose(this.#chosen + (key === "ArrowUp" ? -1 : 1));
    else return false;
    return true;
  }
}
