import { call, get, getAll, path } from "../lib/api.js";
import { confirmFirst } from "../lib/dialog.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { cut, keepLive } from "../lib/live.js";
import { badge, button, card, empty, pageHeader, table } from "../lib/ui.js";
import { askForFile, askForGrant, askForSecret } from "./secrets_dialogs.js";
import { readDocument, withValue, writeDocument } from "./settings_document.js";

/** @import { Child } from "../lib/dom.js" */
/** @typedef {{name: string, updated_at: string, overridden?: boolean}} Secret */
/** @typedef {{shared?: string, env?: string, file?: string, pass?: boolean}} Grant */
/** @typedef {{items: Secret[], more: boolean}} Secrets */

/** @param {string} name */
const named = (name) => h("span", { class: "mono breakable" }, name);

/** @param {import("../lib/view.js").View} view */
export async function show({ root, profile, query, signal, server }) {
  const { role } = server.token;
  const [maySet, isAdmin, readsGrants] = [role !== "viewer", role === "admin", role !== "owner"];
  const [ownRoute, sharedRoute] = [path`/profiles/${profile}/secrets`, "/secrets"];
  /** @type {{own: Secret[], shared: Secret[], grants: Map<string, Grant>}} */
  let all;

  const element = h("div", { class: "stack" });
  await useStyles("settings");
  const { refresh: reload } = await keepLive(element, signal, { seconds: Infinity, load: async (limit) => {
    const [status, own, shared, stored] = await Promise.all([
      get(path`/profiles/${profile}/status`, { signal }), getAll(ownRoute, { signal }),
      readsGrants ? getAll(sharedRoute, { signal }) : [], readsGrants ? readDocument(profile, signal) : undefined,
    ]);
    /** @type {[string, Grant][]} */
    const grants = Object.entries(stored?.document.secret_sources ?? {});
    all = { own, shared, grants: new Map(grants) };
    return { missing: status.missing ?? [], mayGrant: isAdmin && !status.managed, grants, own: cut(own, limit), shared: cut(shared, limit) };
  }, draw: /** @returns {Child} */ ({ missing, mayGrant, grants, own, shared }, live) => [
    missing.length > 0 && missingCard(missing),
    card({ title: "This profile's secrets" }, own.items.length > 0 ? secretTable(ownRoute, own, live)
      : empty("lock", "No secrets yet", "Model keys and bot tokens are kept here, encrypted. No other profile can read them.")),
    readsGrants && grantCard(grants, mayGrant),
    readsGrants && card({ title: "Shared secrets", actions: isAdmin && button("Add a shared secret", () => set(sharedRoute, "")) },
      h("p", { class: "muted" }, "One value for several profiles. A profile can read one only through a grant."),
      shared.items.length > 0 && secretTable(sharedRoute, shared, live)),
  ] });

  /**
   * @param {string} route
   * @param {string} name Empty to ask for one.
   */
  function set(route, name) {
    const shared = route === sharedRoute;
    askForSecret({ route, name, shared, taken: (shared ? all.shared : all.own).map((secret) => secret.name), done: reload });
  }

  /**
   * Sets the value where the profile will look for it.
   * @param {string} name
   */
  function supply(name) {
    const shared = all.grants.get(name)?.shared;
    set(shared ? sharedRoute : ownRoute, shared ?? name);
  }

  /** @param {string} name */
  function maySupply(name) {
    const grant = all.grants.get(name);
    return maySet && (!grant || Boolean(grant.shared));
  }

  /** @param {string[]} missing */
  function missingCard(missing) {
    return card({ title: "Missing" }, h("p", { class: "muted" }, "Part of this profile waits for these, and starts by itself once they are set."),
      missing.map((name) => {
        const grant = all.grants.get(name);
        return h("article", { class: "row apart waiting-item" },
          h("div", {}, named(name), grant && h("div", { class: "muted small" }, sourceOf(grant), " has no value.")),
          maySupply(name) && button("Set", () => supply(name), { kind: "primary" }));
      }));
  }

  /**
   * @param {string} route
   * @param {Secrets} secrets
   * @param {import("../lib/live.js").Live} live
   */
  function secretTable(route, { items, more }, live) {
    /** @param {string} name */
    const remove = (name) => confirmFirst(`Delete ${name}?`, "Whatever uses it stops until it is set again. The value cannot be brought back.", "Delete", async () => {
      await call("DELETE", route + path`/${name}`);
      await reload();
    });
    return h("div", { class: "stack" }, table([
      { title: "Name", cell: ({ name, overridden }) => h("div", { class: "row" }, named(name), overridden && badge("A grant wins over it", "warn")) },
      { title: "Last set", cell: (secret) => when(secret.updated_at) },
      { title: "", cell: ({ name }) => maySet && [button("Replace", () => set(route, name)), button("Delete", () => remove(name), { kind: "danger" })] },
    ], items), live.more(more));
  }

  /**
   * @param {string} name
   * @param {Grant | undefined} grant
   */
  async function setGrant(name, grant) {
    const { version, document } = await readDocument(profile);
    await writeDocument(profile, version, withValue(document, `secret_sources.${name}`, grant));
    await reload();
  }

  /**
   * @param {[string, Grant][]} grants
   * @param {boolean} mayGrant
   */
  function grantCard(grants, mayGrant) {
    /** @param {string} name */
    const revoke = (name) => confirmFirst(`Revoke the grant of ${name}?`, "The profile then uses its own secret of that name, if it has one.", "Revoke", () => setGrant(name, undefined));
    return card({ title: "Grants", actions: mayGrant && button("Add a grant", () => askForGrant(all.shared.map(({ name }) => name), setGrant)) },
      h("p", { class: "muted" }, "A grant lets this profile read a shared secret, or a variable or file on the server."),
      grants.length > 0 && table([
        { title: "Name", cell: ([name]) => named(name) },
        { title: "Comes from", cell: ([, grant]) => h("div", {}, sourceOf(grant), " ", grant.pass && badge("May go to the terminal")) },
        { title: "", cell: ([name]) => mayGrant && button("Revoke", () => revoke(name), { kind: "danger" }) },
      ], grants));
  }

  fill(root,
    pageHeader("Secrets", "Values can be set and replaced, but never read back.",
      maySet && [button("Import a .env file", () => askForFile(ownRoute, reload), { icon: "file" }), button("Add a secret", () => set(ownRoute, ""), { kind: "primary", icon: "plus" })]),
    element);
  const asked = query.get("set") ?? "";
  if (/^\w+$/.test(asked) && maySupply(asked) && !signal.aborted) {
    history.replaceState(null, "", location.hash.split("?")[0]);
    supply(asked);
  }
}

/** @param {Grant} grant */
function sourceOf({ shared, env, file }) {
  return [shared ? "The shared secret " : env ? "The server's variable " : "The server's file ", named(shared ?? env ?? file ?? "")];
}
