// What the pages for secrets, tokens, people, deliveries and the audit log share.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { when, words } from "../lib/format.js";
import { button, loading } from "../lib/ui.js";

/** @import { CallOptions, Listing } from "../lib/api.js" */
/** @import { Child } from "../lib/dom.js" */

const pageSize = 50;

/**
 * A part of a page that is drawn again only when its data changes, and then keeps the focus.
 * @template T
 * @param {() => Promise<T>} load
 * @param {(data: T) => Child} draw
 */
export function live(load, draw) {
  const element = h("div", { class: "stack live", tabindex: -1 }, loading());
  let [drawn, latest, focused] = ["", 0, ""];
  element.addEventListener("focusin", ({ target }) => (focused = identity(/** @type {Element} */ (target))));
  // The second half of a double click would land on the row that has moved up.
  element.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });

  function refocus() {
    if (document.activeElement === document.body) {
      const same = [...element.querySelectorAll("a, button")].find((control) => identity(control) === focused);
      /** @type {HTMLElement} */ (same ?? element).focus({ preventScroll: true });
    }
  }

  async function reload() {
    const attempt = ++latest;
    const data = await load();
    const state = JSON.stringify(data);
    if (state === drawn) {
      element.querySelectorAll("time").forEach((time) => time.replaceWith(when(time.dateTime)));
    } else if (attempt === latest) {
      const hadFocus = element.contains(document.activeElement);
      drawn = state;
      fill(element, draw(data));
      document.querySelector("dialog[open]")?.addEventListener("close", refocus);
      if (hadFocus) {
        refocus();
      }
    }
  }
  return { element, reload };
}

/**
 * Names a control by its words and its row's.
 * @param {Element} control
 */
function identity(control) {
  return `${control.closest("tr, article")?.firstElementChild?.textContent} ${control.ariaLabel ?? control.textContent}`;
}

/** Remembers how much of a long list has been asked for. */
export function pager() {
  let wanted = pageSize;
  return {
    /**
     * @template T
     * @param {T[]} all
     * @returns {{items: T[], more: boolean}}
     */
    cut: (all) => ({ items: all.slice(0, wanted), more: all.length > wanted }),

    /**
     * @param {string} route
     * @param {CallOptions} options
     * @returns {Promise<{items: any[], more: boolean}>}
     */
    async fetch(route, { signal, query }) {
      const items = [];
      let cursor;
      do {
        /** @type {Listing<unknown>} */
        const page = await get(route, { signal, query: { ...query, cursor, limit: Math.min(wanted - items.length, 1000) } });
        items.push(...page.items);
        cursor = page.next;
      } while (cursor && items.length < wanted);
      return { items, more: Boolean(cursor) };
    },

    /** @param {() => Promise<unknown>} reload */
    moreButton: (reload) => h("div", {}, button("Show more", () => {
      wanted += pageSize;
      return reload();
    })),
  };
}

/**
 * A cell's main text with a quieter line below.
 * @param {Child} main
 * @param {Child} detail
 */
export function twoLines(main, detail) {
  return h("div", { class: "two-lines" }, h("div", {}, main), detail && h("div", { class: "muted small" }, detail));
}

/**
 * Turns telegram:1001 into Telegram 1001.
 * @param {string} id
 */
export function personName(id) {
  return id === "token:built-in" ? "Admin token" : id.replace(/^(telegram|discord|slack):/, (_, platform) => `${words(platform)} `);
}
