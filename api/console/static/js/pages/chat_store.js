// Keeps what has been written and is not yet with the server, through reloads.

/** @typedef {{name: string, size: number, data: string}} Upload */
/** @typedef {{text: string, files: Upload[]}} Draft */
/** @typedef {Draft & {id: string, session: string, draft: string}} Outgoing If it is refused, it returns to that draft. */

/** @type {Map<string, unknown>} What the browser had no room for. It lasts until the tab is closed. */
const unsaved = new Map();

addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());

/**
 * @param {string} token Its id, since session names mean something else under another.
 * @param {string} profile
 */
export function newStore(token, profile) {
  const prefix = `chat/${token}/${profile}/`;

  /** @param {string} key */
  function read(key) {
    return unsaved.get(prefix + key) ?? JSON.parse(localStorage.getItem(prefix + key) ?? "null");
  }

  /**
   * @param {string} key
   * @param {unknown} value Removes the key unless it is true.
   */
  function write(key, value) {
    unsaved.delete(prefix + key);
    localStorage.removeItem(prefix + key);
    try {
      if (value) {
        localStorage.setItem(prefix + key, JSON.stringify(value));
      }
    } catch {
      unsaved.set(prefix + key, value);
    }
  }

  /** @type {() => Outgoing[]} */
  const outbox = () => read("outbox") ?? [];

  return {
    /** @type {(session: string) => Draft} A new chat's session is "". */
    draft: (session) => ({ text: read(`text/${session}`) ?? "", files: read(`files/${session}`) ?? [] }),
    /** @type {(session: string, text: string) => void} */
    keepText: (session, text) => write(`text/${session}`, text),
    /** @type {(session: string, files: Upload[]) => void} */
    keepFiles: (session, files) => write(`files/${session}`, files.length > 0 && files),
    outbox,
    /** @param {Outgoing} message */
    post: (message) => write("outbox", [...outbox(), message]),
    /** @param {string | undefined} id */
    take(id) {
      const all = outbox();
      const others = all.filter((message) => message.id !== id);
      write("outbox", others.length > 0 && others);
      return all.find((message) => message.id === id);
    },
  };
}

/** @typedef {ReturnType<typeof newStore>} Store */

/** Unlike crypto.randomUUID, this works on plain HTTP. */
export function randomID() {
  return [...crypto.getRandomValues(new Uint8Array(8))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
