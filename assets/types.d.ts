// The shapes of the canvas's and the viewer's objects, as far as the checked modules use them.
import type { DocumentStatus, Label, PanePayload, PassReportPayload, StepRow, SuggestReply, Tag, ViewPayload } from "./messages";
import type { Boundary } from "./panels/boundaries.mjs";
import type { Tour } from "./panels/tour.mjs";
import type { Selection } from "./selection.mjs";
import type { Changes, State } from "./state.mjs";
import type { Walk } from "./walk.mjs";

export type Rect = { x: number; y: number; w: number; h: number };
export type Box = Rect & { id: string; style: string; labels: Label[]; patches: Tag[] };
export type Wire = { points: [number, number][]; source: string; target: string; leavesNode: boolean };
export type Shapes = { clusters: Box[]; nodes: Box[]; edges: Wire[] };
export type Area = { left: number; top: number; right: number; bottom: number; scale: number };
export type Camera = { x: number; y: number; scale: number };

export interface Layout {
  nodes: { shapes: Box[] };
  width: number;
  height: number;
  pane: PanePayload;
  byId: Map<string, Box>;
  edges: { shapes: Wire[] };
  box(id: string | null | undefined): Box | undefined;
  within(area: Area): Shapes;
}

/** What a pane shows at one moment. */
export type Scene = { layout: Layout; area: Area };

export interface Pane extends Scene {
  camera: Camera;
  selected: string | null | undefined;
  width: number;
  height: number;
  screenPlace(box: Rect): { x: number; y: number };
  put(box: Rect, place: { x: number; y: number }): void;
  reveal(box: Rect): void;
}

export interface Stage {
  isInView(id: string | null, side: number): boolean;
  payload: ViewPayload;
  shown: Pane[];
  main: Pane;
  baseScale: number;
  restScale: number;
  wholeScale: number;
  cameras: Camera[];
  show(payload: ViewPayload, isExplain: boolean): void;
  open(): void;
  showWhole(): void;
  keepFilled(): void;
  zoom(factor: number): void;
  point(parts: string[]): void;
  settle(before: Scene[]): void;
  partner(id: string | null, side: number): string | undefined;
}

export interface Server {
  ask(document: { id: string; revision: number }, question: object): Promise<any>;
  post(doc: string, action: string, request: object): Promise<any>;
}

export interface Viewer {
  state: State;
  status: DocumentStatus;
  drawn: State | null;
  stage: Stage;
  selection: Selection;
  boundary: Boundary | null;
  hits: string[];
  actions: { isClosed(id: string | null): boolean };
  walk: Walk;
  tour: Tour;
  isPartial: boolean;
  firstFault: Changes | null;
  step: StepRow;
  steps: { byPath: Map<string, StepRow>; neighbour(from: string, by: number, onlyChanging: boolean): StepRow };
  go(changes: Changes, how?: { anchor?: string; replaces?: boolean; restores?: boolean }): Promise<void>;
  jump(state: State): Promise<void>;
  suggest(nodes: string[]): Promise<SuggestReply>;
  holds(changes: Changes): boolean;
  history(stableId: string): Promise<import("./messages").NodeHistory | null>;
  passReports(step: StepRow): Promise<PassReportPayload[]>;
}
