// The list of a profile's jobs.
import { get, getAll, path } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { keepLive } from "../lib/live.js";
import { button, card, empty, pageHeader, table } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { editJob } from "./jobs_form.js";
import { showJob } from "./jobs_one.js";
import { jobButtons, outcome, stateOf, stoppedNotice } from "./jobs_parts.js";

/** @import { Live } from "../lib/live.js" */
/** @import { View } from "../lib/view.js" */
/** @import { Job } from "./jobs_parts.js" */

const order = ["active", "paused", "done"];

/** @param {View} view */
export async function show(view) {
  const { root, profile, rest, signal } = view;
  await useStyles("jobs");
  if (rest[0]) {
    return showJob(view, rest[0]);
  }
  const route = path`/profiles/${profile}/jobs`;
  const list = h("div", { class: "stack" });
  const [stopped, live] = await Promise.all([stoppedNotice(view), keepLive(list, signal, {
    load: () => /** @type {Promise<Job[]>} */ (getAll(route, { signal })),
    busy: (jobs) => jobs.some((job) => job.last_run?.status === "running"),
    draw: (jobs, live) => card({}, jobs.length
      ? [jobTable(view, jobs, live), live.more(jobs.length > live.limit)]
      : empty("clock", "No jobs yet", "Add one here, or ask in a chat: “Remind me at five to call the bank.”")),
  })]);
  const create = async () => editJob(view, (await get(route, { signal, query: { limit: 1 } })).timezone, live.refresh);
  fill(root, pageHeader("Jobs", "Prompts that run on a schedule.", button("New job", create, { kind: "primary", icon: "plus" })), stopped, list);
}

/**
 * @param {View} view
 * @param {Job[]} jobs
 * @param {Live} live
 */
function jobTable(view, jobs, live) {
  const sorted = jobs.toSorted((a, b) => order.indexOf(a.state) - order.indexOf(b.state) || a.name.localeCompare(b.name));
  return table([
    { title: "Job", cell: (job) => h("span", { class: "job-name", "data-key": `name ${job.id}` }, h("a", { href: inProfile(view.profile, "jobs", job.id) }, job.name)) },
    { title: "State", cell: stateOf },
    { title: "Schedule", cell: (job) => job.schedule },
    { title: "Next run", cell: (job) => job.next_run_at && when(job.next_run_at) },
    { title: "Last run", cell: ({ last_run: run }) => h("div", { class: "row" }, run && outcome(run), h("span", { class: "muted small" }, when(run?.started_at))) },
    { title: "", cell: (job) => h("div", { class: "row job-buttons", "data-key": job.id }, jobButtons(view, job, live)) },
  ], sorted.slice(0, live.limit));
}
