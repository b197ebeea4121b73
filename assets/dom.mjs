// Builds elements from text alone: nothing from a trace is ever parsed as HTML.

/** @typedef {Node | string | number | boolean | null | undefined | ChildList} Child Falsy children are left out. */
/** @typedef {{ [index: number]: Child, length: number }} ChildList */

/** @param {string} id */
export const $ = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
export const settings = JSON.parse($("settings").textContent ?? "");

/**
 * @param {string} tag
 * @param {Record<string, any> | null} [properties]
 * @param {...Child} children
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("aria-") || name.startsWith("data-") || name === "list") element.setAttribute(name, value);
    else Reflect.set(element, name, value);
  }
  return fill(element, children);
}

const focusable = (/** @type {Element} */ element) => [
  .../** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll("button, select, input, summary, [tabindex]")),
];

/**
 * Replaces an element's children. Keyboard focus moves to the new control with the same id or text, or position.
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const active = /** @type {HTMLElement} */ (document.activeElement);
  const position = element.contains(active) ? focusable(element).indexOf(active) : -1;
  element.replaceChildren(.../** @type {any[]} */ (children).flat(Infinity).filter(Boolean));
  if (position >= 0) {
    const now = focusable(element);
    const same = now.find((item) => (active.id ? item.id === active.id : item.textContent === active.textContent));
    (now[position]?.textContent === active.textContent ? now[position] : (same ?? now[position] ?? now.at(-1)))?.focus({
      preventScroll: true,
    });
  }
  return element;
}

/** @type {(list: Element, row?: Element | null) => void} `scrollIntoView` would also move a notebook that holds the page. */
export function reveal(list, row = list.querySelector('[aria-current="true"], [aria-selected="true"]')) {
  const own = row?.getBoundingClientRect();
  const around = list.getBoundingClientRect();
  if (own) list.scrollTop += Math.min(own.top - around.top, Math.max(own.bottom - around.bottom, 0));
}

/** @type {(action: () => void) => (event: Event) => void} For a button in a card, which has an action of its own. */
export const alone = (action) => (event) => {
  event.stopPropagation();
  action();
};

/** @type {(text: Child, onclick: () => void) => HTMLElement} */
export const link = (text, onclick) => h("button", { className: "link", onclick: alone(onclick) }, text);

/** @param {...Child} children */
export const soft = (...children) => h("span", { className: "soft" }, children);

/** @type {(count: number, noun: string, many?: string) => string} */
export const plural = (count, noun, many = `${noun}s`) => `${count} ${count === 1 ? noun : many}`;

const MAX_UNBROKEN = 22; // characters of a name that fit on a line of any panel

/** @type {(text: string) => HTMLElement} A long name breaks after one of its separators, and never inside a word. */
export function code(text) {
  const parts = text.length > MAX_UNBROKEN ? text.split(/(?<=\w[/._,;])(?!\d)/) : [text];
  return h(
    "code",
    null,
    parts.map((part, at) => [at > 0 && h("wbr"), part]),
  );
}

/** @type {(reference: string, words: Child) => Child} */
let nodeWords = (_, words) => words;

/** @param {typeof nodeWords} how gives the words for a node that a sentence names. See names.mjs. */
export function nameNodesBy(how) {
  nodeWords = how;
}

/** @type {(text: import("./messages").Prose) => Child[]} */
export const prose = ({ pieces }) =>
  pieces.map((piece, at) => {
    const shown = (/** @type {typeof piece} */ { kind = "text", text }) => (kind === "text" ? text : code(text));
    if (!piece.node) return shown(piece);
    if (piece.node === pieces[at - 1]?.node) return null;
    const end = pieces.findIndex((later, position) => position > at && later.node !== piece.node);
    return nodeWords(piece.node, pieces.slice(at, end < 0 ? undefined : end).map(shown));
  });

/**
 * @param {boolean} isCurrent
 * @param {() => void} onclick
 * @param {...Child} children
 */
export function card(isCurrent, onclick, ...children) {
  const onkeydown = (/** @type {KeyboardEvent} */ event) =>
    void (event.key === "Enter" && event.target === event.currentTarget && onclick());
  const properties = { className: "card", role: "button", tabIndex: 0, "aria-current": isCurrent, onkeydown };
  const element = h("div", properties, children);
  // Letting go after selecting some of the card's text is no click on the card.
  element.onclick = () =>
    void ((element.contains(getSelection()?.anchorNode ?? null) && `${getSelection()}`) || onclick());
  return element;
}

/**
 * @param {string} title
 * @param {Child} body
 * @param {...Child} buttons
 */
export function showDialog(title, body, ...buttons) {
  const dialog = /** @type {HTMLDialogElement} */ ($("dialog"));
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  const row = h("div", { className: "row" }, buttons, h("span", { className: "spacer" }), close);
  fill(dialog, h("h2", null, title), body, row).showModal();
}

/** @param {Child} text */
export function showAlert(text) {
  $("alert").hidden = !text;
  fill($("alert").children[0], text);
}

/**
 * @param {string} text
 * @param {(() => void) | null} [onStop]
 */
export function showProgress(text, onStop = null) {
  $("progress").hidden = !text;
  $("progress").children[0].textContent = text;
  $("stop").hidden = !onStop;
  $("stop").onclick = onStop;
}
