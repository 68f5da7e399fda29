// What has to be done on each platform's side.
import { h } from "../lib/dom.js";
import { slackManifest } from "./connect_slack.js";

/** @import { Child } from "../lib/dom.js" */
/**
 * @typedef {object} Platform
 * @property {() => Child[]} steps
 * @property {(botName: string, token: string) => Child} greet How to write to the bot. The token is known only right after it was pasted.
 */

const discordPermissions = "274878024704"; // see, read and send, with links and files

/**
 * @param {string} label
 * @param {string} href
 */
function outside(label, href) {
  return h("a", { href, target: "_blank", rel: "noreferrer" }, label);
}

/** @param {string} text */
function named(text) {
  return h("b", {}, text);
}

/** @type {Record<string, Platform>} */
export const platforms = {
  telegram: {
    steps: () => [
      ["Open ", outside("@BotFather", "https://t.me/BotFather"), " in Telegram, and send it ", h("code", {}, "/newbot"), "."],
      "Choose a name and a username for the bot.",
      ["Copy the token that it gives you. It looks like ", h("code", {}, "123456:ABC-def"), "."],
    ],
    greet: (name) => ["Open ", name ? outside(`@${name}`, `https://t.me/${encodeURIComponent(name)}`) : "the bot", " in Telegram, and send it any message."],
  },
  discord: {
    steps: () => [
      ["Make an application in the ", outside("Developer Portal", "https://discord.com/developers/applications"), "."],
      ["On its ", named("Bot"), " page, turn on ", named("Message Content Intent"), "."],
      ["Press ", named("Reset Token"), ", and copy the token."],
    ],
    greet(name, token) {
      const id = discordID(token);
      const invitation = `https://discord.com/oauth2/authorize?client_id=${id}&scope=bot+applications.commands&permissions=${discordPermissions}`;
      return [id ? outside("Add the bot to a server of yours", invitation) : "Add the bot to a server of yours, from OAuth2 in the Developer Portal",
        ". Then send ", name ? named(name) : "it", " a direct message."];
    },
  },
  slack: {
    steps: () => [
      [outside("Create the app in Slack", `https://api.slack.com/apps?new_app=1&manifest_yaml=${encodeURIComponent(slackManifest)}`), ". The link fills in its settings."],
      ["Under ", named("Install App"), ", install it, and copy the bot token. It begins with ", h("code", {}, "xoxb-"), "."],
      ["Under ", named("Basic Information"), ", make an app-level token with the scope ", h("code", {}, "connections:write"), ". It begins with ", h("code", {}, "xapp-"), "."],
    ],
    greet: (name) => ["In Slack, open ", name ? named(name) : "the bot", " under Apps, and write to it in its Messages tab."],
  },
};

/**
 * A token begins with its bot's id, which is no secret.
 * @param {string} token
 */
function discordID(token) {
  try {
    return /^\d+$/.exec(atob(token.replace(/^Bot /, "").split(".")[0] ?? ""))?.[0];
  } catch {
    return undefined;
  }
}
