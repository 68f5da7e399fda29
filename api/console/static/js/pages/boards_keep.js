// Updates that leave the focus, the scroll and selected text where they are.
import { when } from "../lib/format.js";

/** @type {WeakMap<Element, {key: string, state: string}>} */
const drawn = new WeakMap();

/**
 * Gives a container one child for each item, and draws only those that have changed.
 * @template T
 * @param {Element} container
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => Element} draw
 */
export function keep(container, items, keyOf, draw) {
  const old = new Map([...container.children].map((child) => [drawn.get(child)?.key, child]));
  const wanted = items.map((item) => {
    const key = keyOf(item);
    const state = JSON.stringify(item);
    const before = old.get(key);
    const element = before && drawn.get(before)?.state === state ? before : draw(item);
    drawn.set(element, { key, state });
    return element;
  });
  arrange(container, wanted);
}

/**
 * Sets a container's children without taking out those that are in order already.
 * @param {Element} container
 * @param {Element[]} wanted
 */
export function arrange(container, wanted) {
  const staying = new Set(wanted);
  [...container.children].filter((child) => !staying.has(child)).forEach((child) => child.remove());
  let next = container.firstElementChild;
  for (const element of wanted) {
    if (element === next) {
      next = next.nextElementSibling;
    } else {
      container.insertBefore(element, next);
    }
  }
}

/**
 * Names a control, so that one drawn in its place can take over the focus.
 * @template {HTMLElement} E
 * @param {string} name
 * @param {E} element
 */
export function named(name, element) {
  element.dataset.focus = name;
  return element;
}

/**
 * Returns a function that, if the focus has since been lost, gives it to the control of the same name.
 * @param {HTMLElement} within
 * @param {string} [name] That of the focused control, if left out.
 */
export function holdFocus(within, name = document.activeElement?.getAttribute("data-focus") ?? "") {
  return () => {
    if (name && !within.contains(document.activeElement)) {
      /** @type {HTMLElement | null} */
      const heir = within.querySelector(`[data-focus="${CSS.escape(name)}"]`) ?? within.querySelector("h1, h2[tabindex]");
      heir?.focus({ preventScroll: true }); // which does nothing under another dialog
    }
  };
}

/** Brings each "5 minutes ago" up to date. */
export function ageTimes() {
  for (const time of document.querySelectorAll("time")) {
    const now = when(time.dateTime).textContent;
    if (time.textContent !== now) {
      time.textContent = now;
    }
  }
}
