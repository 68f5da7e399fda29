// One run of the curator, with the buttons that decide on its changes.
import { call, path, Problem } from "../lib/api.js";
import { confirmFirst } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { fullTime, sentence } from "../lib/format.js";
import { transcriptButton } from "../lib/live.js";
import { markdown } from "../lib/markdown.js";
import { badge, button, card, errorNotice, notice, toast } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { diff } from "./curator_diff.js";

/** @import { Live } from "../lib/live.js" */
/** @import { Tone } from "../lib/ui.js" */
/** @import { View } from "../lib/view.js" */
/** @typedef {{skill: string, action: string, into?: string, unread?: string, diff?: string}} Change */
/**
 * @typedef {{id: string, status: string, cause: string, dry_run: boolean, started_at: string, transitions: {skill: string, to: string}[], candidates?: string[],
 *   transcript?: string, summary?: string, change_set?: string, changes?: Change[], references?: {kind: string, id: string, after: string[]}[], error?: string}} Report
 */

/** @type {Record<string, [string, Tone]>} */
const results = {
  running: ["Running", "info"], failed: ["Failed", "bad"], proposed: ["Waiting for you", "warn"], applied: ["Applied", "good"],
  rejected: ["Rejected", "plain"], undone: ["Undone", "plain"], previewed: ["Dry run", "plain"],
};
/** @type {Record<string, string>} */
const moves = { stale: " is marked as stale, since it has gone unused.", archived: " is archived, since it has long gone unused.", active: " is active again." };

/** @param {Report} run */
export function resultOf(run) {
  return badge(...(results[run.change_set ?? run.status] ?? [run.dry_run ? "Dry run" : "Done", "plain"]));
}

/** @param {Report} run */
export function summaryOf({ changes = [], transitions }) {
  const done = [...changes.map(({ action }) => action), ...transitions.map(({ to }) => to)];
  const counts = Object.entries({ merge: "merged", edit: "edited", create: "new", stale: "stale", archived: "archived", active: "active again" })
    .map(([kind, label]) => ({ label, size: done.filter((other) => other === kind).length }));
  return counts.filter(({ size }) => size).map(({ label, size }) => `${size} ${label}`).join(", ") || "None";
}

/**
 * @param {string} profile
 * @param {string} name
 */
export function skillLink(profile, name) {
  return h("a", { class: "verbatim", href: inProfile(profile, "skills", name) }, name);
}

/**
 * @param {View} view
 * @param {Report} run
 * @param {Live} live
 */
export function report(view, run, live) {
  const { profile } = view;
  const { changes = [], references = [], transitions } = run;
  const title = `${run.change_set === "proposed" ? "Proposal" : "Run"} of ${fullTime(run.started_at)}`;
  const element = card({ title, actions: [resultOf(run), ...decisions(view, run, live)] },
    run.status === "running" && notice("info", "The review is under way. You can leave this page."),
    run.error && errorNotice(run.error),
    run.summary && markdown(run.summary),
    run.status === "done" && !changes.length && h("p", { class: "muted" }, run.candidates?.length ? "The review found nothing to merge or edit." : "No skill was reviewed."),
    transitions.length + references.length > 0 && h("ul", { class: "curator-moves" },
      transitions.map(({ skill, to }) => h("li", {}, skillLink(profile, skill), moves[to])),
      references.map(({ kind, id, after }) => h("li", {}, `The ${kind} ${id} followed the merge, to ${after.join(", ")}.`))),
    changes.map((one) => change(run, one, run.change_set === "proposed" && changes.length > 1 && acceptOnly(view, run, one, live))),
    run.transcript && run.status !== "running" && h("div", {}, transcriptButton(view, run.transcript)));
  element.dataset.key = `${run.id} ${run.change_set}`; // so that the focus never moves from Accept to Undo
  return element;
}

/**
 * @param {Report} run
 * @param {Change} change
 * @param {HTMLElement | false} accept
 */
function change(run, { skill, action, into, unread, diff: text = "" }, accept) {
  const heading = action === "merge" ? `Merge ${skill} into ${into}` : `${action === "create" ? "Create" : "Edit"} ${skill}`;
  return h("details", { class: "curator-change", "data-key": `${run.id} ${skill}`, open: true },
    h("summary", {}, heading),
    h("div", { class: "stack tight" },
      action === "merge" && h("p", { class: "muted" }, `This archives ${skill}. Check that ${into} has whatever you need of the lines below.`),
      unread && notice("warn", `The review did not read ${unread} before it chose this merge.`),
      diff(text), accept));
}

/**
 * @param {View} view
 * @param {Report} run
 * @param {Change} change
 * @param {Live} live
 */
function acceptOnly({ profile }, run, { skill }, live) {
  return h("div", { class: "row" }, button(`Accept only ${skill}`, async () => {
    const { rest } = await call("POST", path`/profiles/${profile}/curator/runs/${run.id}/accept`, { only: [skill] }).finally(live.refresh);
    toast(rest ? "That is applied. The other changes are a proposal of their own." : "All the changes are applied, since they go together.");
  }), h("span", { class: "muted small" }, "A merge and the edits that it needs go together."));
}

/**
 * @param {View} view
 * @param {Report} run
 * @param {Live} live
 */
function decisions({ profile }, run, live) {
  /** @type {(verb: string, done: string, body?: unknown) => Promise<void>} */
  const decide = async (verb, done, body) => {
    try {
      await call("POST", path`/profiles/${profile}/curator/runs/${run.id}/${verb}`, body);
    } finally {
      await live.refresh(); // a refusal may mean that another owner has decided
    }
    toast(done);
  };
  const undone = "The skills are back as they were.";
  const undo = () => decide("undo", undone).catch((error) => {
    if (!(error instanceof Problem && error.code === "change_set_outdated")) {
      throw error;
    }
    const cause = error.message.replace(/; undo with force.*/, "");
    confirmFirst("Undo it anyway?", [...sentence(cause), " If you go on, later work stays among each skill’s versions."], "Undo anyway", () => decide("undo", undone, { force: true }));
  });
  if (run.change_set === "proposed") {
    return [
      button("Reject", () => decide("reject", "The proposal is closed.")),
      button("Accept", () => decide("accept", "The changes are applied."), { kind: "primary", icon: "check" }),
    ];
  }
  return run.change_set === "applied" ? [button("Undo", undo)] : [];
}
