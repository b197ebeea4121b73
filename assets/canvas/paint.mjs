// Paints a layout on a canvas, shape for shape as viz/render/svg.py does.
import { LEAST_TEXT, READABLE } from "passlens/canvas/framing";
import { look } from "passlens/canvas/look";
import { settings } from "passlens/dom";

const ARROW = 6;
const SHAPES_FROM = 0.2; // below this scale, single shapes are too small to see
const MAX_FAR_MARKS = 500;

function outlineWith(context, style) {
  context.strokeStyle = style.stroke;
  context.lineWidth = style.width;
  context.setLineDash(style.dash);
  context.stroke();
}

export function paintRect(context, x, y, w, h, name) {
  const style = look.styles[name];
  context.beginPath();
  context.roundRect(x, y, w, h, Math.min(style.radius, h / 2));
  if (style.fill) {
    context.fillStyle = style.fill;
    context.fill();
  }
  if (style.width) outlineWith(context, style);
}

// Where its text cannot be read, a box keeps only the patches that say something by their colour.
function paintPatches(context, box, hasText) {
  for (const [x, y, w, h, name] of box.patches) {
    if (hasText || /^(bar|count|badge)/.test(name)) paintRect(context, box.x + (box.inset ?? 0) + x, box.y + y, w, h, name);
  }
}

function paintLabels(context, box) {
  for (const [x, y, text, name] of box.labels) {
    const style = look.styles[name];
    if (context.fontOf !== style.font) context.font = context.fontOf = style.font; // setting a font is slow
    context.fillStyle = style.fill;
    context.textAlign = style.anchor === "middle" ? "center" : "left";
    context.fillText(text, box.x + (box.inset ?? 0) + x, box.y + y);
  }
}

// Too far away for all of a box's text, its title alone may fit, at the least size that can be read.
function paintTitle(context, { x, y, w, h, labels: [[left, baseline, title, name]] }, scale) {
  const style = look.styles[name];
  const [size, isCentred] = [Math.max(LEAST_TEXT / scale, style.size), style.anchor === "middle"];
  const room = isCentred ? w - 4 : w - left;
  const text = [title, title.replace(/^[\w-]+\.(?=[a-z])/i, "")].find((words) => 0.6 * size * words.length <= room);
  if (!text || size > (isCentred ? h : baseline + 4)) return;
  const font = `${style.weight} ${size}px "${settings.font}", monospace`;
  if (context.fontOf !== font) context.font = context.fontOf = font;
  Object.assign(context, { fillStyle: style.fill, textAlign: isCentred ? "center" : "left" });
  context.fillText(text, x + (isCentred ? w / 2 : left), y + (isCentred ? h / 2 + 0.35 * size : baseline));
}

// In a transition, a box may be faint, and too small for its content.
function paintBox(context, box, scale, top = box.y, bottom = box.y + box.h) {
  context.globalAlpha = box.alpha ?? 1;
  paintRect(context, box.x, top, box.w, bottom - top, box.style);
  if (box.isBare) return;
  paintPatches(context, box, scale >= READABLE);
  if (scale >= READABLE) paintLabels(context, box);
  else paintTitle(context, box, scale);
}

function paintEdges(context, edges, name, { top, bottom }) {
  const style = look.styles[name];
  context.beginPath();
  for (const { points, target } of edges) {
    let [x0, y0] = points[0];
    context.moveTo(x0, y0);
    for (let index = 1; index < points.length && y0 < bottom; index++) {
      const x1 = points[index][0];
      const y1 = points[index][1] - (target && index === points.length - 1 ? ARROW - 1 : 0);
      if (y1 < top) context.moveTo(x1, y1);
      else if (x0 === x1) context.lineTo(x1, y1);
      else context.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1);
      [x0, y0] = [x1, y1];
    }
  }
  outlineWith(context, style);
  context.fillStyle = style.stroke;
  for (const { points } of edges.filter((edge) => edge.target)) {
    const [x, y] = points.at(-1);
    context.beginPath();
    context.moveTo(x, y);
    context.lineTo(x - 3.5, y - ARROW);
    context.lineTo(x + 3.5, y - ARROW);
    context.fill();
  }
}

export function paintOutline(context, layout, { top, bottom, scale, across = scale }, pixelsPerBar = 3) {
  const rows = 2 ** Math.ceil(Math.log2(Math.max(64, pixelsPerBar / scale)));
  const bars = layout.outline(rows);
  for (let row = Math.max(0, Math.floor(top / rows)); row < Math.min(bars.length, bottom / rows); row++) {
    if (!bars[row]) continue;
    const { left, right, style } = bars[row];
    const width = Math.max(right - left, 8 / across);
    context.fillStyle = look.styles[style === "node" ? "unreached" : style].stroke;
    context.fillRect((left + right - width) / 2, row * rows, width, rows * 0.8);
  }
}

// From far away a box is too small for its frame to be seen, so the frame keeps a size on screen.
function paintMark(context, box, name, scale, least) {
  const [w, h] = [box.w, box.h].map((size) => Math.max(size + 8, least / scale));
  context.beginPath();
  context.roundRect(box.x + (box.w - w) / 2, box.y + (box.h - h) / 2, w, h, 9);
  const style = look.styles[name];
  outlineWith(context, { ...style, width: Math.max(style.width, (0.8 * style.width) / scale) });
}

function paintFound(context, box, count, scale) {
  const text = `${count} found`;
  const w = 6.6 * text.length + 10;
  if (scale < READABLE || !box.id.includes(":")) return;
  paintBox(context, { x: box.x + box.w - w - 6, y: box.y - 13, w, h: 16, style: "count.found", patches: [], labels: [[w / 2, 12, text, "badge"]] }, scale);
}

// `area` is the part of the layout in view. During a transition, `moving` has the shapes to paint in its place.
export function paintLayout(context, layout, area, { selected, picked, found, cut, moving }) {
  const { top, bottom, scale } = area;
  context.fontOf = null;
  if (scale < SHAPES_FROM && layout.nodes.shapes.length > 150) {
    paintOutline(context, layout, area);
    for (const id of found?.size < MAX_FAR_MARKS ? found.keys() : []) paintMark(context, layout.box(id), "found", scale, 6);
    for (const box of picked) paintMark(context, box, "selected", scale, 6);
    return selected && paintMark(context, selected, "selected", scale, 20);
  }
  const { clusters, edges, nodes } = moving ?? layout.within(area);
  for (const box of clusters) {
    // A cluster may be a million pixels tall. Its dashes stay in place if it is cut at a multiple of their length.
    const from = box.y + Math.max(0, Math.floor((top - 40 - box.y) / 132) * 132);
    if (from < Math.min(bottom, box.y + box.h)) paintBox(context, box, scale, from, Math.min(box.y + box.h, bottom + 40));
  }
  for (const alpha of new Set(edges.map((edge) => edge.alpha))) {
    context.globalAlpha = alpha ?? 1;
    for (const name of ["edge", "edge.far"]) paintEdges(context, edges.filter((edge) => edge.style === name && edge.alpha === alpha), name, area);
  }
  const chosen = new Set([selected, ...picked].map((box) => box?.id));
  const touches = (edge) => chosen.has(edge.source) || chosen.has(edge.target);
  if (!moving) paintEdges(context, cut.length ? cut : edges.filter(touches), cut.length ? "edge.cut" : "edge.selected", area);
  for (const box of nodes) {
    const count = !moving && found?.get(box.id);
    if (!moving && found?.has(box.id)) paintMark(context, box, "found", scale, 6);
    paintBox(context, box, scale);
    if (count) paintFound(context, box, count, scale);
  }
  context.globalAlpha = 1;
  for (const box of moving ? [] : picked) paintMark(context, box, "selected", scale, 6);
  const marked = moving ? [...clusters, ...nodes].findLast((box) => box.id === selected?.id) : selected;
  if (marked) paintMark(context, marked, "selected", scale, 20);
}
