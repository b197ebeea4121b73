// Where answers come from: the server, or in an exported file the answers stored in it.
import { settings } from "passlens/dom";
import { StoredAnswers, unpacked } from "passlens/stored";

const MAX_CACHED = 24;
export const isOffline = Boolean(settings.stored);
export const stored = isOffline ? new StoredAnswers(await unpacked(settings.stored).json()) : null;
const cache = new Map();

export async function call(doc, action, body) {
  const options = action === "status" ? {} : { method: "POST", body };
  const response = await fetch(`/api/${encodeURIComponent(doc)}/${action}`, options).catch(() => {
    throw new Error("passlens is not running any more.");
  });
  if (response.status >= 500) throw new Error("passlens failed on this request. Its terminal has the details.");
  if (!response.ok || response.headers.has("Passlens-Refusal")) throw new Error(await response.text());
  return response;
}

export const post = async (doc, action, request) => (await call(doc, action, JSON.stringify(request))).json();

export const status = async (doc) => (isOffline ? { id: doc, revision: 1, editing: null } : (await call(doc, "status")).json());

export const send = ({ id, revision }, question) => call(id, `ask?revision=${revision}`, JSON.stringify(question));

export function ask(document, question) {
  const key = JSON.stringify([document.id, document.revision, question]);
  const fresh = async () => (isOffline ? stored.answer(question) : (await send(document, question)).json());
  const answer = cache.get(key) ?? fresh();
  cache.delete(key);
  cache.set(key, answer);
  answer.catch(() => cache.delete(key));
  if (cache.size > MAX_CACHED) cache.delete(cache.keys().next().value);
  return answer;
}

// The server keeps a document's tour. An offline file cannot be written, so the browser keeps the edits to its tour,
// under the checksum with which the file's answers end. `read` gives null if nothing has been kept.
export function tourStore({ id, revision }, { model }) {
  const exchange = async (stops) => (await call(id, `tour?revision=${revision}`, JSON.stringify({ stops }))).json();
  if (!isOffline) return { read: () => exchange(null), write: exchange };
  const key = `passlens-tour ${model} ${settings.stored.slice(-24)}`;
  return { read: async () => JSON.parse(localStorage.getItem(key)), write: async (stops) => localStorage.setItem(key, JSON.stringify(stops)) };
}
