// Connects boundaries to a picture: finds the boundary of a clicked edge, and the boxes that a boundary marks.
import { nearestPiece, piecesBetween } from "passlens/canvas/wires";
import { localId } from "passlens/nodes";
import { boundariesOf, siteOf } from "passlens/panels/boundaries";

/** @import { EdgeClick, Piece } from "./canvas/wires.mjs" */
/** @import { PassReportPayload, PanePayload } from "./messages" */
/** @import { Boundary } from "./panels/boundaries.mjs" */

/** @typedef {{ box: (id: string | undefined) => { id: string } | undefined, edges: { shapes: Piece[] } }} Drawn */

/** @type {(nodes: string[], pane: PanePayload, layout: Drawn) => string[]} A closed box stands for its nodes. */
const boxesOf = (nodes, pane, layout) => [
  ...new Set(nodes.flatMap((node) => layout.box(localId(pane, node))?.id ?? [])),
];

/** @type {(boxes: string[], layout: Drawn) => Piece[]} */
const piecesAlong = (boxes, layout) =>
  boxes.slice(1).flatMap((target, at) => piecesBetween(layout.edges.shapes, boxes[at], target));

/** @type {(boundary: Boundary, pane: PanePayload, layout: Drawn) => { boxes: string[], pieces: Piece[] }} */
export function marksOf(boundary, pane, layout) {
  const { edgePath, named } = siteOf(boundary);
  return {
    boxes: boxesOf([...edgePath, ...named], pane, layout),
    pieces: piecesAlong(boxesOf(edgePath, pane, layout), layout),
  };
}

/**
 * The boundary at a clicked edge. The latest pass wins; on a piece that edges share, the first boundary does.
 * @type {(click: EdgeClick, reports: PassReportPayload[], pane: PanePayload, layout: Drawn) => Boundary | undefined}
 */
export function boundaryAt({ piece, point, reach }, reports, pane, layout) {
  const leaving = reports
    .toReversed()
    .flatMap(boundariesOf)
    .filter((boundary) => boxesOf(siteOf(boundary).edgePath, pane, layout).slice(0, -1).includes(piece.source));
  const exact = leaving.find((boundary) => nearestPiece(marksOf(boundary, pane, layout).pieces, point, reach));
  return exact ?? (piece.target ? undefined : leaving[0]);
}
