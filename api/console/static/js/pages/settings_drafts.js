// Unsaved edits outlast a visit to another page, and the browser asks before it drops them.
import { confirmFirst } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { button } from "../lib/ui.js";

/** @import { Stored } from "./settings_document.js" */
/** @typedef {{base: Stored, edits: Record<string, any>}} Draft */

/** @type {Map<string, Draft>} */
const drafts = new Map();

addEventListener("beforeunload", (event) => {
  if (drafts.size > 0) {
    event.preventDefault();
  }
});

/** @typedef {"form" | "yaml"} Editor */

/**
 * @param {string} profile
 * @param {Editor} editor
 */
export function draftOf(profile, editor) {
  return drafts.get(`${profile} ${editor}`);
}

/** @param {string} profile */
export function dropDrafts(profile) {
  drafts.delete(`${profile} form`);
  drafts.delete(`${profile} yaml`);
}

/**
 * @typedef {object} Editing
 * @property {string} profile
 * @property {Stored} stored
 * @property {boolean} writable
 * @property {boolean} justSaved
 * @property {(justSaved: boolean) => Promise<void>} redraw
 */

/**
 * Takes up an editor's draft, or starts one. `bar` goes beside the Save button.
 * @param {Editing} editing
 * @param {Editor} editor
 */
export function openDraft({ profile, stored, justSaved, redraw }, editor) {
  const key = `${profile} ${editor}`;
  const draft = drafts.get(key) ?? { base: stored, edits: {} };
  const state = h("span", { class: "muted save-state", role: "status" });
  const discard = button("Discard", () => confirmFirst("Discard your changes?", "The saved settings stay as they are.", "Discard", () => close(false)));

  /** @param {string} [calm] What to say if nothing is unsaved. */
  function update(calm = "No changes") {
    const dirty = Object.keys(draft.edits).length > 0;
    if (dirty) {
      drafts.set(key, draft);
    } else {
      drafts.delete(key);
    }
    discard.hidden = !dirty;
    fill(state, dirty ? "Unsaved changes" : calm);
  }

  /** @param {boolean} saved */
  function close(saved) {
    drafts.delete(key);
    document.querySelector("dialog")?.close(); // or it would keep the focus from the new form
    return redraw(saved);
  }

  update(justSaved ? "Saved and in force" : undefined);
  return { ...draft, bar: [state, discard], update, close };
}
