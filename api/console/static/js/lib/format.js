import { h } from "./dom.js";

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["year", 31_536_000], ["month", 2_592_000], ["day", 86_400], ["hour", 3600], ["minute", 60]];

/**
 * Shows a time as "5 minutes ago", with the full one on hover.
 * @param {string | undefined} time
 */
export function when(time) {
  if (!time) {
    return h("span", { class: "muted" }, "never");
  }
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  const text = unit && size ? relative.format(Math.round(seconds / size), unit) : seconds > 1 ? "in under a minute" : "just now";
  return h("time", { datetime: time, title: fullTime(time) }, text);
}

/**
 * @param {string} time
 * @param {string} [timeZone] The browser's if left out.
 */
export function fullTime(time, timeZone) {
  return new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone });
}

/** @param {number} value */
export function count(value) {
  return compact.format(value);
}

/** @param {number} value */
export function dollars(value) {
  return value > 0 && value < 0.01 ? "< $0.01" : value.toLocaleString("en", { style: "currency", currency: "USD" });
}

/**
 * Turns a state or code such as not_ready into words.
 * @param {string} name
 */
export function words(name) {
  const text = name.replaceAll("_", " ");
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Shows one of the server's messages as a sentence, with what it has between backticks as code, and "until" in local time.
 * @param {string} message
 */
export function sentence(message) {
  const text = message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())
    .replace(/\buntil (\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))/g, (all, time) => (Date.parse(time) ? `until ${fullTime(time)}` : all));
  return (/[.?!]$/.test(text) ? text : `${text}.`).split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));
}
