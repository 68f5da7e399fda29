import { h, uniqueID } from "./dom.js";
import { form } from "./form.js";
import { button } from "./ui.js";

/** @import { Child } from "./dom.js" */
/** @import { FormOptions } from "./form.js" */

/**
 * Opens a modal dialog, which is removed when it closes or the page changes.
 * @param {{title: string, wide?: boolean, unsaved?: () => boolean}} options While it has something unsaved, Escape and Close ask first.
 * @param {...Child} content
 */
export function dialog({ title, wide, unsaved }, ...content) {
  const id = uniqueID();
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { class: wide && "wide", "aria-labelledby": id, onclose: () => element.remove(), oncancel: dismissed, onkeydown: pressed });
  const close = button("Close", leave, { kind: "quiet", icon: "close", iconOnly: true });
  element.append(h("div", { class: "stack" }, h("header", { class: "row apart" }, h("h2", { id }, title), close), ...content));
  document.body.append(element);
  element.showModal();
  /** @type {HTMLElement | null} */ (element.querySelector("input, select, textarea"))?.focus();

  function leave() {
    if (unsaved?.()) {
      const question = dialog({ title: "Discard what you have entered?" }, h("div", { class: "row end" },
        button("Keep editing", () => question.close()),
        button("Discard", () => [question, element].forEach((open) => open.close()), { kind: "danger" })));
    } else {
      element.close();
    }
  }

  /** @param {Event} event */
  function dismissed(event) {
    if (event.target === element && event.cancelable) { // a file chooser's cancel bubbles up to here
      event.preventDefault();
      leave();
    }
  }

  /**
   * A browser does not let a page refuse `cancel` twice in a row, so this takes the key itself.
   * @param {KeyboardEvent} event
   */
  function pressed(event) {
    if (event.key === "Escape" && !event.isComposing) {
      event.preventDefault();
      leave();
    }
  }

  return element;
}

/**
 * A form in a dialog, which closes once the action has succeeded.
 * @param {{title: string, wide?: boolean} & FormOptions} options
 * @param {...Child} content
 */
export function formDialog(options, ...content) {
  const fields = form({
    ...options,
    besides: button("Cancel", () => element.close()),
    action: async (values) => {
      await options.action(values);
      element.close();
    },
  }, ...content);
  const entered = () => JSON.stringify([...new FormData(fields)]);
  const atFirst = entered();
  let touched = false;
  fields.addEventListener("input", () => (touched = true));
  const element = dialog({ ...options, unsaved: () => touched && entered() !== atFirst }, fields);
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
