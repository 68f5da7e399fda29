// What a profile's status means, for the pages that show it.
import { barChart, meter } from "../lib/chart.js";
import { fill, h } from "../lib/dom.js";
import { count, dollars, words } from "../lib/format.js";
import { badge, notice } from "../lib/ui.js";
import { every } from "../lib/view.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "../lib/ui.js" */
/** @typedef {{state: string, reason?: string, missing?: string[]}} Part */
/** @typedef {Part & {undelivered: number, last_contact?: string}} Bot */
/** @typedef {{cap: string, unit: string, used: number, limit: number, resets_at: string, added?: number, owners_may_add?: number}} Spend */
/** @typedef {{day: string, turns: number, tokens: number, cost_usd: number}} Day */
/** @typedef {{tone: "bad" | "warn", text: string, fix?: [label: string, ...segments: string[]]}} Trouble */
/**
 * @typedef {object} Status
 * @property {"ready" | "not_ready" | "paused" | "template" | "broken"} state
 * @property {string} [reason]
 * @property {string[]} [missing]
 * @property {string[]} [inactive]
 * @property {string[]} [warnings]
 * @property {boolean} managed
 * @property {string} [config_error]
 * @property {string} [node]
 * @property {number} queued
 * @property {number} running
 * @property {Spend[]} [budget]
 * @property {{kind: string, reason?: string}} [sandbox]
 * @property {Record<string, Part & {tools: number, left_out?: string[]}>} [mcp_servers]
 * @property {(Part & {name: string})[]} [installs]
 * @property {Record<string, Bot>} [channels]
 */

/** @type {Record<string, Tone>} */
const tones = { connected: "good", installed: "good", connecting: "info", starting: "info", installing: "info", waiting: "warn", degraded: "warn", failed: "bad" };

/** @param {Part} part */
export function toneOf({ state }) {
  return tones[state] ?? "plain";
}

/**
 * Lists what is wrong, the worst first.
 * @param {Status} status
 */
export function troublesOf(status) {
  /** @type {Trouble[]} */
  const found = [];
  if (status.state === "broken") {
    found.push({ tone: "bad", text: status.reason ?? "", fix: ["Open the settings", "settings"] });
  } else if (status.config_error) {
    found.push({ tone: "bad", text: `The latest version in the \`--config\` file was refused: ${status.config_error}` });
  }
  if (status.missing?.length) {
    const names = [...new Set(status.missing)];
    const text = `${status.state === "not_ready" ? "It cannot answer" : "A part of it waits"} until ${names.map((name) => `\`${name}\``).join(" and ")} ${names.length > 1 ? "are" : "is"} set`;
    found.push({ tone: status.state === "not_ready" ? "bad" : "warn", text, fix: ["Open the secrets", "secrets"] });
  }
  for (const [platform, { state, reason }] of Object.entries(status.channels ?? {})) {
    if (state === "failed" || state === "degraded") {
      found.push({ tone: state === "failed" ? "bad" : "warn", text: `${words(platform)}: ${reason ?? state}`, fix: ["Check the bot", "connect", platform] });
    }
  }
  for (const [name, { state, reason }] of Object.entries(status.mcp_servers ?? {})) {
    if (state === "failed") {
      found.push({ tone: "warn", text: `The MCP server ${name}: ${reason ?? state}`, fix: ["Open the settings", "settings"] });
    }
  }
  for (const { name, state, reason } of status.installs ?? []) {
    if (state === "failed") {
      found.push({ tone: "warn", text: `The program ${name}: ${reason ?? state}`, fix: ["Open the settings", "settings"] });
    }
  }
  found.push(...(status.warnings ?? []).map(explainWarning));
  return found.sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
}

/**
 * @param {string} text
 * @returns {Trouble}
 */
function explainWarning(text) {
  const [, platform] = /^channels\.(\w+) lists nobody/.exec(text) ?? [];
  if (platform) {
    return { tone: "warn", text: `The ${words(platform)} bot lets nobody in yet`, fix: ["Become its owner", "connect", platform] };
  }
  const aboutNodes = /^no node answers|database does not answer/.test(text);
  return { tone: /too little for the next model call|too small for one model call/.test(text) ? "bad" : "warn", text, fix: aboutNodes ? undefined : ["Open the settings", "settings"] };
}

/**
 * @param {Status} status
 * @param {Trouble[]} troubles
 */
export function stateBadge({ state }, [worst]) {
  if (state !== "ready") {
    return badge(words(state), state === "paused" || state === "template" ? "plain" : "bad");
  }
  return worst ? badge(worst.tone === "bad" ? "In trouble" : "Warning", worst.tone) : badge("Healthy", "good");
}

/** @param {Spend} spend */
export function spendMeter({ cap, unit, used, limit }) {
  const write = unit === "usd" ? dollars : count;
  const text = `${write(used)} of ${write(limit)}${unit === "usd" ? "" : " tokens"} ${cap.startsWith("daily") ? "today" : "this month"}`;
  return h("div", { class: "spend" }, h("span", { class: "small" }, text), meter(text, used / limit));
}

/** @param {Day[]} days */
export function activityCharts(days) {
  return [
    barChart("Turns", days.map(({ day, turns }) => ({ day, value: turns })), count),
    barChart("Tokens", days.map(({ day, tokens }) => ({ day, value: tokens })), count),
  ];
}

/**
 * Like fill, but leaves alone what has not changed, and keeps the focus on the same link or button.
 * @param {HTMLElement} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  const next = /** @type {HTMLElement} */ (element.cloneNode());
  fill(next, ...children);
  if (!next.isEqualNode(element)) {
    const focused = element.contains(document.activeElement) ? document.activeElement : null;
    element.replaceChildren(...next.childNodes);
    const same = [...element.querySelectorAll("a, button")].find((other) => other.isEqualNode(focused));
    /** @type {HTMLElement | undefined} */ (same)?.focus({ preventScroll: true });
  }
}

/**
 * Repeats a page's refresh, and returns a notice that shows while it fails.
 * @param {AbortSignal} signal
 * @param {number} milliseconds
 * @param {() => Promise<unknown>} refresh
 */
export function keepFresh(signal, milliseconds, refresh) {
  const stale = h("div", { hidden: true });
  every(signal, milliseconds, async () => {
    try {
      await refresh();
      stale.hidden = true;
    } catch (error) {
      refill(stale, notice("warn", `This may be out of date: ${error instanceof Error ? error.message : String(error)}.`));
      stale.hidden = false;
    }
  });
  return stale;
}
