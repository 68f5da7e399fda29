import { call, getAll, getFirst, path } from "../lib/api.js";
import { confirmFirst } from "../lib/dialog.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { when, words } from "../lib/format.js";
import { cut, keepLive } from "../lib/live.js";
import { badge, button, card, empty, linkButton, pageHeader, table, toast } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { personName, twoLines } from "./settings_parts.js";

/** @import { Child } from "../lib/dom.js" */
/** @typedef {{person: string, name: string, code: string, state: string, role?: string, created_at: string, expires_at?: string}} Pairing */
/** @typedef {{id: string, person: string, tool: string, subject: string, reasons: string[] | null, created_at: string, expires_at: string}} Approval */
/** @typedef {{id: string, session?: string, holder: string, subject: string, created_at: string}} Standing */

/**
 * So that a new request never moves a button from under a finger.
 * @param {{created_at: string}} a
 * @param {{created_at: string}} b
 */
const oldestFirst = (a, b) => Date.parse(a.created_at) - Date.parse(b.created_at);

/** @param {Pairing} pairing */
const nameOf = ({ name, person }) => name || personName(person);

/** @param {import("../lib/view.js").View} view */
export async function show({ root, profile, signal, server }) {
  const base = path`/profiles/${profile}`;
  const element = h("div", { class: "stack" });
  await useStyles("settings");
  const { refresh: reload } = await keepLive(element, signal, { seconds: 2, load: async (limit) => {
    /** @type {[Pairing[], Approval[], {items: Standing[], more: boolean}]} */
    const [pairings, approvals, standing] = await Promise.all([
      getAll(`${base}/pairings`, { signal }), getAll(`${base}/approvals`, { signal }), getFirst(`${base}/standing-approvals`, limit, { signal }),
    ]);
    pairings.sort(oldestFirst);
    return {
      requests: pairings.filter(({ state }) => state === "pending"),
      paired: cut(pairings.filter(({ state }) => state !== "pending").reverse(), limit),
      approvals: approvals.sort(oldestFirst), standing,
    };
  }, draw: /** @returns {Child} */ ({ requests, paired, approvals, standing }, live) => [
    card({ title: "Asking to be let in" }, requests.length > 0
      ? [h("p", { class: "muted" }, "Anyone can use any name, so check the code with them. Guests only chat, members have some tools, owners all."), ...requests.map(request)]
      : empty("people", "Nobody is waiting", "A stranger who writes to this profile's bot gets a code, and appears here.")),
    approvals.length > 0 && card({ title: "Commands that wait for approval" }, approvals.map(approval)),
    card({ title: "Paired" }, paired.items.length > 0 ? pairedTable(paired.items) : h("p", { class: "muted" }, "Nobody yet. Those whom the settings list by id need no pairing."),
      live.more(paired.more)),
    card({ title: "Standing approvals" }, standing.items.length > 0 ? standingTable(standing.items)
      : h("p", { class: "muted" }, "None. A command that you allow for a chat, or always, is listed here."), live.more(standing.more)),
  ] });

  /**
   * Reloads also after a refusal, since someone else may have been quicker.
   * @param {string} method
   * @param {string} route
   * @param {unknown} body
   * @param {string} outcome
   */
  async function act(method, route, body, outcome) {
    try {
      await call(method, base + route, body);
      toast(outcome);
    } finally {
      await reload();
    }
  }

  /** @param {Pairing} pairing */
  function request(pairing) {
    const { person, code } = pairing;
    /** @param {string} role */
    const approve = (role) => act("POST", "/pairings/approve", { code, role }, `${nameOf(pairing)} is in, as ${role}.`);
    return h("article", { class: "waiting-item row apart" },
      twoLines([h("strong", {}, h("bdi", {}, nameOf(pairing))), " ", h("code", {}, code)], [personName(person), " · asked ", when(pairing.created_at)]),
      h("div", { class: "row decisions" },
        button("Let in as guest", () => approve("guest"), { kind: "primary" }),
        button("As member", () => approve("member")),
        button("As owner", () => confirmFirst(`Make ${nameOf(pairing)} an owner?`,
          "An owner uses every tool, approves risky commands and lets others in.", "Make owner", () => approve("owner"))),
        button("Deny", () => act("POST", "/pairings/deny", { code }, `${nameOf(pairing)} is denied.`), { kind: "danger" })));
  }

  /** @param {Approval} waiting */
  function approval({ id, person, subject, reasons, expires_at: expires }) {
    /** @param {string} decision */
    const decide = (decision) => () => act("POST", path`/approvals/${id}`, { decision }, decision === "deny" ? "Denied." : "Allowed.");
    return h("article", { class: "waiting-item stack tight" },
      h("pre", { class: "verbatim" }, subject),
      h("div", { class: "row apart" },
        twoLines(words((reasons ?? []).join("; ")), [personName(person), " · expires ", when(expires)]),
        h("div", { class: "row decisions" },
          button("Allow once", decide("once"), { kind: "primary" }), button("For this chat", decide("session")),
          button("Always", decide("always")), button("Deny", decide("deny"), { kind: "danger" }))));
  }

  /** @param {Pairing[]} pairings */
  function pairedTable(pairings) {
    /** @param {Pairing} pairing */
    const end = (pairing) => act("DELETE", path`/pairings/${pairing.person}`, undefined, `${nameOf(pairing)} can ask for a new code.`);
    return table([
      { title: "Person", cell: (pairing) => twoLines(nameOf(pairing), pairing.name && personName(pairing.person)) },
      { title: "Role", cell: ({ state, role = "" }) => (state === "denied" ? badge("Denied", "bad") : badge(words(role), role === "owner" ? "warn" : "plain")) },
      { title: "Asked", cell: (pairing) => when(pairing.created_at) },
      { title: "", cell: (pairing) => (pairing.state === "denied" ? button("Lift denial", () => end(pairing)) : button("Revoke", () =>
        confirmFirst(`Revoke ${nameOf(pairing)}?`, "Their running turn stops, and their waiting messages are dropped.", "Revoke", () => end(pairing)), { kind: "danger" })) },
    ], pairings);
  }

  /** @param {Standing[]} standing */
  function standingTable(standing) {
    return table([
      { title: "Command", cell: ({ subject }) => h("span", { class: "mono verbatim" }, subject) },
      { title: "For", cell: ({ holder, session }) => twoLines(holder === "owners" ? "Owners" : personName(holder), session ? "In one chat" : "In every chat") },
      { title: "Since", cell: (approved) => when(approved.created_at) },
      { title: "", cell: ({ id }) => button("Ask again", () => act("DELETE", path`/standing-approvals/${id}`, undefined, "That command needs approval again.")) },
    ], standing);
  }

  fill(root, pageHeader("People", "Who is paired with this profile's bots, and what may run unasked.",
    server.token.role === "admin" && linkButton("Edit the lists of ids", inProfile(profile, "settings"))), element);
}
