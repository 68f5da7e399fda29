// Shows Markdown as models write it. Whatever it does not know, HTML included, stays text.
import { h, useStyles } from "./dom.js";
import { inline } from "./markdown_inline.js";
import { button, toast } from "./ui.js";

/** @typedef {{node: Node, end: number} | undefined} Block What starts at a line, and the line after it. */

await useStyles("transcript");

// Each level of quotes and lists reads its lines once more, so this also keeps the time linear.
const maxDepth = 8;

const fenceMark = /^( {0,3})(`{3,}(?!`)(?=[^`]*$)|~{3,})(.*)$/s;
const headingMark = /^ {0,3}(#{1,6})(?: |$)/;
const quoteMark = /^ {0,3}> ?/;
const itemMark = /^ {0,3}(?:[-+*]|(\d{1,9})[.)])(?: {1,4}(?! )| |$)/;

/** @param {string} text */
export function markdown(text) {
  return h("div", { class: "markdown" }, blocks(text.split(/\r\n?|\n/), 0));
}

/**
 * @param {string[]} lines
 * @param {number} depth
 */
function blocks(lines, depth) {
  const nodes = [];
  for (let at = 0; at < lines.length;) {
    if (isBlank(lines[at])) {
      at++;
      continue;
    }
    const block = fenced(lines, at) ?? oneLine(lines, at) ?? (depth < maxDepth ? quote(lines, at, depth) ?? list(lines, at, depth) : undefined) ??
      table(lines, at) ?? paragraph(lines, at);
    nodes.push(block.node);
    at = block.end;
  }
  return nodes;
}

function isBlank(line = "") {
  return !/\S/.test(line);
}

function isRule(line = "") {
  return /^ {0,3}[-*_]/.test(line) && /^(?:-{3,}|\*{3,}|_{3,})$/.test(line.replaceAll(" ", ""));
}

function indentOf(line = "") {
  return line.search(/[^ ]|$/);
}

/**
 * Whether a line ends the paragraph before it.
 * @param {string[]} lines
 * @param {number} at
 */
function interrupts(lines, at) {
  const line = lines[at] ?? "";
  const item = itemMark.exec(line);
  return isBlank(line) || isRule(line) || [fenceMark, headingMark, quoteMark].some((mark) => mark.test(line)) ||
    (item !== null && (item[1] ?? "1") === "1") || alignments(lines, at) !== undefined;
}

/**
 * A fence that is never closed runs to the end, as it does while it is being written.
 * @param {string[]} lines
 * @param {number} start
 * @returns {Block}
 */
function fenced(lines, start) {
  const [, indent = "", fence, language = ""] = fenceMark.exec(lines[start] ?? "") ?? [];
  if (!fence) {
    return undefined;
  }
  const closes = (line = "") => indentOf(line) < 4 && line.trim().startsWith(fence) && /^(?:`+|~+)$/.test(line.trim());
  let end = start + 1;
  while (end < lines.length && !closes(lines[end])) {
    end++;
  }
  const code = lines.slice(start + 1, end).map((line) => line.slice(Math.min(indent.length, indentOf(line)))).join("\n");
  return { node: codeBlock(code, language.trim()), end: end + 1 };
}

/**
 * @param {string} code
 * @param {string} language
 */
function codeBlock(code, language) {
  const shown = h("pre", { tabindex: 0 }, h("code", {}, code));
  return h("div", { class: "code" }, h("div", { class: "row apart" }, h("span", {}, language), copyButton("Copy the code", code, shown)), shown);
}

/**
 * @param {string} label
 * @param {string} text
 * @param {Element} shown What is selected instead on plain HTTP, where a page has no clipboard.
 */
export function copyButton(label, text, shown) {
  return button(label, async () => {
    if (isSecureContext) {
      await navigator.clipboard.writeText(text);
    } else {
      getSelection()?.selectAllChildren(shown);
    }
    toast(isSecureContext ? "Copied." : "Selected. Copy it with your keyboard or menu.");
  }, { kind: "quiet", icon: "copy", iconOnly: true });
}

/**
 * @param {string[]} lines
 * @param {number} at
 * @returns {Block}
 */
function oneLine(lines, at) {
  const line = lines[at] ?? "";
  const [mark, level = ""] = headingMark.exec(line) ?? [];
  if (mark) {
    // The page has the first two levels.
    const tag = /** @type {const} */ (["h3", "h4", "h5"])[level.length - 1] ?? "h6";
    return { node: h(tag, {}, inline(line.slice(mark.length).trim().replace(/ #+$/, ""))), end: at + 1 };
  }
  return isRule(line) ? { node: h("hr"), end: at + 1 } : undefined;
}

/**
 * @param {string[]} lines
 * @param {number} start
 * @param {number} depth
 * @returns {Block}
 */
function quote(lines, start, depth) {
  let end = start;
  while (quoteMark.test(lines[end] ?? "")) {
    end++;
  }
  const inside = lines.slice(start, end).map((line) => line.replace(quoteMark, ""));
  return end > start ? { node: h("blockquote", {}, blocks(inside, depth + 1)), end } : undefined;
}

/**
 * @param {string[]} lines
 * @param {number} start
 * @param {number} depth
 * @returns {Block}
 */
function list(lines, start, depth) {
  const first = itemMark.exec(lines[start] ?? "");
  if (!first) {
    return undefined;
  }
  const items = [];
  let end = start;
  for (let mark = /** @type {RegExpExecArray | null} */ (first); mark && !mark[1] === !first[1] && !isRule(lines[end]); mark = itemMark.exec(lines[end] ?? "")) {
    const width = mark[0].length;
    const least = indentOf(mark[0]) + 2; // models indent by two under a number too
    const inside = [mark.input.slice(width).replace(/^\[([ xX])\] /, (_, state) => (state === " " ? "☐ " : "☑ "))];
    for (end++; end < lines.length; end++) {
      const line = (lines[end] ?? "").replace(/^\t/, "    ");
      if (!isBlank(line) && indentOf(line) < least && (isBlank(inside.at(-1)) || itemMark.test(line) || interrupts(lines, end))) {
        break;
      }
      inside.push(line.slice(Math.min(width, indentOf(line))));
    }
    items.push(h("li", {}, blocks(inside, depth + 1)));
  }
  return { node: first[1] ? h("ol", { start: first[1] }, items) : h("ul", {}, items), end };
}

function cellsOf(line = "") {
  return line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

/**
 * Returns how each column is aligned, if a table starts at that line.
 * @param {string[]} lines
 * @param {number} at
 */
function alignments(lines, at) {
  if (!lines[at]?.includes("|") || !lines[at + 1]?.includes("|")) {
    return undefined;
  }
  const rules = cellsOf(lines[at + 1]);
  return rules.every((rule) => /^:?-+:?$/.test(rule)) ? rules.map((rule) => rule.endsWith(":") && (rule.startsWith(":") ? "middle" : "right")) : undefined;
}

/**
 * @param {string[]} lines
 * @param {number} start
 * @returns {Block}
 */
function table(lines, start) {
  const aligned = alignments(lines, start);
  if (!aligned) {
    return undefined;
  }
  let end = start + 2;
  while (lines[end]?.includes("|")) {
    end++;
  }
  /** @type {(tag: "th" | "td", line?: string) => Node} */
  const row = (tag, line) => h("tr", {}, cellsOf(line).map((cell, column) => h(tag, { class: aligned[column] }, inline(cell))));
  const body = lines.slice(start + 2, end).map((line) => row("td", line));
  return { node: h("div", { class: "wide-table" }, h("table", {}, h("thead", {}, row("th", lines[start])), h("tbody", {}, body))), end };
}

/**
 * @param {string[]} lines
 * @param {number} start
 */
function paragraph(lines, start) {
  let end = start + 1;
  while (!interrupts(lines, end)) {
    end++;
  }
  const own = lines.slice(start, end);
  if (own.every((line) => indentOf(line) >= 4 && !itemMark.test(line.trimStart()))) {
    return { node: codeBlock(own.map((line) => line.slice(4)).join("\n"), ""), end };
  }
  return { node: h("p", {}, inline(own.map((line) => line.trim()).join("\n"))), end };
}
