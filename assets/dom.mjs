// Builds elements from text alone: nothing from a trace is ever parsed as HTML.

export const $ = (id) => document.getElementById(id);
export const settings = JSON.parse($("settings").textContent);

export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("aria-") || name.startsWith("data-") || name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const link = (text, onclick) => h("button", { className: "link", onclick }, text);
export const soft = (...children) => h("span", { className: "soft" }, children);
export const plural = (count, noun, many = `${noun}s`) => `${count} ${count === 1 ? noun : many}`;

// Messages put code between backticks.
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", null, part) : part));

export function card(isCurrent, onclick, ...children) {
  const onkeydown = (event) => void (event.key === "Enter" && onclick());
  return h("div", { className: "card", role: "button", tabIndex: 0, "aria-current": isCurrent, onclick, onkeydown }, children);
}

export function showDialog(title, body, ...buttons) {
  const close = h("button", { onclick: () => $("dialog").close() }, "Close");
  const row = h("div", { className: "row" }, buttons, h("span", { className: "spacer" }), close);
  fill($("dialog"), h("h2", null, title), body, row).showModal();
}

export function showAlert(text) {
  $("alert").hidden = !text;
  $("alert").firstChild.textContent = text;
}

export function showProgress(text, onStop) {
  $("progress").hidden = !text;
  $("progress").firstChild.textContent = text;
  $("stop").hidden = !onStop;
  $("stop").onclick = onStop;
}
