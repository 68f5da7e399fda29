// One job, with its history.
import { call, get, path } from "../lib/api.js";
import { confirmFirst } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { fullTime } from "../lib/format.js";
import { keepLive, transcriptButton } from "../lib/live.js";
import { markdown } from "../lib/markdown.js";
import { badge, button, card, empty, errorNotice, facts, notice, pageHeader, toast } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { editJob } from "./jobs_form.js";
import { destination, isOwner, jobButtons, outcome, stateOf, stoppedNotice, timeList } from "./jobs_parts.js";

/** @import { Listing } from "../lib/api.js" */
/** @import { Tone } from "../lib/ui.js" */
/** @import { View } from "../lib/view.js" */
/** @import { Job, Run } from "./jobs_parts.js" */

const outputLimit = 2000;

/** @type {Record<string, [string, Tone]>} */
const deliveries = { silent: ["Nothing to send", "plain"], pending: ["Sending", "info"], sent: ["Sent", "good"], unknown: ["May not have arrived", "warn"] };
/** @type {Record<string, string>} */
const causes = { schedule: "on schedule", request: "started by hand", tool: "started by the agent" };
/** @type {Record<string, string>} */
const reasons = { skipped: "The run before had not ended.", missed: "Its time passed while nothing could run.", running: "Waiting for the reply." };

/**
 * @param {View} view
 * @param {string} id
 */
export async function showJob(view, id) {
  const { root, profile, signal } = view;
  const route = path`/profiles/${profile}/jobs/${id}`;
  const stopped = await stoppedNotice(view);
  const remove = () => confirmFirst("Delete this job?", "Its history and transcripts are deleted with it.", "Delete", async () => {
    await call("DELETE", route);
    toast("The job is deleted.");
    location.replace(inProfile(profile, "jobs"));
  });
  await keepLive(root, signal, {
    load: (limit) => /** @type {Promise<[Job, Listing<Run>]>} */ (Promise.all([get(route, { signal }), get(`${route}/runs`, { signal, query: { limit } })])),
    busy: ([, runs]) => runs.items.some((run) => run.status === "running" || run.delivery === "pending"),
    draw: ([job, runs], live) => [
      pageHeader(job.name, h("a", { href: inProfile(profile, "jobs") }, "All jobs"), jobButtons(view, job, live),
        button("Edit", async () => editJob(view, (await get(path`/profiles/${profile}/jobs`, { signal, query: { limit: 1 } })).timezone, live.refresh, job)),
        button("Delete", remove, { kind: "danger" })),
      stopped,
      job.failures > 1 && notice("warn", `The last ${job.failures} runs have failed.`),
      h("div", { class: "grid" }, card({ title: "Schedule" }, details(job)), card({ title: "Prompt" }, h("p", { class: "verbatim job-prompt" }, job.prompt))),
      card({ title: "History" }, runs.items.length
        ? h("div", {}, runs.items.map((run, i) => runEntry(view, job, run, i === 0)))
        : empty("clock", "No runs yet", "Choose “Run now” to try the job without waiting."), live.more(runs.next !== null)),
    ],
  });
}

/** @param {Job} job */
function details(job) {
  return facts([
    ["State", stateOf(job)],
    ["Runs", job.schedule],
    ["Next runs", job.next_times.length > 0 && timeList(job.next_times, job.zone)],
    ["Time zone", job.zone],
    ["Reply goes to", destination(job.deliver)],
    ["Skills", job.skills?.join(", ")],
    ["If missed", job.if_missed === "skip" ? "Skip it" : "Run once, late"],
    ["Time limit", job.timeout],
  ]);
}

/**
 * @param {View} view
 * @param {Job} job
 * @param {Run} run
 * @param {boolean} open
 */
function runEntry(view, job, run, open) {
  const delivery = deliveries[run.delivery];
  const remarks = [causes[run.cause], run.late && "late", run.occurrences > 1 && `for ${run.occurrences} times`, run.output && [...run.output].length >= outputLimit && "reply shortened"];
  return h("details", { class: "job-run", "data-key": run.id, open },
    h("summary", {}, h("span", { class: "row" }, h("time", { datetime: run.started_at }, fullTime(run.started_at, job.zone)), outcome(run), delivery && badge(...delivery),
      h("span", { class: "muted small" }, remarks.filter(Boolean).join(", ")))),
    h("div", { class: "stack" },
      run.error && errorNotice(run.error),
      run.delivery_error && errorNotice(`The message was not delivered: ${run.delivery_error}`),
      run.output ? markdown(run.output) : !run.error && h("p", { class: "muted" }, reasons[run.status] ?? "The reply was empty."),
      run.session_id && isOwner(view) && h("div", {}, transcriptButton(view, run.session_id))));
}
