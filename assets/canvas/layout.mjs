// A layout with an index by height, so that drawing and picking touch only what is in view.
import { holdersOf, nodeFor } from "passlens/nodes";

const BAND = 256;
const TALL = 12; // bands; anything taller is kept in one list
export const PLAIN = new Set(["node", "plumbing", "parameter", "constant", "dataflow", "consequence", "block", "block.open"]);

class Bands {
  constructor(shapes, extent) {
    this.shapes = shapes;
    this.bands = [];
    this.tall = [];
    shapes.forEach((shape, index) => {
      const [first, last] = extent(shape).map((y) => Math.max(0, Math.floor(y / BAND)));
      if (last - first > TALL) this.tall.push([index, first, last]);
      else for (let band = first; band <= last; band++) (this.bands[band] ??= []).push(index);
    });
  }

  between(top, bottom) {
    const first = Math.max(0, Math.floor(top / BAND));
    const last = Math.floor(bottom / BAND);
    const found = new Set(this.bands.slice(first, Math.max(0, last + 1)).flat());
    for (const [index, from, to] of this.tall) if (from <= last && to >= first) found.add(index);
    return [...found].sort((a, b) => a - b).map((index) => this.shapes[index]);
  }
}

const toBox = ([id, x, y, w, h, style, labels, patches]) => ({ id, x, y, w, h, style, labels, patches });
const indexed = new WeakMap();
const boxExtent = (box) => [box.y, box.y + box.h];

export class Layout {
  constructor(data) {
    this.width = data.width;
    this.height = data.height;
    this.nodes = new Bands(data.nodes.map(toBox), boxExtent);
    this.clusters = new Bands(data.clusters.map(toBox), boxExtent);
    const edges = data.edges.map(([points, source, target, style, leavesNode]) => ({ points, source, target, style, leavesNode }));
    this.edges = new Bands(edges, ({ points }) => [points[0][1], points.at(-1)[1]]);
    this.byId = new Map([...this.clusters.shapes, ...this.nodes.shapes].map((box) => [box.id, box]));
    this.outlines = new Map();
  }

  static of(pane) {
    if (!indexed.has(pane.layout)) indexed.set(pane.layout, new Layout(pane.layout));
    return Object.assign(indexed.get(pane.layout), { pane });
  }

  // The box of a node, a group or a block; or else the closed box that holds it.
  box(id) {
    if (!id || this.byId.has(id)) return this.byId.get(id);
    return this.byId.get(holdersOf(this.pane, nodeFor(this.pane, id)).find((holder) => this.byId.has(holder)));
  }

  at(x, y) {
    const holds = (box) => x >= box.x && x <= box.x + box.w && y >= box.y && y <= box.y + box.h;
    const clusters = this.clusters.between(y, y).filter((box) => box.style !== "dataflow" || y < box.y + 22);
    return this.nodes.between(y, y).find((box) => box.style !== "stub" && holds(box)) ?? clusters.findLast(holds);
  }

  within({ left, right, top, bottom }) {
    const isNear = (box) => box.x < right + 20 && box.x + box.w > left - 20 && box.y < bottom + 20 && box.y + box.h > top - 20;
    const [clusters, nodes] = [this.clusters, this.nodes].map((boxes) => boxes.between(top, bottom).filter(isNear));
    return { clusters, nodes, edges: this.edges.between(top, bottom) };
  }

  // From far away: one bar for each stretch of `rows` units, in the most telling style that it holds.
  outline(rows) {
    if (!this.outlines.has(rows)) {
      const bars = [];
      for (const box of [...this.clusters.shapes.filter((each) => each.h < 4 * BAND), ...this.nodes.shapes]) {
        const bar = (bars[Math.floor(box.y / rows)] ??= { left: Infinity, right: 0, style: "node" });
        bar.left = Math.min(bar.left, box.x);
        bar.right = Math.max(bar.right, box.x + box.w);
        if (!PLAIN.has(box.style)) bar.style = box.style;
      }
      this.outlines.set(rows, bars);
    }
    return this.outlines.get(rows);
  }
}
