// Every profile at a glance.
import { get, getAll } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { count, dollars } from "../lib/format.js";
import { card, empty, linkButton, pageHeader } from "../lib/ui.js";
import { at, every } from "../lib/view.js";
import { activityCharts, keepFresh, refill, troublesOf } from "./health_status.js";
import { profileList } from "./overview_list.js";

/** @import { Day } from "./health_status.js" */
/** @import { Glance } from "./overview_list.js" */

/** @param {import("../lib/view.js").View} view */
export async function show({ root, signal, server }) {
  const isAdmin = server.token.role === "admin";
  const totals = h("dl", { class: "totals" });
  const charts = h("div", { class: "grid trends" });
  const list = profileList();
  const body = h("div", { class: "stack" }, totals, charts, list.element);
  const nothing = card({}, empty("overview", "No profiles yet", "A profile is one agent, with its own model, keys, memory and bots.",
    isAdmin && linkButton("Make the first one", at("setup"), { kind: "primary" })));
  /** @type {Glance[]} */
  let profiles = [];
  /** @type {Day[]} */
  let days = [];

  async function loadProfiles() {
    profiles = (await getAll("/overview", { signal })).map((one) => ({ ...one, troubles: troublesOf(one.status) }));
    body.hidden = profiles.length === 0;
    nothing.hidden = profiles.length > 0;
    refill(totals, totalsOf(profiles, days.at(-1)));
    list.show(profiles);
  }
  async function loadDays() {
    days = (await get("/activity", { signal })).items;
    refill(totals, totalsOf(profiles, days.at(-1)));
    refill(charts, activityCharts(days));
  }

  await Promise.all([loadProfiles(), loadDays(), useStyles("health"), useStyles("chart")]);
  every(signal, 30_000, loadDays);
  fill(root, pageHeader("Overview", "How each profile is doing. This page keeps itself up to date.", isAdmin && linkButton("New profile", at("setup"), { kind: "primary", icon: "plus" })),
    keepFresh(signal, 4000, loadProfiles), nothing, body);
}

/**
 * @param {Glance[]} profiles
 * @param {Day | undefined} today
 */
function totalsOf(profiles, today) {
  /** @param {(profile: Glance) => number | boolean} measure */
  const sum = (measure) => profiles.reduce((total, profile) => total + Number(measure(profile)), 0);
  const failing = sum(({ troubles }) => troubles[0]?.tone === "bad");
  const bots = profiles.flatMap(({ status }) => Object.values(status.channels ?? {}));
  return [
    total("Profiles", profiles.length.toLocaleString("en"), bots.length ? `${bots.filter(({ state }) => state === "connected").length} of ${bots.length} bots connected` : "No bots yet"),
    total("In trouble", failing, `${sum(({ troubles }) => troubles[0]?.tone === "warn")} with warnings`, failing > 0),
    total("Running now", sum(({ status }) => status.running), `${sum(({ status }) => status.queued)} waiting`),
    total("Turns today", count(today?.turns ?? 0), `${count(today?.tokens ?? 0)} tokens${today?.cost_usd ? `, ${dollars(today.cost_usd)}` : ""}`),
  ];
}

/**
 * @param {string} name
 * @param {string | number} figure
 * @param {string} detail
 * @param {boolean} [alarming]
 */
function total(name, figure, detail, alarming) {
  return h("div", { class: "card" }, h("dt", {}, name), h("dd", { class: alarming ? "figure bad" : "figure" }, figure), h("dd", { class: "muted small" }, detail));
}
