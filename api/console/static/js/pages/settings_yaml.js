// The whole document as text, with each problem at its line.
import { Problem } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { form } from "../lib/form.js";
import { notice } from "../lib/ui.js";
import { readDocument, writeDocument } from "./settings_document.js";
import { openDraft } from "./settings_drafts.js";

/** @import { FieldProblem } from "../lib/api.js" */
/** @import { Editing } from "./settings_drafts.js" */

/**
 * @param {string} text
 * @param {boolean} writable
 */
function numberedText(text, writable) {
  const numbers = h("div", { class: "numbers", "aria-hidden": "true" });
  const box = h("textarea", { "aria-label": "Document", wrap: "off", spellcheck: "false", autocapitalize: "off", readonly: !writable, oninput: renumber });
  box.value = text;

  function renumber() {
    const lines = box.value.split("\n").length;
    if (lines !== numbers.childElementCount) {
      box.rows = lines + 1;
      fill(numbers, Array.from({ length: lines }, (_, i) => h("div", {}, i + 1)));
    }
  }

  /** @param {FieldProblem[]} problems */
  function mark(problems) {
    box.ariaInvalid = problems.length ? "true" : null;
    [...numbers.children].forEach((number, i) => number.classList.toggle("faulty", problems.some(({ line }) => line === i + 1)));
  }

  /** @param {number} line */
  function goTo(line) {
    const lines = box.value.split("\n").slice(0, line);
    const end = lines.join("\n").length;
    box.focus({ preventScroll: true });
    box.setSelectionRange(end, end); // a selected line would be lost to the next key
    numbers.children[line - 1]?.scrollIntoView({ block: "center" });
  }

  renumber();
  return { element: h("div", { class: "editor" }, numbers, box), box, mark, goTo };
}

/** @param {Editing} editing */
export function yamlEditor(editing) {
  if (!editing.writable) {
    return numberedText(editing.stored.yaml, false).element;
  }
  const { base, edits, bar, update, close } = openDraft(editing, "yaml");
  const { element, box, mark, goTo } = numberedText(edits.text ?? base.yaml, true);
  const listed = h("div", { class: "stack tight", hidden: true });
  box.addEventListener("input", () => {
    edits.text = box.value;
    if (box.value === base.yaml) {
      delete edits.text;
    }
    update();
  });

  /** @param {FieldProblem[]} problems */
  function showProblems(problems) {
    mark(problems);
    listed.hidden = problems.length === 0;
    fill(listed, problems.map(({ line, path, message }) => notice("bad",
      line ? [h("button", { type: "button", class: "line-link", onclick: () => goTo(line) }, `Line ${line}`), " "] : "",
      path && [h("code", {}, path), " "], message)));
    if (problems[0]?.line) {
      goTo(problems[0].line);
    }
  }

  /** @param {string} version */
  async function writeOver(version) {
    showProblems([]);
    const sent = { ...edits };
    try {
      await writeDocument(editing.profile, version, box.value);
    } catch (error) {
      if (error instanceof Problem && error.errors.length) {
        return showProblems(error.errors);
      }
      throw error;
    }
    await close(sent);
  }

  async function save() {
    const latest = await readDocument(editing.profile);
    if (latest.version === base.version) {
      return writeOver(base.version);
    }
    const known = new Set(base.yaml.split("\n"));
    formDialog({ title: "Changed elsewhere meanwhile", wide: true, submit: "Replace it with mine", action: () => writeOver(latest.version) },
      h("p", {}, "Nothing of yours is saved yet. This is the document now, with its new lines marked. To keep them, cancel and copy them into yours."),
      h("pre", { tabindex: 0 }, latest.yaml.split("\n").map((line) => (known.has(line) ? `${line}\n` : h("mark", {}, `${line}\n`)))));
  }

  return form({ submit: "Save", action: save, besides: bar },
    h("p", { class: "muted" }, "Every setting of this profile. Comments are not kept. Keys and tokens go under Secrets, never here."), element, listed);
}
