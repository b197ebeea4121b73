// Finds the edge at a point. An edge is drawn in pieces, one for each cluster that it runs through.

/** @typedef {[number, number]} Point */
/** @typedef {{ piece: Piece, point: Point, reach: number }} EdgeClick */
/** @typedef {{ points: Point[], source: string, target: string }} Piece */

const SAMPLES = 12;

/** @type {(from: Point, to: Point, t: number) => Point} A point on the curve that leaves and arrives vertically. */
const along = ([x0, y0], [x1, y1], t) => [
  x0 + (x1 - x0) * t * t * (3 - 2 * t),
  y0 + (y1 - y0) * t * (1.5 - 1.5 * t + t * t),
];

/** @type {(point: Point, from: Point, to: Point) => number} */
function fromSegment([x, y], [x0, y0], [x1, y1]) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const t = Math.min(Math.max(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0), 1);
  return Math.hypot(x - x0 - t * dx, y - y0 - t * dy);
}

/** @type {(piece: Piece, point: Point, reach: number) => number} */
function distance({ points }, point, reach) {
  let least = Infinity;
  points.slice(1).forEach((to, index) => {
    const from = points[index];
    for (let n = 0; n < SAMPLES && point[1] > from[1] - reach && point[1] < to[1] + reach; n++) {
      least = Math.min(least, fromSegment(point, along(from, to, n / SAMPLES), along(from, to, (n + 1) / SAMPLES)));
    }
  });
  return least;
}

/** @type {(pieces: Piece[], point: Point, reach: number) => Piece | undefined} */
export const nearestPiece = (pieces, point, reach) =>
  pieces
    .map((piece) => ({ piece, away: distance(piece, point, reach) }))
    .filter(({ away }) => away <= reach)
    .sort((a, b) => a.away - b.away)[0]?.piece;

/** @type {(piece: Piece, joint: Point) => Piece[]} The piece up to a fork, if that is on one of its vertical runs. */
function upTo(piece, [x, y]) {
  const at = piece.points.findIndex(([x1, y1], index, points) => {
    const [x0, y0] = points[index - 1] ?? [x1, Infinity];
    return y0 + 1 < y && y <= y1 + 1 && (x0 === x1 || y > y1 - 1) && Math.abs(x1 - x) < 1;
  });
  return at < 0 || piece.target ? [] : [{ ...piece, points: [...piece.points.slice(0, at), [x, y]] }];
}

/** @type {(pieces: Piece[], source: string, target: string) => Piece[]} A shared piece is cut at the fork. */
export function piecesBetween(pieces, source, target) {
  const outgoing = pieces.filter((piece) => piece.source === source);
  const found = outgoing.filter((piece) => piece.target === target);
  for (const later of found) found.push(...outgoing.flatMap((piece) => upTo(piece, later.points[0])));
  return found;
}
