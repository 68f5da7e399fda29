// The list of conversations, and the search over them.
import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { when, words } from "../lib/format.js";
import { button, errorNotice, linkButton, loading } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";

/** @typedef {{id: string, realm: string, name: string, title: string, last_seq: number, updated_at: string, seq?: number, excerpt?: string}} Conversation */

const pageSize = 40;

/**
 * @param {import("../lib/view.js").View} view
 * @param {boolean} isOwner
 */
export function newList({ profile, signal, rest }, isOwner) {
  /** @type {Conversation[]} */
  let shown = [];
  let of = rest[1] ? "others" : "mine";
  let pages = 1;
  let current = "";
  let latest = 0;
  let pause = 0;
  let complete = true;
  /** @type {string | null | undefined} */
  let next;
  const rows = h("div", { class: "rows" }, loading());
  const search = h("input", {
    type: "search", maxlength: 200, "aria-label": "Search the conversations", placeholder: "Search",
    oninput: () => {
      clearTimeout(pause);
      pause = setTimeout(reload, 200);
    },
  });
  const choices = [["mine", "Yours"], ["others", "Other people's"]].map(([value = "", label]) => h("button", {
    type: "button", "aria-pressed": String(value === of), value,
    onclick: () => {
      [of, pages] = [value, 1];
      choices.forEach((choice) => (choice.ariaPressed = String(choice.value === of)));
      void reload();
    },
  }, label));
  const whose = h("div", { class: "whose", hidden: !isOwner }, choices);
  const element = h("nav", { class: "conversations", "aria-label": "Conversations" },
    linkButton("New chat", inProfile(profile, "chat"), { icon: "plus" }), search, whose, rows);

  /** @param {Conversation} conversation */
  function addressOf({ id, realm, name }) {
    return !isOwner || realm === "owners" ? inProfile(profile, "chat", name) : inProfile(profile, "chat", "read", id);
  }

  /** @param {Conversation} conversation */
  function row(conversation) {
    const { realm, title, excerpt, seq, last_seq, updated_at } = conversation;
    const address = addressOf(conversation);
    return h("a", { href: seq ? `${address}?at=${seq}&of=${last_seq}` : address, "aria-current": address === current && "page" },
      h("span", { class: "title" }, title || "Untitled"), excerpt && h("span", { class: "excerpt small" }, excerpt),
      h("span", { class: "muted small" }, isOwner && realm !== "owners" && `${sourceOf(realm)} · `, when(updated_at)));
  }

  function draw() {
    const focused = rows.contains(document.activeElement) ? document.activeElement : null;
    const place = [...rows.children].findIndex((child) => child === focused);
    const none = search.value.trim() ? "Nothing was found. Try other words." : of === "mine" ? "Your chats will be listed here." : "Chats from bots and chat tokens will be listed here.";
    fill(rows, shown.map(row), shown.length === 0 && complete && h("p", { class: "muted" }, none), !complete && h("p", { class: "muted" }, "Still searching older chats…"),
      next && button("Show more", () => load(true), { kind: "quiet" }));
    if (focused) {
      const all = /** @type {HTMLElement[]} */ ([...rows.children]);
      (all.find((child) => focused.matches("a") && child.getAttribute("href") === focused.getAttribute("href")) ?? all[place])?.focus({ preventScroll: true });
    }
  }

  /** @param {boolean} more */
  async function load(more) {
    const attempt = ++latest;
    const q = search.value.trim();
    whose.hidden = !isOwner || q !== "";
    /** @type {{items: Conversation[], next?: string | null, complete?: boolean}} */
    const answer = await (q ? get(path`/profiles/${profile}/conversations/search`, { signal, query: { q, limit: pageSize } })
      : get(path`/profiles/${profile}/conversations`, { signal, query: more ? { of, limit: pageSize, cursor: next ?? "" } : { of, limit: Math.min(pages * pageSize, 1000) } }));
    if (attempt === latest) {
      [shown, next, complete] = [more ? [...shown, ...answer.items] : answer.items, answer.next, answer.complete ?? true];
      pages += more ? 1 : 0;
      draw();
      if (!complete) {
        await load(false);
      }
    }
  }

  async function reload() {
    await load(false).catch((error) => {
      if (shown.length === 0 || search.value) {
        fill(rows, errorNotice(error), button("Try again", reload));
      }
    });
  }

  return {
    element, reload,
    /** A search is left as it is, since its results would move under the reader. */
    refresh: async () => (search.value ? undefined : reload()),
    /** @param {string} address */
    find: (address) => shown.find((conversation) => addressOf(conversation) === address),
    /** @param {string} address */
    point(address) {
      current = address;
      rows.querySelectorAll("a").forEach((link) => (link.ariaCurrent = link.getAttribute("href")?.split("?")[0] === address ? "page" : null));
    },
  };
}

/** @param {string} realm */
function sourceOf(realm) {
  return realm.startsWith("token:") ? "Chat token" : words(realm.replace("run:", ""));
}
