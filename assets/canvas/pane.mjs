// One canvas: its camera, its minimap, and the pointer.
import { READABLE } from "passlens/canvas/framing";
import { look } from "passlens/canvas/look";
import { paintOutline, paintLayout } from "passlens/canvas/paint";
import { nearestPiece } from "passlens/canvas/wires";

const EDGE_REACH = 7; // pixels
const MINIMAP = 34;
const MARGIN = 8;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Pane {
  layout = null;
  // x is measured from the layout's axis, so that linked panes of different widths can share one camera.
  camera = { x: 0, y: 0, scale: 1 };
  selected = null;
  picked = []; // the boxes that were selected with Shift
  found = null; // the boxes to highlight, each with the number of search hits in it
  transition = null;
  cut = []; // the pieces of an edge that is asked about

  constructor(element, { onMove, onSelect, onOpen, onZoom }) {
    this.element = element;
    this.canvas = element.querySelector("canvas");
    this.context = this.canvas.getContext("2d", { alpha: false });
    Object.assign(this, { onMove, onZoom });
    new ResizeObserver(() => this.paint()).observe(this.canvas);
    this.canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.canvas.onpointerdown = (event) => this.#drag(event);
    // Not the second click of a double one, nor the end of a drag.
    this.canvas.onclick = (event) => void (this.isClick && event.detail < 2 && onSelect({ id: this.#pick(event)?.id, adds: event.shiftKey, edge: this.#edgeAt(event), mark: this.#markAt(event) }));
    this.canvas.onmousemove = (event) => void (this.canvas.style.cursor = this.#markAt(event) ? "pointer" : "");
    this.canvas.ondblclick = (event) => void (this.#markAt(event) || onOpen(this.#pick(event)?.id));
  }

  get width() {
    return this.canvas.clientWidth;
  }

  get height() {
    return this.canvas.clientHeight;
  }

  get area() {
    const { x, y, scale } = this.camera;
    const left = this.layout.width / 2 + x - this.width / 2 / scale;
    return { left, top: y, right: left + this.width / scale, bottom: y + this.height / scale, scale };
  }

  get #hasMinimap() {
    return this.layout.height * this.camera.scale > this.height * 1.5;
  }

  screenPlace(box) {
    const { left, top, scale } = this.area;
    return { x: (box.x + box.w / 2 - left) * scale, y: (box.y - top) * scale };
  }

  put(box, place) {
    const now = this.screenPlace(box);
    this.camera.x += (now.x - place.x) / this.camera.scale;
    this.camera.y += (now.y - place.y) / this.camera.scale;
  }

  // Enough of it to see what it is. Of a group, that is its top.
  isInView(box) {
    const { x, y } = this.screenPlace(box);
    return x > 0 && x < this.width && y >= 0 && y < this.height - Math.min(box.h * this.camera.scale, 40);
  }

  // At a size that can be read, and with all of the box in view if it fits.
  reveal(box) {
    const zoomsIn = this.camera.scale < READABLE;
    if (zoomsIn) this.camera.scale = 1;
    const { x, y } = this.screenPlace(box);
    const [half, height] = [Math.min((box.w * this.camera.scale) / 2, this.width / 2 - MINIMAP), box.h * this.camera.scale];
    const isAcross = x >= half && x <= this.width - half - MINIMAP * this.#hasMinimap;
    const isDown = !zoomsIn && y >= 0 && y + Math.min(height, this.height / 2) <= this.height;
    this.put(box, { x: isAcross ? x : (this.width - MINIMAP) / 2, y: isDown ? y : Math.max(24, (this.height - height) * 0.4) });
  }

  // The scale at which the layout's width, and if asked its height, is in view.
  fittingScale(withHeight) {
    const across = Math.max(this.width - 24 - (withHeight ? 0 : MINIMAP), 1) / Math.max(this.layout.width, 1);
    return withHeight ? Math.min(across, Math.max(this.height - 2 * MARGIN, 1) / Math.max(this.layout.height, 1)) : across;
  }

  showFromTop(scale) {
    Object.assign(this.camera, { x: 0, y: -24 / scale, scale });
    const first = this.layout.nodes.shapes[0];
    if (first && this.layout.width * scale > this.width) this.reveal(first);
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const { camera } = this;
    const scale = clamp(camera.scale * factor, Math.min(0.2, this.fittingScale(true)), 5);
    camera.x += (x - this.width / 2) * (1 / camera.scale - 1 / scale);
    camera.y += y * (1 / camera.scale - 1 / scale);
    camera.scale = scale;
    this.onMove();
  }

  #pan(dx, dy) {
    const { camera, layout } = this;
    const [across, down] = [this.width, this.height].map((size) => (size - 80) / camera.scale);
    const reach = (layout.width + across) / 2;
    camera.x = clamp(camera.x + dx / camera.scale, -reach, reach);
    camera.y = clamp(camera.y + dy / camera.scale, -down, layout.height - 80 / camera.scale);
    this.onMove();
  }

  #wheel(event) {
    event.preventDefault();
    if (!this.layout) return;
    const unit = event.deltaMode ? 30 : 1;
    if (!event.ctrlKey && !event.metaKey) return this.#pan(event.deltaX * unit, event.deltaY * unit);
    const factor = Math.exp(clamp(-event.deltaY * unit, -30, 30) / 100);
    if (!this.onZoom(factor, this.#pick(event)?.id)) this.zoom(factor, event.offsetX, event.offsetY);
  }

  #pick({ offsetX, offsetY }) {
    if (!this.layout) return undefined;
    const { left, top, scale } = this.area;
    return this.layout?.at(left + offsetX / scale, top + offsetY / scale);
  }

  // The kind of mark that the chip under the pointer counts.
  #markAt(event) {
    const box = this.layout && this.#pick(event);
    if (!box) return undefined;
    const { left, top, scale } = this.area;
    const [across, down] = [left + event.offsetX / scale - box.x, top + event.offsetY / scale - box.y];
    const chip = box.patches.find(([x, y, w, h]) => across >= x && across <= x + w && down >= y && down <= y + h);
    return chip?.[4].match(/^count\.(.*)/)?.[1];
  }

  // A node goes before an edge, and an edge before the group behind it.
  #edgeAt(event) {
    if (!this.layout || this.layout.nodes.shapes.includes(this.#pick(event))) return undefined;
    const { left, top, scale } = this.area;
    const [x, y, reach] = [left + event.offsetX / scale, top + event.offsetY / scale, EDGE_REACH / scale];
    const piece = nearestPiece(this.layout.edges.between(y - reach, y + reach), [x, y], reach);
    return piece && { piece, point: [x, y], reach };
  }

  #drag(down) {
    if (!this.layout || down.button) return;
    const isOnMinimap = this.#hasMinimap && down.offsetX > this.width - MINIMAP;
    const jump = (event) => this.#pan(0, ((event.offsetY / this.height) * this.layout.height - this.camera.y) * this.camera.scale - this.height / 2);
    let [last, distance] = [down, 0];
    if (isOnMinimap) jump(down);
    this.canvas.setPointerCapture(down.pointerId);
    this.canvas.onpointermove = (event) => {
      const [dx, dy] = [last.clientX - event.clientX, last.clientY - event.clientY];
      [last, distance] = [event, distance + Math.hypot(dx, dy)];
      if (isOnMinimap) jump(event);
      else if (distance >= 5) this.#pan(dx, dy);
    };
    this.canvas.onpointerup = () => {
      this.canvas.onpointermove = this.canvas.onpointerup = null;
      this.isClick = distance < 5 && !isOnMinimap;
    };
  }

  paint() {
    const { canvas, context, layout, width, height } = this;
    const ratio = devicePixelRatio;
    if (!width || !height) return;
    if (canvas.width !== Math.round(width * ratio) || canvas.height !== Math.round(height * ratio)) {
      [canvas.width, canvas.height] = [Math.round(width * ratio), Math.round(height * ratio)];
    }
    context.resetTransform();
    context.fillStyle = look.styles.paper.fill;
    context.fillRect(0, 0, canvas.width, canvas.height);
    if (!layout) return;
    const { area } = this;
    const scale = area.scale * ratio;
    context.textRendering = "optimizeSpeed"; // also turns the font's ligatures off
    context.setTransform(scale, 0, 0, scale, -area.left * scale, -area.top * scale);
    const moving = this.transition?.(performance.now());
    if (!moving) this.transition = null;
    paintLayout(context, layout, area, { selected: layout.box(this.selected), picked: this.picked, found: this.found, cut: this.cut, moving });
    if (this.#hasMinimap) this.#paintMinimap(area, ratio);
  }

  #paintMinimap(area, ratio) {
    const { context, layout, width, height } = this;
    const down = height / layout.height;
    const key = [height, ratio, look.name].join();
    const isStale = this.minimap?.layout !== layout || this.minimap.key !== key || this.minimap.found !== this.found;
    // Drawing it would cost a transition its first frame.
    if (isStale && !this.transition) this.minimap = { layout, key, found: this.found, image: this.#drawMinimap(down, ratio) };
    if (!this.minimap) return;
    context.setTransform(ratio, 0, 0, ratio, (width - MINIMAP) * ratio, 0);
    context.drawImage(this.minimap.image, 0, 0, MINIMAP, height);
    context.strokeStyle = look.styles.selected.stroke;
    context.lineWidth = 1.5;
    context.setLineDash([]);
    context.strokeRect(1, area.top * down, MINIMAP - 2, Math.max(3, (area.bottom - area.top) * down));
    const selected = layout.box(this.selected);
    if (!selected) return;
    context.beginPath();
    context.arc(MINIMAP / 2, clamp(selected.y * down, 5, height - 5), 5, 0, 2 * Math.PI);
    context.fillStyle = look.styles.selected.stroke;
    context.fill();
  }

  #drawMinimap(down, ratio) {
    const { layout, height } = this;
    const image = new OffscreenCanvas(MINIMAP * ratio, height * ratio);
    const context = image.getContext("2d");
    context.fillStyle = look.styles.plumbing.fill;
    context.fillRect(0, 0, image.width, image.height);
    const across = (MINIMAP - 8) / Math.max(layout.width, 1);
    context.setTransform(across * ratio, 0, 0, down * ratio, 4 * ratio, 0);
    paintOutline(context, layout, { top: 0, bottom: layout.height, scale: down, across }, 2);
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.fillStyle = look.styles.changed.stroke;
    for (const id of this.found?.keys() ?? []) context.fillRect(0, (layout.box(id)?.y ?? 0) * down, MINIMAP, 2);
    return image;
  }
}
