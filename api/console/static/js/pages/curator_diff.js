// Shows a unified diff. Signs and the elements ins and del say what the colours say.
import { h } from "../lib/dom.js";
import { button } from "../lib/ui.js";

/** @typedef {{name: string, remark: string, lines: string[]}} ChangedFile */

const linesAtOnce = 400;
const gap = "@";

/**
 * Goes by each hunk's counts, since a removed line can look like a file's header.
 * @param {string} text
 */
function parse(text) {
  /** @type {ChangedFile[]} */
  const files = [];
  let [before, left, right] = ["", 0, 0];
  /** @type {(from: string, to: string, remark?: string) => unknown} */
  const begin = (from, to, remark = "") => files.push({
    name: (to === "/dev/null" ? from : to).slice("a/".length), remark: from === "/dev/null" ? "new file" : to === "/dev/null" ? "goes out of use" : remark, lines: [],
  });
  for (const line of text.split("\n")) {
    const lines = files.at(-1)?.lines ?? [];
    const hunk = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(line);
    const unseen = /^Files (.+) and (b\/.+|\/dev\/null) differ$/.exec(line);
    if (hunk) {
      [left, right] = [Number(hunk[1] ?? 1), Number(hunk[2] ?? 1)];
      if (lines.length) {
        lines.push(gap);
      }
    } else if (unseen) {
      begin(unseen[1] ?? "", unseen[2] ?? "", "changed, with no lines to show");
    } else if ((left > 0 || right > 0) && /^[-+ ]/.test(line)) {
      left -= line[0] === "+" ? 0 : 1;
      right -= line[0] === "-" ? 0 : 1;
      lines.push(line);
    } else if (line.startsWith("--- ")) {
      before = line.slice("--- ".length);
    } else if (line.startsWith("+++ ")) {
      begin(before, line.slice("+++ ".length));
    } else if (/^[-+ ]/.test(line)) {
      lines.push(line); // a wrong count must not hide a change
    }
  }
  return files;
}

/** @param {string} line */
function row(line) {
  if (line === gap) {
    return h("div", { class: "gap" }, h("span", {}, "⋯"), h("span", { class: "unseen" }, "Unchanged lines"));
  }
  const sign = line.charAt(0);
  return h(sign === "+" ? "ins" : sign === "-" ? "del" : "div", {}, h("span", {}, sign === "-" ? "−" : sign), h("span", {}, line.slice(1)));
}

/** @param {string} text */
export function diff(text) {
  return parse(text).map(({ name, remark, lines }) => {
    /** @type {(sign: string, verb: string) => string | 0} */
    const total = (sign, verb) => {
      const size = lines.filter((line) => line[0] === sign).length;
      return size && `${size} ${size === 1 ? "line" : "lines"} ${verb}`;
    };
    const body = h("div", { class: "lines" }, lines.slice(0, linesAtOnce).map(row));
    const more = button("Show more lines", () => {
      body.append(...lines.slice(body.childElementCount, body.childElementCount + linesAtOnce).map(row));
      more.hidden = body.childElementCount === lines.length;
    }, { kind: "quiet" });
    return h("div", { class: "diff" },
      h("header", { class: "row apart small" }, h("span", { class: "mono" }, name),
        h("span", { class: "muted" }, [remark, total("+", "added"), total("-", "removed")].filter(Boolean).join(", "))),
      body, lines.length > linesAtOnce && more);
  });
}
