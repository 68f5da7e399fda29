// Reads and changes a profile's document. Its ids are text and its numbers at most 1e15, so JSON keeps all of it exactly.
import { call, get, path } from "../lib/api.js";

/** @typedef {Record<string, any>} Tree */
/** @typedef {{path: string, value: any, source: string}} Inherited */
/** @typedef {{provider: string, base_url?: string, api_key_secret?: string}} Provider */
/** @typedef {{version: string, document: Tree, yaml: string, inherited: Inherited[], providers: Provider[]}} Stored */

/**
 * @param {string} profile
 * @param {AbortSignal} [signal]
 * @returns {Promise<Stored>}
 */
export function readDocument(profile, signal) {
  return get(path`/profiles/${profile}/document`, { signal });
}

/**
 * @param {string} profile
 * @param {string} version The one that this replaces.
 * @param {Tree | string} content
 */
export function writeDocument(profile, version, content) {
  return call("PUT", path`/profiles/${profile}`, content, { query: { if_version: version } });
}

/**
 * @param {Tree} tree
 * @param {string} at Such as model.name.
 * @returns {any}
 */
export function valueAt(tree, at) {
  return at.split(".").reduce((section, key) => section?.[key], tree);
}

/**
 * Returns a copy with one value set, or removed if it is undefined.
 * A section that this empties goes too, except a bot's, which would end the bot.
 * @param {Tree} tree
 * @param {string} at
 * @param {unknown} value
 * @param {string} [within]
 * @returns {Tree}
 */
export function withValue(tree, at, value, within = "") {
  const [key = "", ...rest] = at.split(".");
  const inner = rest.length ? withValue(tree[key] ?? {}, rest.join("."), value, key) : undefined;
  const emptied = inner && Object.keys(inner).length === 0 && (within !== "channels" || !tree[key]);
  const next = emptied ? undefined : (inner ?? value);
  return Object.fromEntries(Object.entries({ ...tree, [key]: next }).filter(([, kept]) => kept !== undefined));
}

/**
 * @param {unknown} a
 * @param {unknown} b
 */
export function same(a, b) {
  return JSON.stringify(a) === JSON.stringify(b);
}
