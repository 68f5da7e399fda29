// The first step: a bot's token, which is tried before it is kept.
import { call, get, getAll, path, Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form } from "../lib/form.js";
import { words } from "../lib/format.js";
import { button, card } from "../lib/ui.js";
import { platforms } from "./connect_platforms.js";
import { plainInput, problemAt, secretInput, setSecret, tryPart } from "./setup_steps.js";

/** @typedef {Record<string, {value: any, source: string}>} BotSettings The effective keys of channels.PLATFORM. */
/**
 * @typedef {object} TokenStep
 * @property {string} profile
 * @property {string} platform
 * @property {BotSettings | null} bot
 * @property {boolean} managed
 * @property {string[]} granted Secrets that come from elsewhere.
 * @property {(botName: string, token: string) => unknown} done
 * @property {() => unknown} back
 */

/**
 * @param {string} profile
 * @param {string} platform
 * @returns {Promise<BotSettings | null>}
 */
export async function readBot(profile, platform) {
  const prefix = `channels.${platform}.`;
  const own = (await getAll(path`/profiles/${profile}/effective`)).filter((setting) => setting.path.startsWith(prefix));
  return own.length ? Object.fromEntries(own.map((setting) => [setting.path.slice(prefix.length), setting])) : null;
}

/** @param {TokenStep} step */
export function tokenStep(step) {
  const { platform, bot, managed } = step;
  const address = bot?.api_url?.source === "default" ? "" : bot?.api_url?.value;
  return card({ title: `Make a bot on ${words(platform)}` },
    h("ol", { class: "steps" }, platforms[platform]?.steps().map((text) => h("li", {}, text))),
    form({ submit: "Test and connect", action: (values) => connect(step, values), besides: bot && button("Cancel", step.back) },
      field("Bot token", secretInput("token", true), `It is stored encrypted, and never shown again.${bot ? " It replaces any earlier token, even if the test fails." : ""}`),
      platform === "slack" && (!bot || Boolean(bot.app_token_secret)) && field("App-level token", secretInput("app_token", true)),
      !managed && h("details", {}, h("summary", {}, "Advanced"), h("div", { class: "stack" },
        field("API address", plainInput(`channels.${platform}.api_url`, address, { type: "url" }), `Leave it empty for ${words(platform)}'s own.`)))));
}

/**
 * A new bot that fails its test is taken out again, with the secrets that were made for it.
 * @param {TokenStep} step
 * @param {Record<string, string>} values
 */
async function connect({ profile, platform, bot, managed, granted, done }, values) {
  const route = path`/profiles/${profile}`;
  const addressField = `channels.${platform}.api_url`;
  const address = values[addressField]?.trim();
  const before = (await getAll(`${route}/secrets`)).map(({ name }) => name);
  /** @type {string[]} */
  const made = [];
  if (!managed) {
    await call("PUT", `${route}/bots/${platform}`, { api_url: address, app_token_secret: platform === "slack" && !bot ? "SLACK_APP_TOKEN" : undefined });
  }
  let botName;
  try {
    const settings = await readBot(profile, platform);
    for (const name of ["token", "app_token"].filter((name) => name in values)) {
      const secret = settings?.[`${name}_secret`]?.value;
      if (granted.includes(secret)) {
        throw problemAt(name, `This profile reads ${secret} through \`secret_sources\`. Change it at that source, or remove the grant`);
      }
      await setSecret(profile, secret, values[name]?.trim() ?? "", name);
      made.push(secret);
    }
    const { ok, detail } = await tryPart(profile, platform);
    if (!ok) {
      throw /token|auth/i.test(detail) ? tokenProblem(detail, settings) : address ? problemAt(addressField, detail) : new Problem(502, { detail });
    }
    botName = detail;
    if (settings?.app_token_secret) {
      await proveAppToken(route, settings);
    }
  } catch (error) {
    if (!bot) {
      await call("DELETE", `${route}/bots/${platform}`);
      await Promise.all(made.filter((name) => !before.includes(name)).map((name) => call("DELETE", route + path`/secrets/${name}`)));
    }
    throw error;
  }
  await done(botName, values.token?.trim() ?? "");
}

/**
 * The server's advice names a secret, where this page has a field.
 * @param {string} reason
 * @param {BotSettings | null} settings
 */
function tokenProblem(reason, settings) {
  const second = settings?.app_token_secret?.value;
  return problemAt(second && reason.includes(second) ? "app_token" : "token",
    reason.replace(/^(.*); set the secret \w+ to /, "This token does not work ($1). Paste "));
}

/**
 * Only opening the socket tries Slack's second token. If that is slow, the next step shows how it ends.
 * @param {string} route
 * @param {BotSettings} settings
 */
async function proveAppToken(route, settings) {
  for (let round = 0; round < 40; round++) {
    const { state, reason = "" } = (await get(`${route}/status`)).channels?.slack ?? {};
    if (state === "failed") {
      throw tokenProblem(reason, settings);
    }
    if (state !== "connecting" && state !== "waiting") {
      return;
    }
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
}
