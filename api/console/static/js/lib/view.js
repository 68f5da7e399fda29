/** @import { Server } from "./api.js" */

/**
 * What a page's `show` is given. Its address is #/PAGE/REST... or #/p/PROFILE/PAGE/REST...
 * @typedef {object} View
 * @property {HTMLElement} root
 * @property {string} profile Empty outside a profile's pages.
 * @property {string[]} rest The address's further segments.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborted when the page is left.
 * @property {Server} server
 */

/**
 * @param {string} profile
 * @param {...string} segments The page, and then its rest.
 */
export function inProfile(profile, ...segments) {
  return at("p", profile, ...segments);
}

/** @param {...string} segments */
export function at(...segments) {
  return `#/${segments.map(encodeURIComponent).join("/")}`;
}

/**
 * Repeats work while the page is open and its tab is in view. A failure waits for the next round.
 * @param {AbortSignal} signal
 * @param {number} milliseconds
 * @param {() => Promise<unknown>} work
 */
export function every(signal, milliseconds, work) {
  setTimeout(async () => {
    if (!signal.aborted) {
      if (!document.hidden) {
        await work().catch(() => {});
      }
      every(signal, milliseconds, work);
    }
  }, milliseconds);
}
