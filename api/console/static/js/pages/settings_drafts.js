// Unsaved edits outlast a visit to another page, and the browser asks before it drops them.
import { confirmFirst } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { button } from "../lib/ui.js";
import { same, valueAt } from "./settings_document.js";

/** @import { Stored } from "./settings_document.js" */
/** @typedef {{base: Stored, edits: Record<string, any>, saved?: Record<string, any>}} Draft `saved` has the edits as they were when they were written. */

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
 * Returns what has been edited while a draft was being saved.
 * @param {Draft} draft
 * @param {Editor} editor
 */
function laterEdits({ base, edits, saved = {} }, editor) {
  return Object.fromEntries(Object.keys({ ...saved, ...edits })
    .filter((path) => !(path in edits && path in saved && same(edits[path], saved[path])))
    .map((path) => [path, path in edits ? edits[path] : editor === "yaml" ? base.yaml : valueAt(base.document, path)]));
}

/**
 * Takes up an editor's draft, or starts one. `bar` goes beside the Save button.
 * @param {Editing} editing
 * @param {Editor} editor
 */
export function openDraft({ profile, stored, justSaved, redraw }, editor) {
  const key = `${profile} ${editor}`;
  const earlier = drafts.get(key);
  /** @type {Draft} */
  const draft = earlier && !earlier.saved ? earlier : { base: stored, edits: earlier ? laterEdits(earlier, editor) : {} };
  const state = h("span", { class: "muted save-state", role: "status" });
  const discard = button("Discard", () => confirmFirst("Discard your changes?", "The saved settings stay as they are.", "Discard", () => close()));

  /** @param {string} [calm] What to say if nothing is unsaved. */
  function update(calm = "No changes") {
    const dirty = Object.keys(draft.edits).length > 0;
    if (dirty || draft.saved) {
      drafts.set(key, draft);
    } else {
      drafts.delete(key);
    }
    discard.hidden = !dirty;
    fill(state, dirty ? "Unsaved changes" : calm);
  }

  /** @param {Draft["saved"]} [saved] Left out, the draft is discarded. */
  async function close(saved) {
    draft.saved = saved;
    if (saved) {
      drafts.set(key, draft); // typing may go on until the new editor is there
    } else {
      drafts.delete(key);
    }
    document.querySelector("dialog")?.close(); // or it would keep the focus from the new form
    try {
      await redraw(Boolean(saved));
    } finally {
      if (drafts.get(key) === draft && Object.keys(laterEdits(draft, editor)).length === 0) {
        drafts.delete(key);
      }
    }
  }

  update(justSaved ? "Saved and in force" : undefined);
  return { ...draft, bar: [state, discard], update, close };
}
