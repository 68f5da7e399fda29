// The first step: a bot's token, which is tried before it is kept.
import { call, getAll, path, Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form } from "../lib/form.js";
import { words } from "../lib/format.js";
import { button, card } from "../lib/ui.js";
import { platforms } from "./connect_platforms.js";
import { plainInput, problemAt, secretInput, setSecret } from "./setup_steps.js";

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
      field("Bot token", secretInput("token", true), "Once it has passed the test, it is stored encrypted, and never shown again."),
      platform === "slack" && (!bot || Boolean(bot.app_token_secret)) && field("App-level token", secretInput("app_token", true)),
      !managed && h("details", {}, h("summary", {}, "Advanced"), h("div", { class: "stack" },
        field("API address", plainInput(`channels.${platform}.api_url`, address, { type: "url" }), `Leave it empty for ${words(platform)}'s own.`)))));
}

/**
 * A bot keeps its tokens and its address unless the new ones pass. A new bot that fails its test is taken out again, with the secrets that were made for it.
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
  const oldAddress = bot?.api_url?.source === "default" ? "" : bot?.api_url?.value;
  const moves = !managed && (!bot || address !== oldAddress);
  if (moves) {
    await call("PUT", `${route}/bots/${platform}`, { api_url: address, app_token_secret: platform === "slack" && !bot ? "SLACK_APP_TOKEN" : undefined });
  }
  let botName;
  try {
    const settings = await readBot(profile, platform);
    const given = ["token", "app_token"].filter((name) => name in values)
      .map((name) => ({ name, secret: settings?.[`${name}_secret`]?.value, value: values[name]?.trim() ?? "" }));
    for (const { name, secret } of given) {
      if (granted.includes(secret)) {
        throw problemAt(name, `This profile reads ${secret} through \`secret_sources\`. Change it at that source, or remove the grant`);
      }
    }
    const { ok, detail } = await call("POST", `${route}/bots/${platform}/check`, { secrets: Object.fromEntries(given.map(({ secret, value }) => [secret, value])) });
    if (!ok) {
      throw /token|auth/i.test(detail) ? tokenProblem(detail, settings) : address ? problemAt(addressField, detail) : new Problem(502, { detail });
    }
    botName = detail;
    for (const { name, secret, value } of given) {
      await setSecret(profile, secret, value, name);
      made.push(secret);
    }
  } catch (error) {
    if (!bot) {
      await call("DELETE", `${route}/bots/${platform}`);
      await Promise.all(made.filter((name) => !before.includes(name)).map((name) => call("DELETE", route + path`/secrets/${name}`)));
    } else if (moves) {
      await call("PUT", `${route}/bots/${platform}`, { api_url: oldAddress });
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
