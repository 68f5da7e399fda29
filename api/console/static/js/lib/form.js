// Forms that show each of the server's refusals at the field that it is about.
import { Problem } from "./api.js";
import { fill, h, uniqueID } from "./dom.js";
import { sentence } from "./format.js";
import { errorNotice, whileBusy } from "./ui.js";

/** @import { Child } from "./dom.js" */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/**
 * Labels a control. Its name should be the path by which the server's errors know it, such as model.name.
 * @param {string} label
 * @param {Control} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  const id = (control.id = uniqueID());
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  const caption = h("label", { for: id }, label);
  const isBox = control.type === "checkbox";
  return h("div", { class: isBox ? "field check" : "field" }, isBox ? [control, caption] : [caption, control],
    hint && h("p", { id: `${id}-hint` }, hint), h("p", { id: `${id}-error`, class: "error", hidden: true }));
}

/**
 * @param {string} name
 * @param {(string | [value: string, label: string])[]} choices
 * @param {string} [chosen]
 */
export function select(name, choices, chosen) {
  return h("select", { name }, choices.map((choice) => {
    const [value, label] = typeof choice === "string" ? [choice, choice] : choice;
    return h("option", { value, selected: value === chosen }, label);
  }));
}

/**
 * @typedef {object} FormOptions
 * @property {string} submit The button's label.
 * @property {(values: Record<string, string>) => unknown} action
 * @property {Record<string, string>} [blame] The field to show a problem at, by the problem's code.
 * @property {Child} [besides] Further buttons.
 */

/**
 * @param {FormOptions} options
 * @param {...Child} content
 */
export function form({ submit, action, blame = {}, besides }, ...content) {
  const general = h("div", { class: "stack tight", hidden: true });
  const submitButton = h("button", { type: "submit", class: "button primary" }, submit);
  const element = h("form", { class: "stack" }, ...content, general, h("div", { class: "row end" }, besides, submitButton));
  element.addEventListener("input", ({ target }) => target instanceof Element && target.ariaInvalid && mark(target, ""));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    void whileBusy(submitButton, async () => {
      general.hidden = true;
      element.querySelectorAll("[aria-invalid]").forEach((control) => mark(control, ""));
      try {
        await action(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)])));
      } catch (error) {
        const unplaced = place(element, error, blame);
        fill(general, unplaced.map(errorNotice));
        general.hidden = unplaced.length === 0;
      }
    });
  });
  return element;
}

/**
 * Puts an error at its fields, and returns what has none.
 * @param {HTMLFormElement} element
 * @param {unknown} error
 * @param {Record<string, string>} blame
 * @returns {unknown[]}
 */
function place(element, error, blame) {
  if (!(error instanceof Problem)) {
    return [error];
  }
  const problems = error.errors.length ? error.errors : [{ path: blame[error.code], message: error.message }];
  const unplaced = problems.filter(({ path = "", message }) => {
    const control = controlAt(element, path.replace(/^body\./, ""));
    if (control) {
      mark(control, message);
      control.closest("details")?.setAttribute("open", "");
    }
    return !control;
  });
  /** @type {HTMLElement | null} */ (element.querySelector("[aria-invalid]"))?.focus();
  return unplaced.map(({ path, line, message }) => [line && `line ${line}`, error.errors.length && path, message].filter(Boolean).join(": "));
}

/**
 * Returns the control of that name, or else of the nearest section around it.
 * @param {HTMLFormElement} element
 * @param {string} path
 */
function controlAt(element, path) {
  for (let name = path; name; name = name.replace(/(^|[.[])[^.[]*$/, "")) {
    const control = element.querySelector(`.field [name="${CSS.escape(name)}"]`);
    if (control) {
      return control;
    }
  }
  return null;
}

/**
 * @param {Element} control
 * @param {string} message Empty to clear the mark.
 */
function mark(control, message) {
  control.ariaInvalid = message ? "true" : null;
  const line = document.getElementById(`${control.id}-error`);
  if (line) {
    line.hidden = !message;
    fill(line, message && sentence(message));
  }
}
