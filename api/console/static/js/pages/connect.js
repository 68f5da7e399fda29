// Connects a bot: its token, and then its first owner.
import { call, get, path } from "../lib/api.js";
import { confirmFirst } from "../lib/dialog.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { button, card, empty, notice, pageHeader, tabs } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { ownerStep } from "./connect_owner.js";
import { platforms } from "./connect_platforms.js";
import { readBot, tokenStep } from "./connect_token.js";
import { tryPart } from "./setup_steps.js";

/** @import { Status } from "./health_status.js" */

/** @param {import("../lib/view.js").View} view */
export async function show({ root, profile, rest, signal }) {
  /** @type {[{status: Status, secret_sources?: Record<string, unknown>}, unknown]} */
  const [{ status, secret_sources: grants = {} }] = await Promise.all([get(path`/profiles/${profile}`, { signal }), useStyles("setup")]);
  const names = Object.keys(platforms);
  const platform = names.find((name) => name === rest[0]) ?? names.find((name) => status.channels?.[name]) ?? "telegram";
  const header = pageHeader("Connect a bot", ["Talk to ", h("b", {}, profile), " from your chat app."]);
  root.classList.add("guided");
  if (status.state === "template" || status.state === "broken") {
    fill(root, header, card({}, empty("info", "This profile cannot have a bot", status.state === "template" ? "A template does not run. Make a profile from it, and connect that." : "Its settings must be fixed first.")));
    return;
  }
  const body = h("div", { class: "stack" });
  let step = new AbortController();

  /** @param {boolean} moveFocus */
  async function askForToken(moveFocus) {
    const bot = await readBot(profile, platform);
    step.abort();
    fill(body, status.managed && !bot ? managedAdvice(platform) : tokenStep({
      profile, platform, bot, managed: status.managed, granted: Object.keys(grants),
      done: (name, token) => awaitOwner(name, token, true), back: () => awaitOwner("", "", true),
    }));
    if (moveFocus) {
      body.querySelector("input")?.focus();
    }
  }

  /**
   * @param {string} knownName
   * @param {string} token
   * @param {boolean} moveFocus
   */
  async function awaitOwner(knownName, token, moveFocus) {
    step.abort();
    step = new AbortController();
    const greeting = h("p", {}, platforms[platform]?.greet(knownName, token));
    if (!knownName) {
      tryPart(profile, platform).then(({ ok, detail }) => ok && fill(greeting, platforms[platform]?.greet(detail, "")), () => {});
    }
    fill(body, await ownerStep(profile, platform, greeting, AbortSignal.any([signal, step.signal])),
      h("div", { class: "row" }, button("Change the token", () => askForToken(true)), !status.managed && button("Disconnect", disconnect, { kind: "danger" })));
    if (moveFocus) {
      body.querySelector("h2")?.focus();
    }
  }

  function disconnect() {
    confirmFirst(`Disconnect ${words(platform)}?`, "The bot stops, and its lists of people and routes leave the settings. Its token, pairings and conversations are kept.", "Disconnect", async () => {
      await call("DELETE", path`/profiles/${profile}/bots/${platform}`);
      await askForToken(false);
    });
  }

  const state = status.channels?.[platform]?.state;
  await (state && state !== "waiting" ? awaitOwner("", "", false) : askForToken(false));
  fill(root, header, tabs(names.map((name) => ({ label: words(name), href: inProfile(profile, "connect", name), current: name === platform }))), body);
}

/** @param {string} platform */
function managedAdvice(platform) {
  return card({ title: "Add the bot in the server's file" },
    notice("info", "The server's ", h("code", {}, "--config"), " file manages this profile, so its settings cannot be changed here."),
    h("p", {}, "Add this to the profile in that file, and send the server SIGHUP. Then come back here to paste the token."),
    h("pre", {}, `channels:\n  ${platform}: ${platform === "slack" ? "{app_token_secret: SLACK_APP_TOKEN}" : "{}"}`));
}
