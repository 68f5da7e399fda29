// How one profile is doing, and what to do about it.
import { call, get, path } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { sentence, when, words } from "../lib/format.js";
import { badge, button, card, facts, linkButton, notice, pageHeader } from "../lib/ui.js";
import { every, inProfile } from "../lib/view.js";
import { openTo, profilePages } from "../routes.js";
import { activityCharts, keepFresh, refill, spendMeter, stateBadge, toneOf, troublesOf } from "./health_status.js";
import { topUps } from "./health_top_up.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Part, Status } from "./health_status.js" */
/** @import { Allowance } from "./health_top_up.js" */
/** @typedef {{part: string, ok: boolean, detail: string}} Finding */
/** @typedef {(label: string, ...segments: string[]) => HTMLElement | false} Link A link to a page of the profile, if the role reaches it. */

/** @param {import("../lib/view.js").View} view */
export async function show({ root, profile, signal, server }) {
  const { role } = server.token;
  const route = path`/profiles/${profile}`;
  /** @type {Link} */
  const link = (label, ...segments) => openTo(profilePages, role).some(({ name }) => name === segments[0]) && h("a", { class: "fix", href: inProfile(profile, ...segments) }, label);
  const notices = h("div", { class: "stack tight" });
  const details = h("div", { class: "grid" });
  const charts = h("div", { class: "grid" });
  const results = h("div", { hidden: true, "aria-live": "polite" });
  let paused = false;
  /** @type {Allowance[]} */
  let runningLow = [];
  const adding = topUps(route, role, () => loadAllowances().then(loadStatus));
  const pause = button("Pause", async () => render((await call("POST", `${route}/${paused ? "resume" : "pause"}`, undefined, { signal })).status));
  const test = button("Test now", testNow, { kind: "primary", icon: "pulse" });

  /** @param {Status} status */
  function render(status) {
    const runs = status.state !== "template" && status.state !== "broken";
    paused = status.state === "paused";
    refill(pause, paused ? "Resume" : "Pause");
    pause.hidden = !runs || role !== "admin";
    test.hidden = !runs || role === "viewer";
    refill(notices, noticesOf(status, link));
    notices.hidden = !notices.hasChildNodes();
    refill(details, summary(status), runs && [bots(status, link, role === "admin" && inProfile(profile, "connect")), budget(status, link, runningLow, adding), ...tools(status)]);
  }
  async function testNow() {
    results.hidden = false;
    fill(results, notice("info", "Trying each part with a real call…"));
    try {
      fill(results, findings((await call("POST", `${route}/check`, undefined, { signal })).items));
    } catch (error) {
      results.hidden = true;
      throw error;
    }
    await loadStatus();
  }
  const loadStatus = async () => render(await get(`${route}/status`, { signal }));
  async function loadAllowances() {
    runningLow = (await get(`${route}/allowances`, { signal })).items;
  }
  const loadDays = async () => refill(charts, activityCharts((await get(`${route}/activity`, { signal })).items));

  // The charts need the node that holds the profile, and the status must show most of all when that is gone.
  void loadDays().catch(() => fill(charts, notice("warn", "The charts cannot be loaded now.")));
  void loadAllowances().then(() => (runningLow.length > 0 ? loadStatus() : undefined)).catch(() => undefined); // likewise, and it is tried again below
  await Promise.all([loadStatus(), useStyles("health"), useStyles("chart")]);
  every(signal, 30_000, loadDays);
  every(signal, 10_000, loadAllowances);
  fill(root, pageHeader("Health", ["How ", h("b", {}, profile), " is doing."], pause, test), keepFresh(signal, 3000, loadStatus), notices, results, details, charts);
}

/**
 * @param {Status} status
 * @param {Link} link
 */
function noticesOf(status, link) {
  return [
    ...(status.state === "paused" ? [notice("info", "It is paused, and takes no messages until an admin resumes it. Nothing that is stored is lost.")] : []),
    ...(status.state === "template" ? [notice("info", "This is a template. It does not run; other profiles take their settings from it.")] : []),
    ...troublesOf(status).map(({ tone, text, fix }) => notice(tone, sentence(text), " ", fix && link(...fix))),
    ...(status.inactive ?? []).map((setting) => notice("info", h("code", {}, setting), " is set, but has no effect.")),
  ];
}

/** @param {Status} status */
function summary(status) {
  const { sandbox } = status;
  return card({ title: "State", actions: stateBadge(status, troublesOf(status)) }, facts([
    ["Node", status.node ?? "None"],
    ["Queue", `${status.running} running, ${status.queued} waiting`],
    ["Sandbox", sandbox && [words(sandbox.kind), sandbox.reason && h("p", { class: "muted small" }, sentence(sandbox.reason))]],
    ["Settings", status.managed && ["From the ", h("code", {}, "--config"), " file"]],
  ]));
}

/**
 * @param {string} name
 * @param {Part} state
 * @param {...Child} details
 */
function part(name, state, ...details) {
  return h("li", {}, h("div", { class: "row apart" }, h("h3", {}, name), badge(words(state.state), toneOf(state))),
    details.filter(Boolean).map((detail) => h("p", { class: "muted small" }, detail)));
}

/**
 * @param {Status} status
 * @param {Link} link
 * @param {string | false} connect The address of the page for that.
 */
function bots({ channels }, link, connect) {
  if (!channels) {
    return card({ title: "Bots" }, h("p", { class: "muted" }, "It has no bot on Telegram, Discord or Slack yet."), connect && h("div", {}, linkButton("Connect a bot", connect)));
  }
  return card({ title: "Bots", actions: link("Manage", "connect") }, h("ul", { class: "parts" }, Object.entries(channels).map(([platform, bot]) =>
    part(words(platform), bot, ["Last contact: ", when(bot.last_contact)], bot.undelivered > 0 && [`Replies waiting: ${bot.undelivered}. `, link("See the deliveries", "deliveries")]))));
}

/**
 * @param {Status} status
 * @param {Link} link
 * @param {Allowance[]} runningLow
 * @param {ReturnType<typeof topUps>} adding
 */
function budget({ budget: caps }, link, runningLow, adding) {
  return card({ title: "Budget", actions: link("Settings", "settings") }, caps
    ? h("ul", { class: "parts" }, caps.map((cap) => h("li", {}, spendMeter(cap), h("p", { class: "muted small" }, "Resets ", when(cap.resets_at)), adding.forCap(cap))))
    : h("p", { class: "muted" }, "Nothing caps what it spends on its model."),
  runningLow.length > 0 && h("ul", { class: "parts" }, runningLow.map(adding.forPerson)));
}

/** @param {Status} status */
function tools({ mcp_servers: servers, installs }) {
  return [
    servers && card({ title: "MCP servers" }, h("ul", { class: "parts" }, Object.entries(servers).map(([name, server]) =>
      part(name, server, server.state === "idle" && "It starts when it is needed.", server.tools > 0 && `Tools: ${server.tools}`, ...(server.left_out ?? []).map((why) => `Left out: ${why}`))))),
    installs && card({ title: "Programs" }, h("ul", { class: "parts" }, installs.map((program) => part(program.name, program)))),
  ];
}

/** @param {Finding[]} found */
function findings(found) {
  const failed = found.filter(({ ok }) => !ok).length;
  return card({ title: failed ? `The test found trouble in ${failed} of ${found.length} parts` : "The test passed" }, h("ul", { class: "parts" }, found.map(({ part: name, ok, detail }) =>
    h("li", {}, h("div", { class: "row apart" }, h("h3", {}, name.replace(/^mcp_servers\./, "MCP server ").replace(/^[a-z]/, (first) => first.toUpperCase())),
      !ok ? badge("Failed", "bad") : detail.includes("(warning: ") ? badge("Warning", "warn") : badge("Works", "good")),
    h("p", { class: "muted" }, ok ? detail : sentence(detail))))));
}
