import { call, get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, form, select } from "../lib/form.js";
import { icon } from "../lib/icons.js";
import { card, notice, pageHeader } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";

/** @typedef {{name: string, grants_left_out: string[] | null, bot_tokens_left_out: string[] | null}} Copy */

/** @param {import("../lib/view.js").View} view */
export async function show({ root, signal }) {
  /** @type {{items: string[]}} */
  const { items: names } = await get("/profile-names", { signal });
  const now = new Date();
  const today = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  fill(root, pageHeader("Backups", "Save everything or one profile, and bring a profile back."), h("div", { class: "grid" },
    card({ title: "Back up everything" },
      h("p", {}, "One file with every profile and its files. Secrets in it are encrypted; conversations are not."),
      notice("warn", "The master key is not in the file. Keep a copy of it elsewhere, or the secrets cannot be restored."),
      h("div", {}, h("a", { class: "button primary", href: "/api/v1/backup", download: `bulkhead-${today}.backup` }, icon("file"), "Download a backup"))),
    names.length > 0 && exportCard(names, today)), restoreCard());
}

/**
 * @param {string[]} names
 * @param {string} today
 */
function exportCard(names, today) {
  const chooser = select("exported", names);
  const link = h("a", { class: "button" }, icon("file"), "Download the profile");
  const point = () => Object.assign(link, { href: path`/api/v1/profiles/${chooser.value}/export`, download: `${chooser.value}-${today}.export` });
  chooser.addEventListener("change", point);
  point();
  return card({ title: "Export one profile" }, field("Profile to export", chooser, "Its settings, secrets, conversations, memory, skills, jobs and files."), h("div", {}, link));
}

function restoreCard() {
  const chooser = h("input", { type: "file", name: "file", required: true });
  const result = h("div", { class: "stack tight", hidden: true });
  const name = (/** @type {string} */ key) => h("input", { name: key, autocapitalize: "off", autocomplete: "off", spellcheck: false });
  return card({ title: "Restore one profile as a paused copy" }, form({
    submit: "Restore",
    async action({ profile = "", as = "" }) {
      result.hidden = true;
      fill(result, report(await call("POST", path`/import?profile=${profile.trim()}&as=${as.trim()}`, chooser.files?.[0] ?? new Blob())));
      result.hidden = false;
    },
  },
  field("Backup or export", chooser, ["To restore everything, stop the server and run ", h("code", {}, "bulkhead restore"), "."]),
  field("Profile in the file", name("profile"), "Not needed if the file holds only one."),
  field("Name of the copy", name("as"), "Needed if the profile's own name is taken. Nothing is replaced.")), result);
}

/** @param {Copy} copy */
function report({ name, grants_left_out: grants, bot_tokens_left_out: tokens }) {
  const leftOut = (/** @type {string} */ why, /** @type {string[] | null} */ names) => Boolean(names?.length) && notice("info", `Left out, since ${why}: ${names?.join(", ")}.`);
  return [
    notice("good", "The copy is paused, with its bots and jobs. ", h("a", { href: inProfile(name, "health") }, `Open ${name}`)),
    leftOut("another profile runs that bot", tokens), leftOut("they reach beyond the profile", grants),
  ];
}
