// The dialogs that make a skill and change its files.
import { call, get, path, Problem } from "../lib/api.js";
import { confirmFirst, formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/form.js";
import { toast } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";

/** @import { View } from "../lib/view.js" */
/** @typedef {{files: Record<string, string> | null, binary_files?: Record<string, string>, modes?: Record<string, string>}} Bundle */

export const mainFile = "SKILL.md";

/** @param {Bundle} bundle */
export function namesIn(bundle) {
  return Object.keys({ ...bundle.files, ...bundle.binary_files }).sort();
}

/**
 * Returns a file's text, or undefined if it is missing or not text.
 * @param {Bundle} bundle
 * @param {string} file
 */
export function textOf({ files, binary_files: binary }, file) {
  if (files && Object.hasOwn(files, file)) {
    return files[file];
  }
  const encoded = (binary && Object.hasOwn(binary, file) && binary[file]) || "";
  const mark = atob(encoded.slice(0, 4)).slice(0, 2);
  const encoding = mark === "\xff\xfe" ? "utf-16le" : mark === "\xfe\xff" && "utf-16be";
  return encoding ? new TextDecoder(encoding).decode(Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0))) : undefined;
}

/**
 * @param {string} at The field's name.
 * @param {string} message
 */
function refusal(at, message) {
  return new Problem(409, { detail: message, errors: [{ path: at, message }] });
}

/** @param {View} view */
export function createSkill({ profile }) {
  /** @param {Record<string, string>} values */
  async function action({ name = "", description = "", text = "" }) {
    if (!/^[a-z0-9][a-z0-9._-]{0,63}$/.test(name)) {
      throw refusal("name", "use up to 64 small letters, digits, dashes, dots and underscores, starting with a letter or digit");
    }
    const route = path`/profiles/${profile}/skills/${name}`;
    const taken = await get(route).catch((error) => (error.code === "skill_not_found" ? null : Promise.reject(error)));
    if (taken) {
      throw refusal("name", taken.state === "archived" ? "an archived skill has this name; restore it, or choose another" : "a skill has this name already; choose another");
    }
    // JSON strings are YAML too, and keep a colon or a # in the text.
    await call("PUT", route, { files: { [mainFile]: `---\nname: ${JSON.stringify(name)}\ndescription: ${JSON.stringify(description.trim())}\n---\n\n${text.trimEnd()}\n` } });
    toast("The skill is ready to use.");
    location.assign(inProfile(profile, "skills", name));
  }
  formDialog({ title: "New skill", wide: true, submit: "Create", action, blame: { invalid_skill_name: "name", invalid_skill: "description", skill_too_large: "text" } },
    field("Name", h("input", { name: "name", required: true, autocomplete: "off", autocapitalize: "none" }), "Such as release-notes."),
    field("Description", h("input", { name: "description", required: true, autocomplete: "off" }), "What it does and when to use it. The agent chooses a skill by this."),
    field("Instructions", h("textarea", { name: "text", class: "skill-editor", rows: 12, required: true }), "In Markdown."));
}

/**
 * Stores a skill with one file replaced, or without it. The rest is taken as it is now, and not as the page showed it.
 * @param {string} route
 * @param {string} file
 * @param {string | undefined} text
 * @param {(now: Bundle) => void} [check]
 */
async function putFile(route, file, text, check) {
  /** @type {Bundle} */
  const now = await get(route);
  check?.(now);
  /** @param {Record<string, string> | null | undefined} byFile */
  const without = (byFile) => Object.fromEntries(Object.entries(byFile ?? {}).filter(([other]) => other !== file));
  const { warnings = [] } = await call("PUT", route, {
    files: { ...without(now.files), [file]: text }, binary_files: without(now.binary_files), modes: text === undefined ? without(now.modes) : now.modes,
  });
  toast(["The skill is saved.", ...warnings].join(" "));
}

/**
 * @param {View} view
 * @param {string} name
 * @param {() => Promise<void>} saved
 * @param {{file: string, text: string}} [old] Without it, the file is new.
 */
export function editFile({ profile }, name, saved, old) {
  /** @type {string | undefined} */
  let seen = old?.text;
  /** @param {Record<string, string>} values */
  async function action({ file = old?.file ?? "", text = "" }) {
    const lineEnd = old?.text.includes("\r\n") ? "\r\n" : "\n"; // a text area has only the latter
    await putFile(path`/profiles/${profile}/skills/${name}`, file, text.replace(/\r?\n/g, lineEnd), (now) => {
      if (!old && namesIn(now).includes(file)) {
        throw refusal("file", "the skill has this file already");
      }
      if (textOf(now, file) !== seen) {
        seen = textOf(now, file);
        throw refusal("text", "this file was changed while you were editing. Save again to replace that change, which stays among the versions");
      }
    });
    await saved();
  }
  formDialog({ title: old ? `Edit ${old.file}` : "Add a file", wide: true, submit: "Save", action, blame: { invalid_skill: old ? "text" : "file", skill_too_large: "text" } },
    !old && field("Path", h("input", { name: "file", required: true, autocomplete: "off", autocapitalize: "none" }), "Such as references/format.md. A file that starts with #! is executable."),
    field("Text", h("textarea", { name: "text", class: "skill-editor", rows: 18, spellcheck: "false" }, old?.text)));
}

/**
 * @param {View} view
 * @param {string} name
 * @param {() => Promise<void>} saved
 * @param {string} file
 */
export function removeFile({ profile }, name, saved, file) {
  confirmFirst(`Remove ${file}?`, "Earlier versions of the skill keep it.", "Remove", async () => {
    await putFile(path`/profiles/${profile}/skills/${name}`, file, undefined);
    await saved();
  });
}
