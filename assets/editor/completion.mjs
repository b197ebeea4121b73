// What may be typed at the caret: an operator, an attribute or its value, a method, a function or a variable.

/** @import { TableFigures, Vocabulary } from "../messages" */

/** @typedef {{ label: string, detail?: string, insert?: string, back?: number }} Choice `back` moves the caret. */
/** @typedef {{ from: number, to: number, choices: Choice[] }} Completion */
/** @typedef {TableFigures["operators"]} ModelOperators */

const MAX_CHOICES = 50;
const WITHOUT_ARGUMENTS = ["wildcard", "is_constant", "is_const", "dup"];
/** @type {Record<string, string>} What stands between the brackets at first. The caret goes in its middle. */
const ARGUMENTS = { is_op: '""', has_dtype: '""', has_attr: '{""}', has_shape: "[]", is_tuple: "[]" };

/** @type {(name: string) => Choice} */
function call(name) {
  const inside = ARGUMENTS[name] ?? "";
  return {
    label: name,
    insert: `${name}(${inside})`,
    back: WITHOUT_ARGUMENTS.includes(name) ? 0 : 1 + inside.length / 2,
  };
}

/** @type {(choices: Choice[], typed: string) => Choice[]} Those with a word that begins so come first. */
function fitting(choices, typed) {
  const begins = (/** @type {Choice} */ { label }) => `.${label}`.includes(`.${typed}`);
  const holding = choices.filter(({ label }) => label.includes(typed));
  if (holding.length === 1 && holding[0].label === typed && !holding[0].insert) return [];
  return [...holding.filter(begins), ...holding.filter((choice) => !begins(choice))].slice(0, MAX_CHOICES);
}

/** @type {(known: string[], inModel: ModelOperators) => Choice[]} */
const operatorChoices = (known, inModel) => [
  ...Object.entries(inModel)
    .sort(([, a], [, b]) => b.calls - a.calls)
    .map(([label, { calls }]) => ({ label, detail: `${calls} in the model` })),
  ...known.filter((name) => !Object.hasOwn(inModel, name)).map((label) => ({ label })),
];

/** @type {(before: string, inModel: ModelOperators) => Map<string, string[]>} The nearest operator's come first. */
function attributesNear(before, inModel) {
  const line = before.slice(before.lastIndexOf("\n") + 1);
  const named = (/** @type {string} */ text) => [...text.matchAll(/is_op\(\s*["']([^"']+)/g)].map(([, name]) => name);
  const operators = [...named(line), ...named(before).reverse()].filter((name) => Object.hasOwn(inModel, name));
  const found = new Map();
  for (const name of operators.length ? operators : Object.keys(inModel)) {
    for (const [key, values] of Object.entries(inModel[name].attributes)) if (!found.has(key)) found.set(key, values);
  }
  return found;
}

/** @type {(value: string) => Choice} */
const valueChoice = (value) => ({ label: value, detail: "in the model" });

/**
 * @param {string} text
 * @param {number} caret
 * @param {Vocabulary} vocabulary
 * @param {ModelOperators} inModel
 * @returns {Completion | null}
 */
export function completionAt(text, caret, vocabulary, inModel) {
  const before = text.slice(0, caret);
  /** @type {(typed: string, choices: Choice[], rest?: RegExp) => Completion} */
  const offer = (typed, choices, rest = /^\w*/) => ({
    from: caret - typed.length,
    to: caret + (rest.exec(text.slice(caret))?.[0].length ?? 0),
    choices: fitting(choices, typed),
  });
  const operator = /is_op\(\s*["']([\w.]*)$/.exec(before);
  if (operator) return offer(operator[1], operatorChoices(vocabulary.operators, inModel), /^[\w.]*/);
  const attributes = /has_attr\(\s*\{[^{}]*$/.test(before) && attributesNear(before, inModel);
  const key = attributes && /[{,]\s*(["'])(\w*)$/.exec(before);
  if (key) {
    const choices = [...attributes].map(([label, values]) => ({
      label,
      detail: values.join(" or "),
      insert: `${label}${key[1]}: `,
    }));
    return offer(key[2], choices, /^\w*(["'](: *)?)?/);
  }
  const value = attributes && /["'](\w+)["']\s*:\s*$/.exec(before);
  if (value) return offer("", (attributes.get(value[1]) ?? []).map(valueChoice));
  const code = before.slice(before.lastIndexOf("\n") + 1).replace(/"[^"]*"|'[^']*'/g, "_");
  if (/["'#]/.test(code)) return null;
  const [isCalled, method] = [/^\w*\(/.test(text.slice(caret)), /(?:\)|\b[a-z_]\w*)\.(\w*)$/i.exec(code)];
  const named = (/** @type {string} */ name) => (isCalled ? { label: name } : call(name));
  if (method) return offer(method[1], vocabulary.methods.map(named));
  const word = /[=(,[|&~:]\s*([a-z_]\w*)$|^((?:is_|has_|wild)\w*)$/i.exec(code);
  const variables = new Set([...before.matchAll(/^(\w+)\s*=.*\n/gm)].map(([, name]) => name));
  const functions = vocabulary.functions.toSorted((a, b) => Number(a < "a") - Number(b < "a"));
  if (!word || variables.has(word[1])) return null;
  return offer(word[1] ?? word[2], [...[...variables].map((label) => ({ label })), ...functions.map(named)]);
}
