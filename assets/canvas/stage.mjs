// The one or two panes, and the moves of their cameras. The panes of a diff share one camera.
import { $ } from "passlens/dom";
import { READABLE, clamp } from "passlens/canvas/framing";
import { Pane } from "passlens/canvas/pane";
import { Layout } from "passlens/canvas/layout";
import { transitionBetween } from "passlens/canvas/transition";

const inverse = (pairs) => Object.fromEntries(Object.entries(pairs).map(([left, right]) => [right, left]));
const TITLE = 22; // pixels at the top of a pane that has a title

export class Stage {
  payload = null;
  restScale = 1; // at which the picture arrived

  constructor({ onSelect, onOpen, onZoom, onMove }) {
    const moved = () => {
      for (const pane of this.panes) pane.transition = null;
      onMove();
      this.repaint();
    };
    this.panes = [...$("stage").querySelectorAll(".pane")].map(
      (element, side) => new Pane(element, { onMove: moved, onSelect: (click) => onSelect(click, side), onOpen: (id) => onOpen(id, side), onZoom }),
    );
    this.panes[1].element.hidden = true;
  }

  focus() {
    (this.main ?? this.panes[0]).canvas.focus();
  }

  get cameras() {
    return this.shown.map(({ camera }) => ({ ...camera }));
  }

  set cameras(cameras) {
    this.shown.forEach((pane, side) => Object.assign(pane.camera, cameras[side] ?? cameras[0]));
  }

  get shown() {
    return this.panes.filter((pane) => pane.layout);
  }

  // The pane of the module as it is at this step.
  get main() {
    return this.shown.at(-1);
  }

  get baseScale() {
    return (document.body.classList.contains("presenting") ? 1.25 : 1) * Math.max(1, innerWidth / 1900);
  }

  repaint() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      for (const pane of this.panes) pane.paint();
      if (this.panes.some((pane) => pane.transition && pane.width)) this.repaint();
    });
  }

  show(payload, isExplain) {
    const camera = { ...(this.main ?? this.panes[0]).camera };
    Object.assign(this, { payload, isExplain, backward: null });
    this.panes.forEach((pane, side) => {
      const data = payload.panes[side];
      pane.element.hidden = !data;
      pane.element.style.flexGrow = isExplain && data ? clamp(data.layout.width, 300, 600) : 1;
      pane.element.firstChild.textContent = (data && (isExplain || payload.diff) && data.title) || "";
      pane.layout = data ? Layout.of(data) : null;
      pane.camera = isExplain ? { ...pane.camera } : camera;
      pane.transition = pane.found = null;
      pane.cut = [];
      pane.picked = [];
    });
  }

  // The camera is in place. Each pane gets there from what it showed `before`, if that is given.
  settle(before) {
    this.restScale = this.main.camera.scale;
    before.forEach((scene, side) => (this.panes[side].transition = transitionBetween(scene, this.panes[side])));
    this.repaint();
  }

  get #linked() {
    return this.isExplain ? this.shown.map((pane) => [pane]) : [this.shown];
  }

  get #headroom() {
    return this.main.element.firstChild.textContent ? TITLE : 0;
  }

  #wholeScale(panes) {
    const room = 1 - this.#headroom / Math.max(this.main.height, 2 * TITLE);
    return Math.min(...panes.map((pane) => pane.fittingScale(true) * room), 1.2 * this.baseScale);
  }

  get wholeScale() {
    return this.#wholeScale(this.shown);
  }

  #centre(panes) {
    const scale = this.#wholeScale(panes);
    const spare = (panes[0].height - this.#headroom) / scale - Math.max(...panes.map((pane) => pane.layout.height));
    for (const pane of panes) Object.assign(pane.camera, { x: 0, y: -this.#headroom / scale - Math.min(spare / 2, 60), scale });
  }

  showWhole() {
    for (const panes of this.#linked) this.#centre(panes);
  }

  // At a size that can be read: whole if that is possible, and otherwise from the top.
  open() {
    for (const panes of this.#linked) {
      const scale = clamp(Math.min(...panes.map((pane) => pane.fittingScale(false))), READABLE, this.baseScale);
      if (this.#wholeScale(panes) >= READABLE) this.#centre(panes);
      else for (const pane of panes) pane.showFromTop(scale);
    }
  }

  // No paper beside the graph while a part of it is cut off.
  keepFilled() {
    const { camera, layout, width, height } = this.main;
    const reach = Math.max(layout.width / 2 + 50 - width / 2 / camera.scale, 0);
    const top = -(this.#headroom + 10) / camera.scale;
    camera.x = clamp(camera.x, -reach, reach);
    camera.y = clamp(camera.y, top, Math.max(top, layout.height + 10 - height / camera.scale));
  }

  zoom(factor) {
    for (const [pane] of this.#linked) pane.zoom(factor);
  }

  partner(id, side) {
    if (this.shown.length < 2) return undefined;
    if (/^(section|block):/.test(id)) return id;
    return side ? (this.backward ??= inverse(this.payload.pairs))[id] : this.payload.pairs[id];
  }

  select(id, side) {
    this.panes.forEach((pane, each) => (pane.selected = each === side ? id : this.partner(id, side)));
    this.repaint();
  }

  // Marks these parts of a pattern, and their nodes at the site.
  point(parts) {
    const [pattern, site] = this.shown;
    const boxes = parts.map((part) => pattern.layout.box(part));
    pattern.picked = boxes.filter(Boolean);
    if (site) site.picked = parts.flatMap((part, at) => site.layout.box(this.partner(part, 0) ?? this.partner(boxes[at]?.id, 0)) ?? []);
    for (const pane of this.shown) for (const box of pane.picked.slice(0, 1)) if (!pane.isInView(box)) pane.reveal(box);
    this.repaint();
  }

  isInView(id, side) {
    const box = this.panes[side].layout?.box(id);
    return Boolean(box) && this.panes[side].isInView(box);
  }
}
