import { call, get, getAll, path } from "../lib/api.js";
import { confirmFirst, dialog, formDialog } from "../lib/dialog.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { field, select } from "../lib/form.js";
import { when, words } from "../lib/format.js";
import { cut, keepLive } from "../lib/live.js";
import { badge, button, card, empty, notice, pageHeader, table, toast } from "../lib/ui.js";

/** @import { Child } from "../lib/dom.js" */
/** @typedef {{id: string, name: string, role: string, profile?: string, created_at: string}} Token */

/** @type {Record<string, string>} */
const roles = {
  chat: "Chats with one profile as a member, and sees only its own chats.",
  owner: "Runs one profile: all its chats, secrets, jobs, skills and people, but not its settings.",
  viewer: "Reads every profile's status and settings, but no chats.",
  metrics: "Reads /metrics, and nothing else.",
  admin: "Does everything, in every profile.",
};

/** @param {import("../lib/view.js").View} view */
export async function show({ root, signal, server }) {
  const element = h("div", { class: "stack" });
  await useStyles("settings");
  const { refresh: reload } = await keepLive(element, signal, { seconds: Infinity, load: async (limit) => {
    /** @type {Token[]} */
    const tokens = await getAll("/tokens", { signal });
    return cut(tokens.sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at)), limit);
  }, draw: /** @returns {Child} */ ({ items, more }, live) => card({}, items.length === 0
    ? empty("key", "No tokens yet", "Make one for each app or person, so that you can revoke it alone. The server's own admin token is not listed here.")
    : table([
      { title: "Name", cell: ({ id, name }) => h("div", { class: "breakable" }, name || h("span", { class: "muted" }, "No name"), " ", id === server.token.id && badge("Yours", "info")) },
      { title: "Role", cell: ({ role }) => badge(words(role), role === "admin" ? "warn" : "plain") },
      { title: "Profile", cell: ({ profile }) => profile ?? h("span", { class: "muted" }, "All") },
      { title: "Made", cell: (token) => when(token.created_at) },
      { title: "", cell: (token) => button("Revoke", () => revoke(token), { kind: "danger" }) },
    ], items), live.more(more)) });

  /** @param {Token} token */
  function revoke({ id, name }) {
    const consequence = id === server.token.id ? "You are signed in with it, and will be signed out." : "Whatever uses it is shut out at once. This cannot be undone.";
    confirmFirst(`Revoke ${name || "this token"}?`, consequence, "Revoke", async () => {
      await call("DELETE", path`/tokens/${id}`);
      await reload();
    });
  }

  async function make() {
    const role = select("role", Object.keys(roles).map((name) => [name, words(name)]));
    const profile = select("profile", (await get("/profile-names", { signal })).items, localStorage.getItem("profile") ?? "");
    const [meaning, profileField] = [h("span"), field("Profile", profile)];
    function explain() {
      fill(meaning, roles[role.value]);
      profileField.hidden = profile.disabled = !["chat", "owner"].includes(role.value);
    }
    role.addEventListener("change", explain);
    explain();
    const box = formDialog({
      title: "New token", submit: "Make token", blame: { profile_required: "profile", profile_not_found: "profile" },
      async action(values) {
        const { token } = await call("POST", "/tokens", values);
        box.close();
        showOnce(token);
        await reload();
      },
    },
    field("Name", h("input", { name: "name", required: true, maxlength: 200, autocomplete: "off" }), "Who or what it is for."),
    field("Role", role, meaning), profileField);
  }

  fill(root, pageHeader("Tokens", "A token lets an app use the API, or a person sign in here.", button("New token", make, { kind: "primary", icon: "plus" })), element);
}

/** @param {string} token */
function showOnce(token) {
  /** @type {HTMLInputElement} */
  const text = h("input", { class: "mono", readonly: true, value: token, onfocus: () => text.select() });
  async function copy() {
    text.focus();
    // Over plain HTTP a page has no clipboard.
    const copied = await navigator.clipboard?.writeText(token).then(() => true, () => false);
    toast(copied || document.execCommand("copy") ? "Copied." : "It is selected; copy it with your keyboard.");
  }
  const box = dialog({ title: "Your new token" },
    notice("warn", "Copy it now. It is not shown again."),
    field("Token", text, ["Sign in with it, or send it as ", h("code", {}, "Authorization: Bearer TOKEN"), "."]),
    h("div", { class: "row end" }, button("Done", () => box.close()), button("Copy", copy, { kind: "primary", icon: "copy" })));
}
