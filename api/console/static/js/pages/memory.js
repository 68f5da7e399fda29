// The notes that the agent keeps: the profile's own, and each person's.
import { call, get, path } from "../lib/api.js";
import { confirmFirst, formDialog } from "../lib/dialog.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { field } from "../lib/form.js";
import { keepLive } from "../lib/live.js";
import { button, card, empty, pageHeader, toast } from "../lib/ui.js";

/** @import { Listing } from "../lib/api.js" */
/** @import { Live } from "../lib/live.js" */
/** @import { View } from "../lib/view.js" */
/** @typedef {{person: string, name?: string, entries: string[], size: number, limit: number}} Notebook */
/** @typedef {(change: Record<string, string | undefined>) => Promise<void>} Change */

const blame = { invalid_note: "content", notes_full: "content", invalid_person: "person" };
const largestPage = 1000;
const nearlyFull = 0.9;

/** @param {View} view */
export async function show({ root, profile, signal, server }) {
  const route = path`/profiles/${profile}/memory`;
  const me = `token:${server.token.id}`;
  const books = h("div", { class: "stack" });

  /** @param {number} most */
  async function load(most) {
    /** @type {Listing<Notebook>} */
    const found = { items: [], next: "" };
    while (found.next !== null && found.items.length < most) {
      const page = await get(route, { signal, query: { limit: Math.min(most - found.items.length, largestPage), cursor: found.next } });
      found.items.push(...page.items);
      found.next = page.next;
    }
    return found;
  }

  /** @type {(live: Live) => Change} */
  const changer = (live) => async (change) => {
    try {
      await call("PATCH", route, change);
    } finally {
      await live.refresh(); // also after a refusal, which may be about a note that has changed
    }
    toast("Saved. It applies from the next message.");
  };

  const [live] = await Promise.all([keepLive(books, signal, {
    load,
    draw: ({ items, next }, live) => [
      items.map((book) => notebook(book, me, changer(live))),
      items.length === 1 && card({}, empty("people", "No notes about people yet", "The agent keeps them as it gets to know someone, and uses them only in that person’s direct chats.")),
      live.more(next !== null),
    ],
  }), useStyles("memory")]);
  const addPerson = () => formDialog({ title: "Add a note about a person", submit: "Add", blame, action: (values) => changer(live)({ action: "add", ...values }) },
    field("Person", h("input", { name: "person", required: true, autocomplete: "off", value: me }), `Such as telegram:1001. In this console you are ${me}.`), noteField());
  fill(root, pageHeader("Memory", "Short notes that the agent reads before it answers.", button("Note about a person", addPerson, { icon: "plus" })), books);
}

/** @param {string} [text] */
function noteField(text) {
  return field("Note", h("textarea", { name: "content", rows: 5, required: true }, text), "One lasting fact or preference. Known secrets are taken out.");
}

/**
 * @param {Notebook} book
 * @param {string} me
 * @param {Change} change
 */
function notebook({ person, name, entries, size, limit }, me, change) {
  const title = person ? `About ${person === me ? "you" : name ?? person}` : "The profile’s notes";
  const add = () => formDialog({ title: "Add a note", submit: "Add", blame, action: ({ content }) => change({ action: "add", person, content }) }, noteField());
  /** @param {string} entry */
  const edit = (entry) => formDialog({ title: "Edit the note", submit: "Save", blame, action: ({ content }) => change({ action: "replace", person, content, old_text: entry }) }, noteField(entry));
  /** @param {string} entry */
  const remove = (entry) => confirmFirst("Delete this note?", h("span", { class: "verbatim" }, entry), "Delete", () => change({ action: "remove", person, old_text: entry }));
  const filled = h("span", { class: size >= limit * nearlyFull && "full" });
  filled.style.setProperty("width", `${Math.min(100, 100 * size / limit)}%`);
  const element = card({ title, actions: button("Add a note", add, { icon: "plus" }) },
    h("div", { class: "row apart muted small" },
      h("span", { class: "verbatim" }, person || "About its work. Used when an owner is talking."),
      h("span", { class: "row" }, h("span", { class: "notes-meter" }, filled), `${size.toLocaleString("en")} of ${limit.toLocaleString("en")} characters`)),
    entries.length
      ? h("ul", { class: "notes" }, entries.map((entry) => h("li", {}, h("p", { class: "verbatim" }, entry),
        button("Edit", () => edit(entry), { kind: "quiet" }), button("Delete the note", () => remove(entry), { kind: "quiet", icon: "trash", iconOnly: true }))))
      : h("p", { class: "muted" }, "None yet. Add one here, or ask the agent in a chat to remember something."));
  element.dataset.key = `notes ${person}`;
  return element;
}
