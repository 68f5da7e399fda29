// The second step: someone writes to the bot, and one click makes them its owner.
import { call, get, getAll, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence, words } from "../lib/format.js";
import { badge, button, notice } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { readBot } from "./connect_token.js";
import { keepFresh, refill, toneOf } from "./health_status.js";

/** @import { Status } from "./health_status.js" */
/** @typedef {{person: string, name: string, code: string, state: string, role?: string}} Pairing */

/**
 * @param {string} profile
 * @param {string} platform
 * @param {HTMLElement} greeting Says how to write to the bot.
 * @param {AbortSignal} signal
 */
export async function ownerStep(profile, platform, greeting, signal) {
  const route = path`/profiles/${profile}`;
  const settings = await readBot(profile, platform);
  const title = h("h2", { tabindex: -1 });
  const state = h("div");
  const news = h("div", { class: "stack tight", "aria-live": "polite" });
  /** @param {string} label @param {string} page */
  const link = (label, page) => h("a", { href: inProfile(profile, page) }, label);

  async function refresh() {
    /** @type {[Status, Pairing[]]} */
    const [status, all] = await Promise.all([get(`${route}/status`, { signal }), getAll(`${route}/pairings`, { signal })]);
    const bot = status.channels?.[platform] ?? { state: "stopped", reason: undefined };
    const pairings = all.filter(({ person }) => person.startsWith(`${platform}:`));
    const requests = pairings.filter(({ state }) => state === "pending");
    const owner = pairings.find(({ state, role }) => state === "approved" && role === "owner");
    const owned = Boolean(owner ?? settings?.owners?.value?.length);
    const listens = bot.state !== "failed" && bot.state !== "stopped";
    refill(title, !listens ? "The bot is not running" : owned ? "Your bot is ready" : "Write to the bot now");
    refill(state, badge(words(bot.state), toneOf(bot)));
    refill(news,
      bot.reason && bot.state !== "stopped" && notice(bot.state === "failed" ? "bad" : "warn", sentence(bot.reason)),
      status.state === "paused" && notice("warn", h("p", {}, "The profile is paused. ", link("Resume it", "health"), " to start the bot.")),
      status.state === "not_ready" && notice("warn", h("p", {}, "The profile cannot answer until its model has a key. ", link("Set it", "secrets"), ".")),
      owner && notice("good", h("p", {}, h("b", {}, owner.name || owner.person), " is an owner. The bot answers their next message.")),
      owned && h("p", { class: "muted" }, "Let others in under ", link("People", "people"), "."),
      requests.map(request),
      !owned && listens && requests.length === 0 && (settings?.strangers?.value === "ignore"
        ? notice("warn", h("p", {}, "This bot ignores strangers. List your user id under its owners in the ", link("settings", "settings"), "."))
        : h("div", { class: "awaiting" }, h("div", { class: "loading" }), "Waiting for your message…")));
  }

  /** @param {Pairing} pairing */
  function request({ person, name, code }) {
    /** @param {string} verb @param {string} [role] */
    const decide = (verb, role) => async () => {
      await call("POST", `${route}/pairings/${verb}`, { code, role });
      await refresh();
      title.focus();
    };
    return h("div", { class: "request stack tight" },
      h("p", {}, h("b", {}, name || "Someone"), " ", h("span", { class: "muted" }, `(${person})`), " wrote, and was given the code ", h("code", {}, code), "."),
      h("p", { class: "muted small" }, "Check that the bot sent you this code. An owner can use all of the profile's tools."),
      h("div", { class: "row" }, button("That's me: make owner", decide("approve", "owner"), { kind: "primary" }), button("Turn away", decide("deny"))));
  }

  await refresh();
  return h("section", { class: "card" }, h("header", {}, title, state), greeting, keepFresh(signal, 1000, refresh), news);
}
