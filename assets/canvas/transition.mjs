// The way from one picture to the next. What stays glides, what goes fades, what is new grows, and a new frame closes
// around its members. A block that opens or closes grows out of its box, or shrinks into it.
import { union } from "passlens/canvas/framing";
import { localId, nodeFor, stableIdOf } from "passlens/nodes";

/** @import { Box, Layout, Rect, Scene, Wire } from "../types" */

/** @typedef {{ box: Box, from: Rect, to: Rect, alphas: [number, number], isFrame: boolean }} Move */
/** @typedef {{ y: number, dx: number, dy: number }} Offset */

const DURATION_MS = 300;
const MAX_BOXES = 400; // in view; more are too small to follow
const LOOSE = 26; // how far outside its members a new frame starts

/** @type {(from: number, to: number, t: number) => number} */
const mix = (from, to, t) => from + (to - from) * t;

/** @type {(box: Rect, by: number) => Rect} */
const grown = ({ x, y, w, h }, by) => ({ x: x - by, y: y - by, w: w + 2 * by, h: h + 2 * by });

/** @type {(box: Rect, place: Rect) => Rect} A box of its own size, at the top of a place. */
const sizedAt = ({ w, h }, place) => ({ x: place.x + (place.w - w) / 2, y: place.y, w, h });

/** @type {(inner: Rect, outer: Rect) => boolean} */
const liesIn = (inner, outer) =>
  inner.x >= outer.x && inner.y >= outer.y && inner.x < outer.x + outer.w && inner.y < outer.y + outer.h;

/** @type {(box: Box, own: Layout, other: Layout) => Box | undefined} */
const counterpart = (box, own, other) => other.byId.get(localId(other.pane, stableIdOf(own.pane, box.id)) ?? "");

/** @type {(box: Box, own: Layout, other: Layout) => Box | undefined} The box that has this one's node. */
const holder = (box, own, other) => other.box(localId(other.pane, stableIdOf(own.pane, nodeFor(own.pane, box.id))));

/** @type {(before: Scene, after: Scene) => Move[] | null} In the coordinates of `after`. */
function movesBetween(before, after) {
  const [old, now] = [before, after].map(({ layout, area }) => layout.within(area));
  if (Math.max(old.nodes.length, now.nodes.length) > MAX_BOXES) return null;
  const ratio = before.area.scale / after.area.scale;
  /** @type {(box: Rect) => Rect} */
  const was = ({ x, y, w, h }) => ({
    x: (x - before.area.left) * ratio + after.area.left,
    y: (y - before.area.top) * ratio + after.area.top,
    w: w * ratio,
    h: h * ratio,
  });
  const frames = new Set([...old.clusters, ...now.clusters]);
  /** @type {Map<Box, Move>} */
  const arriving = new Map();
  /** @type {Move[]} */
  const leaving = [];
  for (const box of [...old.clusters, ...old.nodes]) {
    const [same, isFrame] = [counterpart(box, before.layout, after.layout), frames.has(box)];
    const into = same ?? (isFrame ? undefined : holder(box, before.layout, after.layout));
    const keepsSize = same && !isFrame && !frames.has(same);
    const from = keepsSize ? sizedAt(same, was(box)) : was(box);
    if (same) arriving.set(same, { box: same, from, to: same, alphas: [1, 1], isFrame: frames.has(same) || isFrame });
    else leaving.push({ box, from, to: into ?? grown(from, isFrame ? LOOSE : 0), alphas: [1, -0.6], isFrame });
  }
  for (const box of now.nodes.filter((node) => !arriving.has(node))) {
    const same = counterpart(box, after.layout, before.layout);
    const members = leaving.filter((move) => move.to === box).map((move) => move.from);
    const source = members.length ? union(members) : was(holder(box, after.layout, before.layout) ?? box);
    const isNew = !members.length && !holder(box, after.layout, before.layout);
    const from = same ? sizedAt(box, was(same)) : isNew ? grown(box, -Math.min(box.w, box.h) / 2) : source;
    arriving.set(box, { box, from, to: box, alphas: [same ? 1 : 0, 1], isFrame: false });
  }
  for (const box of now.clusters.filter((frame) => !arriving.has(frame))) {
    const same = counterpart(box, after.layout, before.layout);
    const members = [...arriving.values()].filter((move) => !move.isFrame && liesIn(move.to, box));
    const around = grown(members.length ? union(members.map((move) => move.from)) : box, LOOSE);
    arriving.set(box, { box, from: same ? was(same) : around, to: box, alphas: [same ? 1 : 0, 1], isFrame: true });
  }
  const area = (/** @type {Move} */ { to }) => to.w * to.h;
  return [...leaving, ...[...arriving.values()].sort((a, b) => area(b) - area(a))];
}

/** @type {(offsets: Offset[], y: number) => Offset} Between two nodes, a wire moves with both. */
function offsetAt(offsets, y) {
  const at = offsets.findIndex((offset) => offset.y >= y);
  const [above, below] = at < 0 ? [offsets.at(-1), offsets.at(-1)] : [offsets[at - 1] ?? offsets[at], offsets[at]];
  if (!above || !below) return { y, dx: 0, dy: 0 };
  const t = above.y === below.y ? 0 : (y - above.y) / (below.y - above.y);
  return { y, dx: mix(above.dx, below.dx, t), dy: mix(above.dy, below.dy, t) };
}

/**
 * Gives the shapes to paint at a time, and null once the transition is over. Null if there is to be none.
 * @param {Scene} before
 * @param {Scene} after
 */
export function transitionBetween(before, after) {
  const moves = matchMedia("(prefers-reduced-motion: reduce)").matches ? null : movesBetween(before, after);
  if (!moves) return null;
  const staying = moves.filter((move) => !move.isFrame && move.alphas[0] === 1 && move.alphas[1] === 1);
  const offsetOf = new Map(
    staying.map(({ box, from }) => [box.id, { y: box.y, dx: from.x - box.x, dy: from.y - box.y }]),
  );
  const offsets = staying
    .flatMap(({ box, from }) => [box.y, box.y + box.h].map((y) => ({ y, dx: from.x - box.x, dy: from.y - box.y })))
    .sort((a, b) => a.y - b.y);
  const wires = after.layout.within(after.area).edges.map((/** @type {Wire} */ wire) => {
    const ends = new Map([
      [0, wire.leavesNode ? offsetOf.get(wire.source) : undefined],
      [wire.points.length - 1, offsetOf.get(wire.target)],
    ]);
    const stays = offsetOf.has(wire.source) && (!wire.target || offsetOf.has(wire.target));
    return { wire, stays, shifts: wire.points.map(([, y], at) => ends.get(at) ?? offsetAt(offsets, y)) };
  });
  const start = performance.now();
  return (/** @type {number} */ time) => {
    const progress = (time - start) / DURATION_MS;
    if (progress >= 1) return null;
    const t = progress < 0.5 ? 4 * progress ** 3 : 1 - (2 - 2 * progress) ** 3 / 2;
    const placed = (/** @type {Move} */ { box, from, to, alphas, isFrame }) => {
      const [w, h] = [mix(from.w, to.w, t), mix(from.h, to.h, t)];
      const isBare = w < box.w - 1 || (!isFrame && h < box.h - 1);
      const [x, y, alpha] = [mix(from.x, to.x, t), mix(from.y, to.y, t), Math.max(mix(...alphas, t), 0)];
      return { ...box, x, y, w, h, alpha, isBare, inset: (w - box.w) / 2 };
    };
    return {
      clusters: moves.filter((move) => move.isFrame).map(placed),
      nodes: moves.filter((move) => !move.isFrame).map(placed),
      edges: wires.map(({ wire, stays, shifts }) => ({
        ...wire,
        alpha: stays ? 1 : t ** 3,
        points: wire.points.map(([x, y], at) => [x + shifts[at].dx * (1 - t), y + shifts[at].dy * (1 - t)]),
      })),
    };
  };
}
