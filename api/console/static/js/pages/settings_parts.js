// What the pages for secrets, tokens, people, deliveries and the audit log share.
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * A cell's main text with a quieter line below.
 * @param {Child} main
 * @param {Child} detail
 */
export function twoLines(main, detail) {
  return h("div", { class: "two-lines" }, h("div", {}, main), detail && h("div", { class: "muted small" }, detail));
}

/**
 * Turns telegram:1001 into Telegram 1001.
 * @param {string} id
 */
export function personName(id) {
  return id === "token:built-in" ? "Admin token" : id.replace(/^(telegram|discord|slack):/, (_, platform) => `${words(platform)} `);
}
