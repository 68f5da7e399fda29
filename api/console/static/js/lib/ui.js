// The parts that pages are made of.
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {"plain" | "info" | "good" | "warn" | "bad"} Tone */
/** @typedef {{kind?: "primary" | "danger" | "quiet", icon?: IconName, iconOnly?: boolean}} ButtonLook */

/**
 * @param {string} title
 * @param {Child} [about]
 * @param {...Child} actions
 */
export function pageHeader(title, about, ...actions) {
  return h("header", { class: "page-header" },
    h("div", {}, h("h1", { tabindex: -1 }, title), about && h("p", {}, about)),
    h("div", { class: "row" }, ...actions));
}

/**
 * @param {{title?: string, actions?: Child}} header
 * @param {...Child} content
 */
export function card({ title, actions }, ...content) {
  return h("section", { class: "card" },
    title && h("header", {}, h("h2", {}, title), h("div", { class: "row" }, actions)), ...content);
}

/**
 * A button that is busy while its action runs, and shows the action's failure as a toast.
 * @param {string} label
 * @param {() => unknown} action
 * @param {ButtonLook} [look]
 */
export function button(label, action, { kind, icon: name, iconOnly } = {}) {
  /** @type {HTMLButtonElement} */
  const element = h("button", {
    type: "button", class: `button ${kind ?? ""}`, "aria-label": iconOnly && label, title: iconOnly && label,
    onclick: () => whileBusy(element, action).catch(toastError),
  }, name && icon(name), !iconOnly && label);
  return element;
}

/**
 * Runs an action unless the element is busy with one. Unlike a disabled element, a busy one keeps the focus.
 * @param {Element} element
 * @param {() => unknown} action
 */
export async function whileBusy(element, action) {
  if (element.ariaBusy !== "true") {
    element.ariaBusy = "true";
    try {
      await action();
    } finally {
      element.ariaBusy = null;
    }
  }
}

/**
 * @param {string} label
 * @param {string} href
 * @param {ButtonLook} [look]
 */
export function linkButton(label, href, { kind, icon: name } = {}) {
  return h("a", { class: `button ${kind ?? ""}`, href }, name && icon(name), label);
}

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export function badge(text, tone = "plain") {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Tone} tone
 * @param {...Child} content
 */
export function notice(tone, ...content) {
  const sign = tone === "good" ? "check" : tone === "warn" || tone === "bad" ? "alert" : "info";
  return h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, icon(sign), h("div", {}, ...content));
}

/** @param {unknown} error */
export function errorNotice(error) {
  return notice("bad", sentence(error instanceof Error ? error.message : String(error)));
}

/**
 * Says why there is nothing to show, and what to do next.
 * @param {IconName} name
 * @param {string} title
 * @param {Child} advice
 * @param {Child} [action]
 */
export function empty(name, title, advice, action) {
  return h("div", { class: "empty" }, icon(name), h("h2", {}, title), h("p", {}, advice), action);
}

export function loading() {
  return h("div", { class: "loading", role: "status", "aria-label": "Loading" });
}

/**
 * @template T
 * @param {{title: string, cell: (row: T) => Child, number?: boolean}[]} columns One without a title holds buttons.
 * @param {T[]} rows
 */
export function table(columns, rows) {
  return h("table", { class: "table" },
    h("thead", {}, h("tr", {}, columns.map(({ title, number }) =>
      h("th", { scope: "col", class: number && "number" }, title || h("span", { class: "unseen" }, "Actions"))))),
    h("tbody", {}, rows.map((row) => h("tr", {}, columns.map(({ title, cell, number }) =>
      h("td", { class: number && "number", "data-label": title || null }, title ? cell(row) : h("div", { class: "row end" }, cell(row))))))));
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  return h("dl", { class: "facts" }, pairs.filter(([, value]) => value || value === 0).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {{label: string, href: string, current: boolean}[]} links */
export function tabs(links) {
  return h("nav", { class: "tabs" }, links.map(({ label, href, current }) => h("a", { href, "aria-current": current && "page" }, label)));
}

/**
 * A part of a page that loads its own content. What it has stays in place while it reloads.
 * @param {() => Promise<Child>} load
 */
export function region(load) {
  const element = h("div", { class: "stack" }, loading());
  let latest = 0;
  async function reload() {
    const attempt = ++latest;
    const content = await load().catch((error) => [errorNotice(error), h("div", {}, button("Try again", reload))]);
    if (attempt === latest) {
      fill(element, content);
    }
  }
  void reload();
  return { element, reload };
}

/** @param {string} text */
export function toast(text) {
  showToast(notice("good", text), 3000);
}

/** @param {unknown} error */
export function toastError(error) {
  if (!(error instanceof DOMException && error.name === "AbortError")) { // its page has been left
    showToast(errorNotice(error), 9000);
  }
}

/**
 * @param {HTMLElement} content
 * @param {number} milliseconds
 */
function showToast(content, milliseconds) {
  document.querySelector(".toast")?.remove();
  const element = h("div", { class: "toast", popover: "manual" }, content); // a popover shows above an open dialog
  document.body.append(element);
  element.showPopover();
  setTimeout(() => element.remove(), milliseconds);
}
