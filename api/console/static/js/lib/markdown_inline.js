// Reads the marks inside a line of Markdown in one pass. A mark that is never closed stays text.
import { h } from "./dom.js";

/** @typedef {{mark: string, count: number, index: number}} Opener Its text is at that index of the output. */

const maxOpen = 12; // marks that wait to be closed, which bounds both nesting and the search for one

const token = /\\[!-/:-@[-`{-~\n]|`+|\*+|_+|~+|!?\[|\]|\n|<(?:https?:\/\/|mailto:)[^\s<>]{1,2000}>|\bhttps?:\/\/[^\s<>[\]`*"]{1,2000}|&(?:amp|lt|gt|quot|nbsp);/g;
const destination = /\( ?((?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "([^"\n]{0,300})")? ?\)/y;

/** @type {Record<string, string>} */
const entities = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&nbsp;": "\u00a0" };

/** @param {string} text */
export function inline(text) {
  /** @type {(Node | string)[]} */
  const out = [];
  /** @type {Opener[]} */
  const open = [];
  const closingTicks = tickFinder(text);
  let at = 0;

  /** @param {string} written */
  function wait(written, mark = written) {
    if (open.push({ mark, count: written.length, index: out.push(written) - 1 }) > maxOpen) {
      open.shift();
    }
  }

  /** @param {string} run */
  function emphasis(run) {
    const mark = run.charAt(0);
    const [before, after] = [text[at - run.length - 1] ?? " ", text[at] ?? " "];
    /** @type {(inner: string, outer: string) => boolean} */
    const flanks = (inner, outer) => /\S/.test(inner) && !(/[\p{L}\p{N}]/u.test(outer) && (mark === "_" || (run.length === 1 && /[\d\p{P}]/u.test(inner))));
    if (run.length > 3 || (mark === "~" && run.length !== 2)) {
      out.push(run);
      return;
    }
    let left = run.length;
    while (left > 0 && /\S/.test(before) && (mark !== "_" || flanks(before, after))) {
      const found = open.findLastIndex((opener) => opener.mark === mark);
      const opener = open[found];
      if (!opener || (opener.count + run.length === 3 && left === run.length && /[\p{L}\p{N}]/u.test(after))) {
        break;
      }
      const used = Math.min(2, left, opener.count);
      out.push(h(mark === "~" ? "del" : used === 2 ? "strong" : "em", {}, joined(out.splice(opener.index + 1))));
      left -= used;
      out[opener.index] = mark.repeat((opener.count -= used));
      open.length = opener.count ? found + 1 : found;
    }
    if (left > 0 && flanks(after, before)) {
      wait(mark.repeat(left), mark);
    } else {
      out.push(mark.repeat(left));
    }
  }

  // A picture becomes a link too, since loading it would tell its host what was read.
  function closeBracket() {
    const found = open.findLastIndex((opener) => opener.mark === "[");
    const opener = open[found];
    destination.lastIndex = at;
    const [whole = "", target = "", title] = (opener && destination.exec(text)) ?? [];
    const address = target.replace(/^<(.*)>$/, "$1");
    if (opener && isSafe(address)) {
      const label = joined(out.splice(opener.index).slice(1));
      out.push(link(address, label.length ? label : address, title));
      open.length = found;
      at += whole.length;
    } else {
      open.splice(found, opener ? 1 : 0);
      out.push("]");
    }
  }

  /** @param {string} run */
  function code(run) {
    const end = closingTicks(run.length, at);
    if (end === undefined) {
      out.push(run);
    } else {
      out.push(h("code", {}, text.slice(at, end).replace(/^ (.+) $/s, "$1")));
      at = end + run.length;
    }
  }

  /** @param {string} written */
  function bareAddress(written) {
    let end = written.length;
    for (const trailing = written.includes("(") ? ".,:;!?'_~" : ".,:;!?'_~)"; trailing.includes(written.charAt(end - 1));) {
      end--;
    }
    const address = written.slice(0, end);
    out.push(isSafe(address) ? link(address, address) : address);
    at -= written.length - end;
  }

  for (;;) {
    token.lastIndex = at;
    const match = token.exec(text);
    out.push(text.slice(at, match?.index));
    if (!match) {
      return joined(out);
    }
    const [written] = match;
    at = token.lastIndex;
    switch (written.charAt(0)) {
      case "\\": case "\n":
        out.push(written.endsWith("\n") ? h("br") : written.charAt(1));
        break;
      case "`":
        code(written);
        break;
      case "*": case "_": case "~":
        emphasis(written);
        break;
      case "!": case "[":
        wait(written, "[");
        break;
      case "]":
        closeBracket();
        break;
      case "<":
        out.push(isSafe(written.slice(1, -1)) ? link(written.slice(1, -1), written.slice(1, -1)) : written);
        break;
      case "&":
        out.push(entities[written] ?? written);
        break;
      default:
        bareAddress(written);
    }
  }
}

/**
 * Makes one text of neighbouring ones, which is far cheaper than a node for each.
 * @param {(Node | string)[]} parts
 */
function joined(parts) {
  /** @type {(Node | string)[]} */
  const all = [];
  for (const part of parts.filter(Boolean)) {
    all.push(typeof part === "string" && typeof all.at(-1) === "string" ? all.pop() + part : part);
  }
  return all;
}

/**
 * Returns a function that finds the next run of backticks of a length. Its calls must move forward.
 * @param {string} text
 * @returns {(length: number, from: number) => number | undefined}
 */
function tickFinder(text) {
  /** @type {Map<number, number[]>} */
  const runs = new Map();
  for (const { 0: run, index } of [...text.matchAll(/`+/g)].reverse()) {
    const places = runs.get(run.length) ?? [];
    places.push(index);
    runs.set(run.length, places);
  }
  return (length, from) => {
    const places = runs.get(length) ?? [];
    while ((places.at(-1) ?? from) < from) {
      places.pop();
    }
    return places.at(-1);
  };
}

/** @param {string} address */
function isSafe(address) {
  return /^(?:https?:\/\/|mailto:)/i.test(address) && URL.canParse(address);
}

/**
 * @param {string} href
 * @param {string | (Node | string)[]} label
 * @param {string} [title]
 */
function link(href, label, title) {
  const element = h("a", { href, title, target: "_blank", rel: "noopener noreferrer" }, label);
  element.querySelectorAll("a").forEach((inner) => inner.replaceWith(inner.textContent ?? ""));
  return element;
}
