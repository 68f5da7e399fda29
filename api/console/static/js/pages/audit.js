import { get, getAll, getFirst, path } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { fullTime, words } from "../lib/format.js";
import { keepLive } from "../lib/live.js";
import { badge, button, card, empty, pageHeader, table } from "../lib/ui.js";
import { at } from "../lib/view.js";
import { personName, twoLines } from "./settings_parts.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "../lib/ui.js" */
/** @typedef {{at: string, actor: string, action: string, profile?: string, target?: string, outcome: string, code?: string, address?: string}} Entry */

/** @type {Record<string, Tone>} */
const tones = { done: "good", refused: "warn", failed: "bad" };

/** @param {import("../lib/view.js").View} view */
export async function show({ root, query, signal, server }) {
  const own = server.token.profile;
  let filter = own ? "" : (query.get("profile") ?? "");
  /** @type {[{id: string, name: string}[], {items: string[]}]} */
  const [tokens, names] = own ? [[server.token], { items: [] }] : await Promise.all([getAll("/tokens", { signal }), get("/profile-names", { signal })]);
  const tokenNames = new Map(tokens.map(({ id, name }) => [id, name]));

  /** @param {string} actor */
  function who(actor) {
    const id = actor.replace(/^token:/, "");
    return (id !== actor && tokenNames.get(id)) || personName(actor);
  }

  /** @type {{title: string, cell: (entry: Entry) => Child}[]} */
  const columns = [
    { title: "When", cell: (entry) => h("span", { class: "unbroken", title: entry.at }, fullTime(entry.at)) },
    { title: "Who", cell: ({ actor, address }) => twoLines(h("span", { title: actor }, who(actor)), address) },
    { title: "What", cell: ({ action, target = "" }) => twoLines(h("span", { class: "mono" }, action), tokenNames.get(target) || target) },
    { title: "Profile", cell: ({ profile }) => profile && twoLines(profile, "") },
    { title: "Outcome", cell: ({ outcome, code }) => twoLines(badge(words(outcome), tones[outcome]), code && words(code)) },
  ];

  const element = h("div", { class: "stack" });
  await useStyles("settings");
  const { refresh: reload } = await keepLive(element, signal, { seconds: Infinity, load: async (limit) => ({ filter, ...(await getFirst(own ? path`/profiles/${own}/audit` : "/audit", limit, { signal, query: { profile: filter } })) }),
    draw: /** @returns {Child} */ ({ items, more }, live) => card({}, items.length > 0 ? table(columns.filter(({ title }) => !own || title !== "Profile"), items)
      : empty("audit", "No entries", filter ? "Nothing is on record for a profile of exactly that name." : "Changes, refusals and tool calls appear here."),
    live.more(more)) });

  const apply = button(own ? "Refresh" : "Show", () => {
    filter = chooser.value.trim().toLowerCase();
    history.replaceState(null, "", at("audit") + (filter && path`?profile=${filter}`));
    return reload();
  });
  // Free text, since a deleted profile's entries stay.
  const chooser = h("input", {
    type: "search", class: "filter", list: "audit-profiles", value: filter, placeholder: "All profiles", "aria-label": "Profile", autocapitalize: "off", onchange: () => apply.click(),
  });

  fill(root, pageHeader("Audit log", "Every change, refusal and tool call, newest first.",
    !own && [chooser, h("datalist", { id: "audit-profiles" }, names.items.map((value) => h("option", { value })))], apply), element);
}
