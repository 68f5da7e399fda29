// Calls the server's API with the console's cookie.

/** @typedef {{path?: string, line?: number, message: string}} FieldProblem */
/** @typedef {{signal?: AbortSignal, query?: Record<string, string | number | boolean | undefined>}} CallOptions */
/** @typedef {"admin" | "viewer" | "owner" | "chat"} Role */
/** @typedef {{version: string, database: string, token: {id: string, name: string, role: Role, profile?: string}}} Server */
/**
 * @template T
 * @typedef {{items: T[], next: string | null}} Listing
 */

/** A refusal by the server, or with status 0 a failure to reach it. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, detail?: string, missing?: string[], errors?: FieldProblem[]}} body
   */
  constructor(status, body) {
    super(body.detail ?? `the server answered with status ${status}`);
    this.status = status;
    this.code = body.code ?? "";
    this.missing = body.missing ?? [];
    this.errors = body.errors ?? [];
  }
}

/** The event on `window` that says the cookie is no longer good. */
export const signedOut = "signed-out";

/**
 * A tag that escapes each value, as in path`/profiles/${name}/jobs`.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/**
 * @param {string} method
 * @param {string} route Below /api/v1.
 * @param {unknown} [body] A string or a file is sent as it is, and anything else as JSON.
 * @param {CallOptions} [options]
 * @returns {Promise<any>} The answer's JSON, or null if it has none.
 */
export async function call(method, route, body, { signal, query = {} } = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  let response, text;
  try {
    response = await fetch(`/api/v1${route}${given.length ? `?${search}` : ""}`, {
      method,
      signal,
      headers: { "X-Bulkhead-Console": "1" }, // which no other site's page can send
      body: body === undefined || typeof body === "string" || body instanceof Blob ? body : JSON.stringify(body),
    });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    const detail = body instanceof Blob ? "the file was not sent; choose it again, and check that the server is running" : "the server cannot be reached; check that it is running";
    throw new Problem(0, { detail });
  }
  const json = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (response.ok) {
    return json;
  }
  if (response.status === 401 && route !== "/console/session") {
    dispatchEvent(new Event(signedOut));
  }
  throw new Problem(response.status, json ?? {});
}

/**
 * @param {string} route
 * @param {CallOptions} [options]
 */
export function get(route, options) {
  return call("GET", route, undefined, options);
}

/**
 * Returns the items of every page of a list.
 * @param {string} route
 * @param {CallOptions} [options]
 * @returns {Promise<any[]>}
 */
export async function getAll(route, { signal, query } = {}) {
  let items = /** @type {unknown[]} */ ([]);
  let cursor;
  do {
    /** @type {Listing<unknown>} */
    const page = await get(route, { signal, query: { ...query, cursor } });
    items = items.concat(page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/**
 * Returns the first items of a list, and whether it has more.
 * @param {string} route
 * @param {number} limit
 * @param {CallOptions} options
 * @returns {Promise<{items: any[], more: boolean}>}
 */
export async function getFirst(route, limit, { signal, query }) {
  const items = [];
  let cursor;
  do {
    /** @type {Listing<unknown>} */
    const page = await get(route, { signal, query: { ...query, cursor, limit: Math.min(limit - items.length, 1000) } });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor && items.length < limit);
  return { items, more: Boolean(cursor) };
}
