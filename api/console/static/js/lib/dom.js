// Builds elements. A string child is always text: the page's policy refuses markup from strings.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] A function under `onclick` and the like listens; false and null are left out.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const all = document.createDocumentFragment();
  for (const child of children.flat(2)) {
    if (child instanceof Node) {
      all.append(child);
    } else if (child !== false && child !== null && child !== undefined && child !== "") {
      all.append(String(child));
    }
  }
  element.replaceChildren(all);
}

let ids = 0;

export function uniqueID() {
  return `e${++ids}`;
}

/**
 * Loads a page's own style sheet, once.
 * @param {string} name
 * @returns {Promise<unknown>}
 */
export function useStyles(name) {
  const href = `/console/css/${name}.css`;
  return new Promise((resolve) => {
    if (document.querySelector(`link[href="${href}"]`)) {
      resolve(undefined);
    } else {
      document.head.append(h("link", { rel: "stylesheet", href, onload: resolve, onerror: resolve }));
    }
  });
}
