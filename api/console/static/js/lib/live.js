// Parts of a page that follow the server without taking the reader's place away.
import { getAll, path } from "./api.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { when } from "./format.js";
import { transcript } from "./transcript.js";
import { button, region } from "./ui.js";
import { every } from "./view.js";

/** @import { Child } from "./dom.js" */
/** @import { View } from "./view.js" */
/**
 * @typedef {object} Live
 * @property {() => Promise<void>} refresh
 * @property {() => void} redraw Shows the same data again.
 * @property {number} limit How many items of a long list to show.
 * @property {(hasMore: boolean) => HTMLElement | false} more The button that raises the limit.
 */

const pageSize = 50;
const rows = "tr, article";
const controls = "a, button, summary, input, select";

/**
 * Fills an element and keeps it current. The focus and open details stay with the nearest `data-key`, or else with their row.
 * @template T
 * @param {HTMLElement} element
 * @param {AbortSignal} signal
 * @param {{load: (limit: number) => Promise<T>, draw: (data: T, live: Live) => Child, busy?: (data: T) => boolean, seconds?: number}} part
 *   It loads again after that many seconds, or while busy after one.
 */
export async function keepLive(element, signal, { load, draw, busy, seconds = 10 }) {
  let data = await load(pageSize);
  let drawn = "";
  let latest = 0;
  let waited = 0;
  const stamp = () => JSON.stringify([data, live.limit]);
  /** @type {Live} */
  const live = {
    limit: pageSize,
    async refresh() {
      const attempt = ++latest;
      waited = 0;
      const loaded = await load(live.limit);
      if (attempt === latest) {
        data = loaded;
        if (stamp() !== drawn) {
          live.redraw();
        }
        for (const time of element.querySelectorAll("time[title]")) { // relative ones go out of date by themselves
          time.replaceWith(when(time.getAttribute("datetime") ?? undefined));
        }
      }
    },
    redraw() {
      drawn = stamp();
      replace(draw(data, live));
    },
    more: (hasMore) => hasMore && h("div", { "data-key": "more" }, button("Show more", () => {
      live.limit += pageSize;
      return live.refresh();
    })),
  };
  const replace = placeKeeper(element);
  // The second half of a double click would land on the row that has moved up.
  element.addEventListener("click", (event) => event.detail > 1 && /** @type {Element} */ (event.target).closest(rows) && event.stopPropagation(), { capture: true });
  live.redraw();
  every(signal, 1000, async () => {
    if (++waited >= seconds || busy?.(data)) {
      await live.refresh();
    }
  });
  return live;
}

/**
 * Returns a function that replaces an element's content.
 * @param {HTMLElement} element
 */
function placeKeeper(element) {
  /** @param {Element} scope */
  const controlsOf = (scope) => /** @type {HTMLElement[]} */ ([...scope.querySelectorAll(controls)]);
  /** @param {string | undefined} key */
  const keyed = (key) => (key === undefined ? element : element.querySelector(`[data-key="${CSS.escape(key)}"]`));
  /** @type {{key?: string, index: number, name?: string} | undefined} */
  let focused;
  element.addEventListener("focusin", ({ target }) => {
    const control = /** @type {HTMLElement} */ (target);
    const scope = /** @type {HTMLElement | null} */ (control.closest("[data-key]")) ?? element;
    focused = { key: scope.dataset.key, index: controlsOf(scope).indexOf(control), name: scope === element ? nameInRow(control) : undefined };
  });
  function refocus() {
    if (focused && document.activeElement === document.body) {
      const { key, index, name } = focused;
      const scope = keyed(key);
      const same = scope && controlsOf(scope).find((control, i) => (name ? nameInRow(control) === name : i === index));
      (same ?? element.closest(".page")?.querySelector("h1"))?.focus({ preventScroll: true });
    }
  }
  return (/** @type {Child} */ content) => {
    const hadFocus = element.contains(document.activeElement);
    const details = [...element.querySelectorAll("details")].map(({ dataset, open }) => ({ key: dataset.key, open }));
    fill(element, content);
    details.forEach(({ key, open }) => key && keyed(key)?.toggleAttribute("open", open));
    if (hadFocus) {
      refocus();
    }
    document.querySelector("dialog[open]")?.addEventListener("close", refocus, { once: true }); // its opener is gone
  };
}

/**
 * Names a control by its words and its row's, if it is in one.
 * @param {Element} control
 */
function nameInRow(control) {
  const row = control.closest(rows);
  return row ? `${row.firstElementChild?.textContent} ${control.ariaLabel ?? control.textContent}` : undefined;
}

/**
 * @template T
 * @param {T[]} all
 * @param {number} limit
 */
export function cut(all, limit) {
  return { items: all.slice(0, limit), more: all.length > limit };
}

/**
 * A button that opens the transcript of a background run.
 * @param {View} view
 * @param {string} session
 */
export function transcriptButton({ profile, signal }, session) {
  const load = async () => transcript(await getAll(path`/profiles/${profile}/transcripts/${session}`, { signal }));
  return button("Transcript", () => dialog({ title: "Transcript", wide: true }, region(load).element));
}
