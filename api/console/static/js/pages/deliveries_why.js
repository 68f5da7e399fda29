import { get, path } from "../lib/api.js";
import { dialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { field, form } from "../lib/form.js";
import { sentence, when, words } from "../lib/format.js";
import { facts, notice } from "../lib/ui.js";

/** @typedef {{state: string, received_at?: string, cause: string, fix?: string}} Fate */
/** @typedef {Fate & {last_taken?: Fate, channel?: {state: string, reason?: string, last_contact?: string}}} Report */

/**
 * Says what became of a chat's last message.
 * @param {string} profile
 * @param {string} chat Empty to ask for one.
 */
export function askWhy(profile, chat) {
  const answer = h("div", { class: "stack", "aria-live": "polite" });
  const question = form({
    submit: "Find out",
    blame: { invalid_chat: "chat" },
    async action(values) {
      fill(answer);
      /** @type {Report} */
      const report = await get(path`/profiles/${profile}/why`, { query: { chat: values.chat?.trim() } });
      const bot = report.channel;
      fill(answer, fate("The last message", report), report.last_taken && fate("The last one that got a turn", report.last_taken),
        bot && facts([["Bot", [words(bot.state), bot.reason && `: ${bot.reason}`]], ["Last contact", when(bot.last_contact)]]));
    },
  }, field("Chat", h("input", { name: "chat", value: chat, placeholder: "telegram:1001", required: true, autocomplete: "off", autocapitalize: "off" }),
    "PLATFORM:CHAT. A direct chat on Telegram has the person's id."));
  dialog({ title: "Why no reply?" }, question, answer);
  if (chat) {
    question.requestSubmit();
  }
}

/**
 * @param {string} title
 * @param {Fate} fate
 */
function fate(title, { state, received_at: received, cause, fix }) {
  return h("div", { class: "stack tight" },
    h("h3", {}, title, received && h("span", { class: "muted" }, ", ", when(received))),
    notice(state === "delivered" ? "good" : ["running", "waiting", "routed"].includes(state) ? "info" : "warn",
      h("strong", {}, words(state)), cause && h("p", {}, sentence(cause)), fix && h("p", {}, sentence(fix))));
}
