// One conversation: what is stored, then what the model is writing, then what waits for its turn.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { markdown } from "../lib/markdown.js";
import { growingTranscript } from "../lib/transcript.js";
import { button } from "../lib/ui.js";

/** @import { Abilities, Item } from "../lib/transcript.js" */
/** @import { Outgoing } from "./chat_store.js" */

const pageSize = 100;

/**
 * @param {string} route Of its transcript.
 * @param {AbortSignal} signal
 * @param {Abilities} abilities
 * @param {Node} blank What shows while it has nothing.
 */
export function newThread(route, signal, abilities, blank) {
  /** @type {Item[]} */
  let items = [];
  /** @type {Map<string | undefined, {element: Element, state: Element}>} Sent messages whose turn has not begun. */
  const waiting = new Map();
  let stored = growingTranscript(abilities);
  let streamed = "";
  let missed = false;
  let drawing = 0;
  let following = true;
  let scrolledTo = 0;
  const start = h("div", { class: "start", hidden: true }, blank);
  const earlier = h("div", { class: "earlier", hidden: true }, button("Show earlier messages", loadEarlier, { kind: "quiet" }));
  const preview = h("div", { class: "markdown", "aria-busy": "true", hidden: true });
  const working = h("div", { class: "working", role: "status", "aria-label": "Working", hidden: true }, h("i"), h("i"), h("i"));
  const queue = h("div", { class: "transcript" });
  const content = h("div", { class: "chat-column" }, start, earlier, h("div", { role: "log" }, stored.element), preview, working, queue);
  const scroller = h("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "Messages", onscroll: scrolled }, content);
  const jump = h("div", { class: "jump", hidden: true }, button("Go to the end", follow));

  // Only the reader scrolls up. Being far from the end may just mean that the content has grown.
  function scrolled() {
    following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8 || (following && scroller.scrollTop >= scrolledTo);
    scrolledTo = scroller.scrollTop;
    jump.hidden = following;
  }

  function follow() {
    following = jump.hidden = true;
    scroller.scrollTop = scroller.scrollHeight;
    scrolledTo = scroller.scrollTop;
  }

  const sizes = new ResizeObserver(() => following && follow());
  sizes.observe(content);
  sizes.observe(scroller);
  signal.addEventListener("abort", () => sizes.disconnect());

  /**
   * A page ends early if its items are large, so this reads on.
   * @param {{tail?: number, cursor?: number, limit?: number}} query
   * @param {number} before
   */
  async function read(query, before = Infinity) {
    /** @type {import("../lib/api.js").Listing<Item>} */
    const { items: page, next } = await get(route, { signal, query });
    /** @type {Item[]} */
    const more = next && Number(next) + 1 < before ? await read({ limit: query.limit, cursor: Number(next) }, before) : [];
    return [...page, ...more].filter(({ seq }) => seq < before);
  }

  async function loadEarlier() {
    const first = items[0]?.seq ?? 1;
    const older = await read({ cursor: Math.max(0, first - 1 - pageSize), limit: pageSize }, first);
    const [old, fromEnd] = [stored.element, scroller.scrollHeight - scroller.scrollTop];
    items = [...older, ...items];
    stored = growingTranscript(abilities);
    items.forEach(stored.add);
    old.replaceWith(stored.element);
    earlier.hidden = older.length < pageSize || older[0]?.seq === 1;
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
    if (earlier.hidden) {
      scroller.focus({ preventScroll: true });
    }
  }

  const last = () => items.at(-1)?.seq ?? 0;

  function isRunning() {
    const latest = items.findLast(({ role }) => ["user", "assistant", "tool", "approval", "error", "reset"].includes(role));
    return latest !== undefined && (latest.role === "assistant" ? !!latest.calls : latest.role !== "error" && latest.role !== "reset");
  }

  function settle() {
    start.hidden = items.length + waiting.size > 0;
    working.hidden = !isRunning() || items.at(-1)?.role === "approval";
  }

  // Blocks that are unchanged stay, so that a selection in them does too.
  function drawPreview() {
    clearTimeout(drawing);
    drawing = 0;
    const [fresh, old] = [[...markdown(streamed).children], [...preview.children]];
    const changed = old.findIndex((block, i) => !block.isEqualNode(fresh[i] ?? null));
    const same = changed < 0 ? old.length : changed;
    old.slice(same).forEach((block) => block.remove());
    fresh.slice(same).forEach((block) => preview.append(block));
    preview.hidden = fresh.length === 0;
  }

  function discardPreview() {
    streamed = "";
    missed = false;
    drawPreview();
  }

  /** @param {string | undefined} id */
  function withdraw(id) {
    waiting.get(id)?.element.remove();
    waiting.delete(id);
    settle();
  }

  /** @param {Item} item */
  function add(item) {
    if (item.seq > last()) {
      items.push(item);
      stored.add(item);
      discardPreview();
      withdraw(item.id);
    }
  }

  return {
    element: h("div", { class: "thread" }, scroller, jump),
    add, last, follow, withdraw, discardPreview, isRunning, settle,
    isEmpty: () => !start.hidden,
    firstWords: () => (earlier.hidden ? items.find(({ role }) => role === "user")?.text?.slice(0, 120) : undefined),
    /**
     * Opens at the end, or at an item that is not far from it.
     * @param {number} at
     * @param {number} end
     */
    async load(at, end) {
      (await read({ tail: at ? Math.min(1000, pageSize + Math.max(0, end - at)) : pageSize })).forEach(add);
      earlier.hidden = (items[0]?.seq ?? 1) === 1;
      settle();
      const found = stored.element.querySelector(`[data-seq="${at}"]`);
      following = !found;
      found?.classList.add("found");
      found?.scrollIntoView({ block: "center" });
    },
    catchUp: async () => (await read({ cursor: last() })).forEach(add),
    /** @param {string} text */
    stream(text) {
      streamed += missed ? ` … ${text}` : text;
      missed = false;
      drawing ||= setTimeout(drawPreview, 40 + streamed.length / 200); // each drawing reads all of the text
    },
    /** Marks where pieces of the answer may have been missed. The stored answer will have them. */
    interrupt() {
      missed = isRunning();
    },
    /** @param {Outgoing} message */
    expect({ id, text, files }) {
      if (!waiting.has(id) && !items.some((item) => item.id === id)) {
        const state = h("span", { class: "muted small" }, "Sending…");
        const element = h("div", { class: "entry from-user" },
          h("div", { class: "bubble verbatim", dir: "auto" }, [...files.map(({ name }) => name), text].join("\n").trim()), state);
        waiting.set(id, { element, state });
        queue.append(element);
        settle();
      }
    },
    /** @param {string | undefined} id */
    confirm(id) {
      const { state } = waiting.get(id) ?? {};
      if (state) {
        fill(state, "Waiting for its turn");
      }
    },
  };
}
