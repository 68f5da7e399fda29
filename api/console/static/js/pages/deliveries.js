import { call, getFirst, path, Problem } from "../lib/api.js";
import { confirmFirst } from "../lib/dialog.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { when, words } from "../lib/format.js";
import { keepLive } from "../lib/live.js";
import { badge, button, card, empty, notice, pageHeader, table, toast } from "../lib/ui.js";
import { askWhy } from "./deliveries_why.js";
import { twoLines } from "./settings_parts.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "../lib/ui.js" */
/** @typedef {{seq: number, platform: string, chat: string, thread?: string, state: string, may_duplicate: boolean, not_before?: string, error?: string, created_at: string}} Delivery */

/** @type {Record<string, [string, Tone]>} */
const states = { failed: ["Failed", "bad"], unknown: ["May not have arrived", "warn"], pending: ["Waiting", "info"], streaming: ["Being written", "info"], sent: ["Sent", "good"] };

/** @param {Delivery} delivery */
const chatOf = ({ platform, chat, thread }) => [platform, chat, thread].filter(Boolean).join(":");

/** @param {import("../lib/view.js").View} view */
export async function show({ root, profile, signal, server }) {
  const route = path`/profiles/${profile}/deliveries`;
  const mayRetry = server.token.role !== "viewer";
  const element = h("div", { class: "stack" });
  await useStyles("settings");
  const { refresh: reload } = await keepLive(element, signal, { seconds: 2, load: async (limit) => {
    const [failed, unknown, recent] = await Promise.all([
      getFirst(route, limit, { signal, query: { state: "failed" } }), getFirst(route, limit, { signal, query: { state: "unknown" } }), getFirst(route, limit, { signal }),
    ]);
    return { troubled: [...failed.items, ...unknown.items].sort((a, b) => b.seq - a.seq), moreTroubled: failed.more || unknown.more, recent };
  }, draw: /** @returns {Child} */ ({ troubled, moreTroubled, recent }, live) => {
    if (recent.items.length === 0) {
      return card({}, empty("send", "Nothing has been sent yet", "What this profile's bots send to Telegram, Discord and Slack is listed here."));
    }
    const others = recent.items.filter((delivery) => !isTroubled(delivery));
    return [
      troubled.length === 0 ? notice("good", "No delivery has failed.")
        : card({ title: "Not delivered", actions: mayRetry && button("Retry all", () => retryAll(troubled), { kind: "primary" }) },
          deliveryTable(troubled), live.more(moreTroubled)),
      (others.length > 0 || recent.more) && card({ title: "Recent" }, deliveryTable(others), live.more(recent.more)),
    ];
  } });

  /** @param {Delivery[]} deliveries */
  function deliveryTable(deliveries) {
    return table([
      { title: "Chat", cell: ({ seq, platform, chat, thread }) => twoLines(`${words(platform)} ${chat}`, `No. ${seq}${thread ? `, in thread ${thread}` : ""}`) },
      { title: "State", cell: (delivery) => twoLines(stateBadge(delivery), detailOf(delivery)) },
      { title: "When", cell: (delivery) => when(delivery.created_at) },
      { title: "", cell: (delivery) => [
        button("Why?", () => askWhy(profile, chatOf(delivery)), { kind: "quiet" }),
        mayRetry && isTroubled(delivery) && button("Retry", () => retry(`${route}/${delivery.seq}/retry`)),
      ] },
    ], deliveries);
  }

  /** @param {Delivery[]} troubled */
  async function retryAll(troubled) {
    if (troubled.some(({ state }) => state === "unknown")) {
      confirmFirst("Retry all?", "Some of these may have arrived already, and would then arrive twice.", "Retry all", () => retry(`${route}/retry`));
    } else {
      await retry(`${route}/retry`);
    }
  }

  /**
   * @param {string} target
   * @param {boolean} [newBot]
   */
  async function retry(target, newBot) {
    /** @type {{queued: number, other_bot: number, more?: boolean}} */
    const { queued, other_bot: left, more } = await call("POST", target, undefined, { query: { new_bot: newBot } }).catch((error) => {
      if (error instanceof Problem && error.code === "other_bot") {
        return { queued: 0, other_bot: 1 };
      }
      throw error;
    });
    if (queued > 0) {
      toast(`Trying ${queued} again.${more ? " Retry all once more for the rest." : ""}`);
    }
    await reload();
    if (left > 0) {
      confirmFirst("Send through the new bot?", `${left} of these came to a bot that this profile no longer has. The new one must be able to write to the same chats.`,
        "Send", () => retry(target, true));
    }
  }

  fill(root, pageHeader("Deliveries", "Whether the bots' messages arrived. Their texts are not shown.", button("Why no reply?", () => askWhy(profile, ""), { icon: "search" })), element);
}

/** @param {Delivery} delivery */
function stateBadge({ state }) {
  const [text, tone] = states[state] ?? [state, undefined];
  return badge(text, tone);
}

/** @param {Delivery} delivery */
function isTroubled({ state }) {
  return state === "failed" || state === "unknown";
}

/** @param {Delivery} delivery */
function detailOf({ state, error, not_before: next, may_duplicate: twice }) {
  if (state === "sent") {
    return twice && "It may have arrived twice.";
  }
  return state === "pending" && next && Date.parse(next) > Date.now() ? [error && `${error}; `, "next try ", when(next)] : error;
}
