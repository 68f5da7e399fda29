// The overview's table of profiles, with its search and its pages.
import { h } from "../lib/dom.js";
import { select } from "../lib/form.js";
import { sentence, words } from "../lib/format.js";
import { badge, button, card, empty, table } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { refill, spendMeter, stateBadge, toneOf } from "./health_status.js";

/** @import { Status, Trouble } from "./health_status.js" */
/** @typedef {{name: string, model?: string, status: Status, troubles: Trouble[]}} Glance */

const pageSize = 50;

/** @type {Record<string, (profile: Glance) => unknown>} */
const filters = {
  "All profiles": () => true,
  "Need attention": ({ troubles }) => troubles.length,
  Busy: ({ status }) => status.running + status.queued,
  Paused: ({ status }) => status.state === "paused",
};

export function profileList() {
  /** @type {Glance[]} */
  let all = [];
  let first = 0;
  const search = h("input", { type: "search", placeholder: "Name, model, bot or node", "aria-label": "Search the profiles", oninput: () => turnTo(0) });
  const filter = select("filter", Object.keys(filters));
  filter.ariaLabel = "Show";
  filter.addEventListener("change", () => turnTo(0));
  const rows = h("div", { class: "profile-rows" });
  const range = h("span", { class: "muted small", role: "status" });
  const pager = h("div", { class: "row" }, button("Previous", () => leaf(-1)), button("Next", () => leaf(1)));

  /** @param {number} pages */
  function leaf(pages) {
    turnTo(first + pages * pageSize);
    rows.querySelector("a")?.focus();
  }

  /** @param {number} wanted */
  function turnTo(wanted) {
    const terms = search.value.toLowerCase().split(/\s+/);
    const found = all.filter((profile) => filters[filter.value]?.(profile) && matches(profile, terms));
    first = pageSize * Math.max(0, Math.min(wanted / pageSize, Math.ceil(found.length / pageSize) - 1));
    const shown = found.slice(first, first + pageSize);
    refill(rows, shown.length ? profileTable(shown) : empty("search", "No profile matches", "Try other words, or show all profiles."));
    refill(range, found.length > pageSize ? `${first + 1} to ${first + shown.length} of ${found.length}` : `${found.length} of ${all.length}`);
    pager.hidden = found.length <= pageSize;
  }

  return {
    element: card({ title: "Profiles", actions: h("div", { class: "row profile-filter" }, search, filter) }, rows, h("div", { class: "row apart" }, range, pager)),
    /** @param {Glance[]} profiles By name. */
    show(profiles) {
      all = profiles.toSorted((a, b) => urgency(b) - urgency(a));
      turnTo(first);
    },
  };
}

/** @param {Glance} profile */
function urgency({ troubles: [worst] }) {
  return worst ? (worst.tone === "bad" ? 2 : 1) : 0;
}

/**
 * @param {Glance} profile
 * @param {string[]} terms
 */
function matches({ name, model, status }, terms) {
  const text = [name, model, status.node, ...Object.keys(status.channels ?? {})].join(" ").toLowerCase();
  return terms.every((term) => text.includes(term));
}

/** @param {Glance[]} profiles */
function profileTable(profiles) {
  /** @param {string} text */
  const none = (text) => h("span", { class: "muted none" }, text);
  return table([
    { title: "Profile", cell: ({ name, model }) => h("div", { class: "stack" }, h("a", { href: inProfile(name, "health") }, name), h("span", { class: "muted small" }, model)) },
    { title: "Health", cell: ({ status, troubles }) => h("div", { class: "stack" }, stateBadge(status, troubles), troubles[0] && h("span", { class: "muted small cause" }, sentence(troubles[0].text))) },
    { title: "Bots", cell: ({ status }) => (status.channels ? h("div", { class: "row" }, Object.entries(status.channels).map(([platform, bot]) =>
      badge(bot.state === "connected" ? words(platform) : `${words(platform)}: ${bot.state}`, toneOf(bot)))) : none("None")) },
    { title: "Node", cell: ({ status }) => status.node ?? none("None") },
    { title: "Queue", cell: ({ status: { running, queued } }) => [running && `${running} running`, queued && `${queued} waiting`].filter(Boolean).join(", ") || none("Idle") },
    { title: "Budget", cell: ({ status }) => {
      const [fullest] = (status.budget ?? []).toSorted((a, b) => b.used / b.limit - a.used / a.limit);
      return fullest ? spendMeter(fullest) : none("No cap");
    } },
  ], profiles);
}
