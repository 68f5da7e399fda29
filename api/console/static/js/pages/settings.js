import { call, get, path, Problem } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { field } from "../lib/form.js";
import { sentence } from "../lib/format.js";
import { button, card, linkButton, notice, pageHeader, tabs } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { readDocument } from "./settings_document.js";
import { draftOf, dropDrafts } from "./settings_drafts.js";
import { settingsForm, settingsSummary } from "./settings_form.js";
import { yamlEditor } from "./settings_yaml.js";

/** @typedef {{state: string, reason?: string, missing?: string[], warnings?: string[], managed: boolean, config_error?: string}} Status */

/** @param {import("../lib/view.js").View} view */
export async function show({ root, profile, rest, signal, server }) {
  const asText = rest[0] === "yaml";

  /** @param {boolean} justSaved */
  async function draw(justSaved) {
    const [stored, status] = await Promise.all([readDocument(profile, signal), get(path`/profiles/${profile}/status`, { signal }), useStyles("settings")]);
    const writable = server.token.role === "admin" && !status.managed;
    const editing = { profile, stored, writable, justSaved, redraw };
    const parent = stored.document.extends;
    const typing = /** @type {HTMLInputElement | null} */ (root.querySelector("input:focus, textarea:focus"));
    fill(root,
      pageHeader("Settings",
        [writable ? "A change holds as soon as it is saved." : "You can read these, but not change them here.",
          parent && [" What is not set comes from ", h("a", { href: inProfile(parent, "settings") }, parent), "."]],
        writable && status.state !== "template" && linkButton("Connect a bot", inProfile(profile, "connect"), { icon: "plus" })),
      statusNotices(profile, status),
      tabs([
        { label: "Common settings", href: inProfile(profile, "settings"), current: !asText },
        { label: "All, as YAML", href: inProfile(profile, "settings", "yaml"), current: asText },
      ]),
      draftOf(profile, asText ? "form" : "yaml") && notice("warn", "The other tab has unsaved changes, which are not shown here."),
      h("div", { class: "stack settings" }, asText ? yamlEditor(editing) : writable ? settingsForm(editing) : settingsSummary(stored)),
      writable && !asText && card({ title: "Delete this profile", actions: button("Delete profile", () => askToDelete(profile), { kind: "danger", icon: "trash" }) },
        h("p", { class: "muted" }, "Its chats, memory, skills, files, secrets and tokens go with it.")));
    return typing;
  }

  /** @param {boolean} justSaved */
  async function redraw(justSaved) {
    const typing = await draw(justSaved);
    const same = typing && [...root.querySelectorAll("input"), ...root.querySelectorAll("textarea")].find(({ name }) => name === typing.name);
    (same ?? /** @type {HTMLElement | null} */ (root.querySelector("[type=submit]")))?.focus({ preventScroll: true });
    if (same && typing.selectionStart !== null) {
      same.setSelectionRange(typing.selectionStart, typing.selectionEnd);
    }
  }

  await draw(false);
}

/**
 * @param {string} profile
 * @param {Status} status
 */
function statusNotices(profile, { state, reason, missing = [], warnings = [], managed, config_error: refusal }) {
  return [
    managed && notice("info", "The server's ", h("code", {}, "--config"), " file manages this profile. Change it there, and send the server SIGHUP."),
    refusal && notice("bad", "The file's latest version was refused: ", h("span", { class: "verbatim" }, refusal)),
    state === "broken" && !refusal && reason && notice("bad", sentence(reason)),
    missing.length > 0 && notice("warn", `Waiting for ${missing.join(", ")}. `, h("a", { href: inProfile(profile, "secrets") }, "Go to Secrets")),
    ...warnings.map((warning) => notice("warn", sentence(warning))),
  ];
}

/** @param {string} profile */
function askToDelete(profile) {
  formDialog({
    title: `Delete ${profile}?`, submit: "Delete for good", blame: { wrong_name: "name" },
    async action({ name }) {
      if (name?.trim() !== profile) {
        throw new Problem(0, { code: "wrong_name", detail: `type ${profile} to confirm` });
      }
      await call("DELETE", path`/profiles/${profile}`);
      dropDrafts(profile);
      location.replace("/"); // afresh, since the menu still names it
    },
  },
  h("p", {}, "Its bots stop. Its chats, memory, skills, files, secrets and tokens are deleted, and this cannot be undone."),
  field("The profile's name", h("input", { name: "name", autocomplete: "off", autocapitalize: "off", required: true })));
}
