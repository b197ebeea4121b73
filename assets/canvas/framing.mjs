// A place is kept as the nodes in view, so that any screen can frame them. The camera follows from those.
import { nearestId, stableIdOf } from "passlens/nodes";

/** @import { Box, Pane, Rect, Scene } from "../types" */

export const LEAST_TEXT = 10; // pixels; smaller text is not drawn
export const READABLE = LEAST_TEXT / 11; // the least scale at which all of a box's text is drawn
const MARGIN = 12;

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(boxes: Rect[]) => Rect} */
export function union(boxes) {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const [right, bottom] = [boxes.map((box) => box.x + box.w), boxes.map((box) => box.y + box.h)];
  return { x, y, w: Math.max(...right) - x, h: Math.max(...bottom) - y };
}

/** @type {(scene: Scene) => Box[]} The boxes of the nodes in view, from the middle outwards. */
export function boxesInView({ layout, area }) {
  const [x, y] = [(area.left + area.right) / 2, (area.top + area.bottom) / 2];
  const distance = (/** @type {Box} */ box) => Math.hypot(box.x + box.w / 2 - x, box.y + box.h / 2 - y);
  return layout.within(area).nodes.sort((a, b) => distance(a) - distance(b));
}

/** @type {(box: Rect, scene: Scene) => boolean} */
export const isInside = ({ x, y, w, h }, { area }) =>
  x >= area.left - 0.5 && x + w <= area.right + 0.5 && y >= area.top - 0.5 && y + h <= area.bottom + 0.5;

/**
 * `frame` lists the outermost boxes that are in view. `zoom` has their scale, and where on the pane their middle is.
 * @type {(pane: Pane, baseScale: number) => { frame: string, zoom: string } | null}
 */
export function frameOf(pane, baseScale) {
  const near = boxesInView(pane);
  const inside = near.filter((box) => isInside(box, pane));
  const boxes = inside.length ? inside : near.slice(0, 1);
  if (!boxes.length) return null;
  const least = (/** @type {(box: Box) => number} */ of) => boxes.reduce((a, b) => (of(b) < of(a) ? b : a));
  const ends = [least(({ y }) => y), least(({ y, h }) => -y - h), least(({ x }) => x), least(({ x, w }) => -x - w)];
  const all = union(ends);
  const { x, y } = pane.screenPlace({ ...all, y: all.y + all.h / 2 });
  return {
    frame: [...new Set(ends.map((box) => stableIdOf(pane.layout.pane, box.id)))].join(),
    zoom: [pane.camera.scale / baseScale, x / pane.width, y / pane.height].map((part) => +part.toFixed(5)).join("_"),
  };
}

/**
 * Puts the camera on a frame's boxes, and zooms out if they would not fit. False if none of them is there.
 * @type {(pane: Pane, baseScale: number, frame: string, zoom: string | undefined) => boolean}
 */
export function showFrame(pane, baseScale, frame, zoom) {
  const { layout, width, height } = pane;
  const boxes = frame.split(",").flatMap((stableId) => layout.box(nearestId(layout.pane, stableId)) ?? []);
  if (!boxes.length) return false;
  const numbers = (zoom ?? "").split("_").map(Number);
  const isSound = numbers.length === 3 && numbers.every(Number.isFinite) && numbers[0] > 0;
  const [wanted, across, down] = isSound ? numbers : [1, 0.5, 0.5];
  const all = union(boxes);
  const fitting = (/** @type {number} */ margin) => Math.min((width - margin) / all.w, (height - margin) / all.h);
  const fits = boxes.length === 1 || wanted * baseScale <= fitting(-1);
  // Much further out, the frame is of another level's boxes.
  const scale = fits ? Math.min(wanted * baseScale, 5) : Math.max(fitting(2 * MARGIN), (wanted * baseScale) / 3);
  pane.camera.scale = Math.abs(scale - READABLE) < 1e-4 ? READABLE : scale;
  const [w, h] = [(all.w * scale) / 2, (all.h * scale) / 2];
  pane.put(all, { x: clamp(across * width, w, width - w), y: clamp(down * height, h, height - h) - h });
  return true;
}
