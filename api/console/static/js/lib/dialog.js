import { h, uniqueID } from "./dom.js";
import { form } from "./form.js";
import { button } from "./ui.js";

/** @import { Child } from "./dom.js" */
/** @import { FormOptions } from "./form.js" */

/**
 * Opens a modal dialog, which is removed when it closes or the page changes.
 * @param {{title: string, wide?: boolean}} options
 * @param {...Child} content
 */
export function dialog({ title, wide }, ...content) {
  const id = uniqueID();
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { class: wide && "wide", "aria-labelledby": id, onclose: () => element.remove() });
  const close = button("Close", () => element.close(), { kind: "quiet", icon: "close", iconOnly: true });
  element.append(h("div", { class: "stack" }, h("header", { class: "row apart" }, h("h2", { id }, title), close), ...content));
  document.body.append(element);
  element.showModal();
  /** @type {HTMLElement | null} */ (element.querySelector("input, select, textarea"))?.focus();
  return element;
}

/**
 * A form in a dialog, which closes once the action has succeeded.
 * @param {{title: string, wide?: boolean} & FormOptions} options
 * @param {...Child} content
 */
export function formDialog(options, ...content) {
  const element = dialog(options, form({
    ...options,
    besides: button("Cancel", () => element.close()),
    action: async (values) => {
      await options.action(values);
      element.close();
    },
  }, ...content));
  return element;
}

/**
 * Asks before an action that cannot be taken back.
 * @param {string} question
 * @param {Child} consequence
 * @param {string} submit
 * @param {() => unknown} action
 */
export function confirmFirst(question, consequence, submit, action) {
  formDialog({ title: question, submit, action }, h("p", {}, consequence));
}
