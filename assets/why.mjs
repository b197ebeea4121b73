// Ties the reasons of TVM's own passes to a picture: which one an edge has, and what one marks.
import { nearestPiece, piecesBetween } from "passlens/canvas/wires";
import { localId } from "passlens/nodes";
import { boundariesOf, siteOf } from "passlens/panels/boundaries";

/** @import { EdgeClick, Piece } from "./canvas/wires.mjs" */
/** @import { PassReportPayload, PanePayload } from "./messages" */
/** @import { Boundary } from "./panels/boundaries.mjs" */

/** @typedef {{ box: (id: string | undefined) => { id: string } | undefined, edges: { shapes: Piece[] } }} Drawn */

/** @type {(nodes: string[], pane: PanePayload, layout: Drawn) => string[]} A collapsed group stands for its nodes. */
const boxesOf = (nodes, pane, layout) => [
  ...new Set(nodes.flatMap((each) => layout.box(localId(pane, each))?.id ?? [])),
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
 * The latest pass speaks first. A piece that several edges share gives the first of them.
 * @type {(click: EdgeClick, passReports: PassReportPayload[], pane: PanePayload, layout: Drawn) => Boundary | undefined}
 */
export function boundaryAt({ piece, point, reach }, passReports, pane, layout) {
  const leaving = passReports
    .toReversed()
    .flatMap(boundariesOf)
    .filter((each) => boxesOf(siteOf(each).edgePath, pane, layout).slice(0, -1).includes(piece.source));
  const exact = leaving.find((each) => nearestPiece(marksOf(each, pane, layout).pieces, point, reach));
  return exact ?? (piece.target ? undefined : leaving[0]);
}
