// Written from viz/page/*messages.py by tests/unit/test_declarations.py. `make golden` writes it afresh.

export type Agreement = "same" | "differs" | "unchecked";

export type BlockKind = "section" | "block" | "layer";

export type BlockRow = [
  stable_id: string,
  kind: BlockKind,
  title: string,
  holder: string,
  node: string,
];

export type Bookmark = {
  state: Record<string, string>,
  text: string,
};

export type BoundaryCard = {
  title: string,
  why: string,
  extent: string,
  function: string,
  fix: Prose,
  is_verified: boolean,
  sites: Array<BoundarySite>,
};

export type BoundarySite = [
  edge_path: Array<string>,
  named: Array<string>,
  text: Prose,
];

export type Box = [
  id: string,
  x: number,
  y: number,
  w: number,
  h: number,
  style: string,
  labels: Array<Label>,
  tags: Array<Tag>,
];

export type Cause = "op" | "kind" | "constant" | "arity" | "index" | "name" | "attr" | "dtype" | "shape" | "type" | "value" | "identity" | "dominator" | "escape" | "overlap" | "claimed" | "check" | "skipped" | "error" | "unexplained" | "target_check" | "unsupported" | "no_target" | "later_pass";

export type ChangeCard = {
  kind: ChangeKind,
  title: string,
  count: number,
  drawn_in: string | null,
  op: string | null,
  name: string | null,
  before: string | null,
  after: string | null,
  message: string,
  place: Prose,
  consequence: boolean,
  text_diff: Array<string>,
  sites: Array<Site>,
};

export type ChangeKind = "function_attr" | "signature" | "attr" | "constant" | "replaced" | "added" | "removed" | "rewired" | "sharing" | "type" | "regrouped";

export type CommentPreview = {
  text: string,
  text_alone: string,
  pictures: Record<string, string>,
};

export type CoveragePayload = {
  step: string,
  line: string,
  notes: Array<string>,
  targets: Array<Array<string>>,
  host: Array<HostCard>,
};

export type DialectName = "relay" | "relax";

export type DiffPayload = {
  changes: Array<ChangeCard>,
  functions: FunctionChanges,
  why_none: string,
};

export type DocumentStatus = {
  id: string,
  revision: number,
  is_partial: boolean,
  runs: number,
  error: string,
  failed_run: string | null,
  progress: string,
  counts: string,
  pipeline: EditablePipeline | null,
  editing: EditStatus | null,
  is_watched: boolean,
  step: string | null,
  opening: Record<string, string> | null,
  bad_step: string,
  function: string | null,
  open_shapes: Record<string, Array<number | string>>,
  table: string,
  offered_table: string,
};

export type EarlierStates = {
  document: string,
  revision: number,
  states: Array<Record<string, string>>,
};

export type Edge = [
  points: Array<[number, number]>,
  source: string,
  target: string,
  style: string,
  leaves_node: boolean,
];

export type EditRequest = {
  key: string,
  rows: Array<TableRow>,
  focus: number,
};

export type EditStatus = {
  number: number,
  shown: number,
  first_revision: number,
  has_coverage: boolean,
  counts: Record<string, number> | null,
  mistake: Mistake | null,
  applied: Prose | null,
  earlier_id: string,
  unedited_id: string,
  focus: number,
};

export type EditablePipeline = {
  passes: Array<string | number>,
  own: Array<string>,
  catalogue: Array<string>,
  partition: string,
  opt_level: number,
  dialect: DialectName,
  first_step: number,
  table_steps: Array<string>,
};

export type EntryRow = {
  name: string,
  matches: number,
};

export type ExplanationPayload = {
  entry: number,
  miss: number | null,
  match: number | null,
  site: number,
  entries: Array<EntryRow>,
  headline: Array<MissReport>,
  misses: Array<MissReport>,
  drawn_matches: number,
  is_whole: boolean,
  is_pending: boolean,
  source: string,
  spans: Array<[number, number, number]>,
  funnel: Array<FunnelStage>,
};

export type Extent = "whole" | "changes" | "selection" | "in_view";

export type FailureCard = {
  title: string,
  line: string,
  whole: string,
  sections: Array<[string, Array<Prose>]>,
  script: string,
  state: Record<string, string>,
};

export type FindingCard = {
  title: string,
  message: Prose,
  step: string,
  function: string,
  stable_id: string,
};

export type FixRequest = {
  step: string,
  entry: number,
  miss: number,
};

export type FunctionChanges = {
  added: Array<string>,
  removed: Array<string>,
  rewritten: Array<string>,
  unchanged: Array<string>,
  renamed: Record<string, string>,
};

export type FunnelStage = {
  text: Prose,
  sites: number,
  parts: Array<number>,
  lost: Array<[number, number]>,
};

export type GroupKind = "composite" | "region" | "fused" | "function" | "closure" | "dataflow";

export type GroupRow = {
  id: string,
  stable_id: string,
  kind: GroupKind,
  title: string,
  parent: number,
  attrs: string,
  function: string,
  node: string,
};

export type HistoryEntry = {
  step: string,
  name: string,
  changes: Array<string>,
};

export type HostCard = {
  title: string,
  extent: string,
  share: number | null,
  reason: ReasonCard,
  places: Prose,
  sites: Array<Site>,
};

export type KernelCard = {
  name: string,
  kind: string,
  text: string,
};

export type KernelPassRow = {
  step: string,
  name: string,
  action: string,
};

export type Label = [
  x: number,
  y: number,
  text: string,
  style: string,
];

export type Layout = {
  width: number,
  height: number,
  clusters: Array<Box>,
  edges: Array<Edge>,
  nodes: Array<Box>,
  shown_as: Record<string, string>,
};

export type Level = "model" | "block" | "operator";

export type Line = {
  role: LineRole,
  label: string,
  text: Prose,
};

export type LineRole = "reason" | "sites" | "also" | "detail" | "fix" | "verified_fix" | "python";

export type MarkKind = "match" | "miss" | "finding" | "error" | "differs" | "change";

export type MissReport = {
  entry: number,
  rank: number,
  name: string,
  cause: Cause,
  title: string,
  extent: string,
  lines: Array<Line>,
  site: number,
  sites: number,
  matters: boolean,
};

export type Mistake = {
  entry: number,
  start: number,
  end: number,
  message: string,
};

export type ModelOperator = {
  calls: number,
  attributes: Record<string, Array<string>>,
};

export type NodeAtStep = {
  function: string | null,
  node: string | null,
  loss: Prose | null,
};

export type NodeHistory = {
  title: string,
  steps: Record<string, NodeAtStep>,
  entries: Array<HistoryEntry>,
  placements: Record<string, PlacementCard>,
  kernels: Array<OriginCard>,
};

export type NodeKind = "call" | "apply" | "param" | "free" | "let" | "unpacked" | "recursion" | "const" | "value" | "global" | "extern" | "constructor" | "tuple" | "field" | "if" | "match" | "ref" | "ref_read" | "ref_write" | "match_cast" | "alias" | "function" | "scope" | "block" | "opaque" | "op" | "output" | "identity";

export type NodeRow = [
  stable_id: string,
  title: string,
  kind: NodeKind,
  printed: string,
  printed_in: string,
  layer: string,
  type: [string, string],
  attrs: string,
  span: string,
  inputs: Array<string>,
  group: number,
  target: string,
  is_placeholder: boolean,
  kernel: string,
  full_layer: string,
  holder: string,
];

export type NumbersCard = {
  verdict: Agreement,
  mark: string,
  line: string,
  details: Array<[string, Prose]>,
  is_executed: boolean,
  in_graph: Record<string, string>,
  in_diff: Record<string, string>,
};

export type OriginCard = {
  name: string,
  text: string,
  calls: Array<Prose>,
  passes: Array<KernelPassRow>,
};

export type PanePayload = {
  title: string,
  layout: Layout,
  nodes: Record<string, NodeRow>,
  groups: Array<GroupRow>,
  blocks: Record<string, BlockRow>,
  marks: Array<[MarkKind, string, string, [string, number, number, number] | null, number | null]>,
};

export type PassReportPayload = {
  step: string,
  name: string,
  question: string,
  headline: string,
  notes: Array<Prose>,
  cards: Array<BoundaryCard>,
  otherwise: Prose,
};

export type Piece = {
  text: string,
  kind: PieceKind,
  node: string | null,
};

export type PieceKind = "text" | "name" | "code" | "node";

export type PipelineRequest = {
  passes: Array<string | number>,
  opt_level: string,
  verifies: boolean,
};

export type PlacementCard = {
  text: Prose,
  reason: ReasonCard | null,
};

export type Prose = {
  pieces: Array<Piece>,
};

export type PythonReply = {
  python: string,
  file_name: string,
  warning: string,
};

export type PythonRequest = {
  key: string,
  entry: number | null,
};

export type Question = {
  topic: Topic,
  view: ViewRequest,
  stable_id: string,
  theme: "dark" | "light",
  format: "gif" | "html" | "md" | "passlens" | "png" | "svg",
  start: Record<string, string> | null,
  tour: Array<Bookmark>,
  earlier: EarlierStates | null,
};

export type ReasonCard = {
  title: string,
  text: Prose,
  step: string | null,
  miss: MissReport | null,
};

export type ShapesRequest = {
  upload: string,
  shapes: Record<string, Array<number>>,
};

export type Site = [
  function: string,
  stable_id: string,
  is_left: boolean,
  position: number,
];

export type StepRow = {
  path: string,
  name: string,
  status: StepStatus,
  summary: string,
  error: string,
  failure: FailureCard | null,
  findings: Array<FindingCard>,
  explained: boolean,
  explained_by: string | null,
  placed_by: string | null,
  pass_report: string | null,
  pass_reports: Array<string>,
  module: string,
  comparison: boolean,
  unrecorded: number,
  is_pipeline: boolean,
  numbers: NumbersCard | null,
  children: Array<StepRow>,
};

export type StepStatus = "input" | "changed" | "unchanged" | "skipped" | "failed";

export type SuggestReply = {
  python: string,
  step: string | null,
  entries: Array<SuggestedEntry>,
};

export type SuggestRequest = {
  step: string,
  nodes: Array<string>,
};

export type SuggestedEntry = {
  name: string,
  text: string,
  goes_first: boolean,
};

export type Summary = {
  source: string,
  engine: string,
  model: string,
  is_model_file: boolean,
  notes: Array<string>,
  steps: Array<StepRow>,
  changing: Array<string>,
  initial_state: Record<string, string>,
  first_fault: Record<string, string> | null,
  tour: Array<Bookmark>,
};

export type TableFigures = {
  operators: Record<string, ModelOperator>,
  offloaded: number,
  total: number,
  work: string,
  failure: string,
};

export type TablePayload = {
  key: string,
  step: string | null,
  rows: Array<TableRow>,
  has_left_out: boolean,
  originals: Array<[string, string]>,
  shown: Array<number>,
  matches: Array<number>,
  matches_before: Array<number>,
  step_before: string | null,
  vocabulary: Vocabulary,
};

export type TableRequest = {
  step: string | null,
};

export type TableRow = {
  id: number,
  name: string,
  text: string,
  origin: number | null,
  is_on: boolean,
};

export type Tag = [
  x: number,
  y: number,
  w: number,
  h: number,
  style: string,
];

export type TextBlock = {
  is_equal: boolean,
  before: Array<TextLine>,
  after: Array<TextLine>,
};

export type TextLine = [
  text: string,
  nodes: Array<string>,
  is_own: boolean,
  is_heading: boolean,
];

export type TextPayload = {
  lines: Array<TextLine> | null,
  blocks: Array<TextBlock> | null,
};

export type Topic = "summary" | "view" | "text" | "history" | "charts" | "coverage" | "pass_report" | "table" | "export" | "comment" | "states" | "tour";

export type TourRequest = {
  stops: Array<Bookmark> | null,
};

export type ViewKind = "graph" | "diff" | "explain" | "numbers" | "boundaries";

export type ViewPayload = {
  path: string,
  function: string,
  functions: Array<string>,
  entries: Array<string>,
  prelude: Array<string>,
  heading: string,
  caption: Array<Prose>,
  legend: Array<[string, string]>,
  warning: string,
  panes: Array<PanePayload>,
  pairs: Record<string, string>,
  attrs: Record<string, Record<string, [string, string]>>,
  kernels: Record<string, KernelCard>,
  diff: DiffPayload | null,
  explanation: ExplanationPayload | null,
  focus: string | null,
  level: Level,
  opened: Array<string>,
  coverage: string,
  misses: Array<[string, MissReport]>,
};

export type ViewRequest = {
  kind: ViewKind,
  step: string | null,
  against: string | null,
  function: string | null,
  weights: boolean,
  level: Level | null,
  open: Array<string>,
  opens_marks: boolean,
  misses: boolean | null,
  entry: number | null,
  miss: number | null,
  match: number | null,
  site: number,
  all_matches: boolean,
  boundary: [string, number, number] | null,
  extent: Extent | null,
  selected: Array<Array<string>>,
  in_view: Array<Array<string>>,
  is_loss: boolean,
  search: string,
  found: Array<string>,
};

export type Vocabulary = {
  module: string,
  functions: Array<string>,
  methods: Array<string>,
  operators: Array<string>,
};
