// The answers that an offline file holds in place of a server.
import { viewOf, withFields } from "passlens/state";

/** @import { Question, Summary, ViewRequest } from "./messages" */
/** @import { Field, State } from "./state.mjs" */
/** @typedef {Partial<Omit<Question, "view">> & { view?: Partial<ViewRequest> }} Asked */

/** @type {Field[]} The fields that are dropped, in this order, to find a view that the file holds. */
const DISPENSABLE = ["weights", "open", "level", "fit", "against", "all", "site", "match", "miss", "entry", "function"];

/** @type {(text: string) => Response} */
export function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** @type {(question: Asked) => string} The key is the same whether or not the question spells out its defaults. */
function keyOf({ topic, stable_id, theme, view }) {
  const { kind = "graph", site, opens_marks = true, ...rest } = view ?? {};
  const fields = Object.entries(rest).filter(([, value]) => value !== false && `${value ?? ""}`);
  return JSON.stringify([topic, stable_id || "", theme ?? "light", kind, site || 0, opens_marks, fields.sort()]);
}

export class StoredAnswers {
  /** @param {{ summary: Summary, answers: [Asked, any][], parts: any[] }} data */
  constructor({ summary, answers, parts }) {
    this.summary = summary;
    this.parts = parts;
    this.answers = new Map(answers.map(([question, answer]) => [keyOf(question), answer]));
  }

  /** @type {(shape: any) => any} */
  #assembled = (shape) => {
    if (typeof shape === "number") return this.parts[shape];
    if (Array.isArray(shape)) return shape.map(this.#assembled);
    return Object.fromEntries(Object.entries(shape).map(([name, part]) => [name, this.#assembled(part)]));
  };

  /** @param {Asked} question The file holds one open block at a time, so the block that was opened last stands. */
  #find(question) {
    const { view } = question;
    if (!view?.open?.length) return this.#findWithFunction(question);
    const last = { ...view, open: view.open.slice(-1), opens_marks: view.kind === "graph" };
    return this.#findWithFunction(question) ?? this.#findWithFunction({ ...question, view: last });
  }

  /** @param {Asked} question */
  #findWithFunction(question) {
    const { topic, view } = question;
    const exact = this.answers.get(keyOf(question));
    if (exact !== undefined || topic !== "view" || !view?.function) return exact;
    // For a function that the step lacks, the server draws the step's default function.
    const usual = this.answers.get(keyOf({ topic, view: { ...view, function: null } }));
    const isSameFunction = usual && this.parts[usual.function] === view.function;
    return isSameFunction || (usual && !this.parts[usual.functions].includes(view.function)) ? usual : undefined;
  }

  /** @param {Asked} question */
  answer(question) {
    if (question.topic === "summary") return this.summary;
    const shape = this.#find(question);
    if (shape !== undefined) return this.#assembled(shape);
    if (question.topic === "history") return null;
    throw new Error("This file does not hold that view. Open the source or its trace in passlens to see it.");
  }

  /** @param {State} state */
  holds(state) {
    return this.#find({ topic: "view", view: viewOf(state) }) !== undefined;
  }

  /** @type {(state: State) => State} The state without the fields for which the file holds no view. */
  nearest(state) {
    let near = state;
    for (const name of DISPENSABLE) {
      if (this.holds(near)) break;
      near = withFields(near, { [name]: null });
    }
    for (const name of near === state ? [] : DISPENSABLE.toReversed()) {
      const restored = withFields(near, { [name]: state[name] });
      if (this.holds(restored)) near = restored;
    }
    return near;
  }
}
