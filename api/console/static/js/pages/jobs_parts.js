// What the list of jobs and a job's own page share.
import { call, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { badge, button, notice, toast } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";

/** @import { Live } from "../lib/live.js" */
/** @import { Tone } from "../lib/ui.js" */
/** @import { View } from "../lib/view.js" */
/**
 * @typedef {{id: string, cause: string, status: string, occurrences: number, late: boolean, started_at: string, session_id?: string,
 *   output?: string, error?: string, delivery: string, delivery_error?: string}} Run
 */
/**
 * @typedef {{id: string, name: string, state: string, schedule: string, timezone?: string, zone: string, prompt: string, skills?: string[], deliver: string,
 *   if_missed: string, timeout: string, next_run_at: string | null, next_times: string[], failures: number, last_run?: Run}} Job
 */

/** @type {Record<string, Tone>} */
const tones = { active: "good", paused: "warn", running: "info", succeeded: "good", failed: "bad", missed: "warn" };

/** @param {Job} job */
export function stateOf(job) {
  return badge(words(job.state), tones[job.state]);
}

/** @param {Run} run */
export function outcome(run) {
  return [badge(words(run.status), tones[run.status]), run.delivery === "failed" && badge("Not delivered", "bad")];
}

/** @param {View} view */
export function isOwner({ server }) {
  return server.token.role !== "chat";
}

/**
 * @param {View} view
 * @param {Job} job
 * @param {Live} live
 */
export function jobButtons({ profile }, job, live) {
  /** @type {(label: string, verb: string, done: string) => HTMLElement} */
  const act = (label, verb, done) => button(label, async () => {
    await call("POST", path`/profiles/${profile}/jobs/${job.id}/${verb}`);
    toast(done);
    await live.refresh();
  });
  return [
    job.state === "active" && act("Pause", "pause", "The job is paused."),
    job.state === "paused" && act("Resume", "resume", "The job is active again."),
    act("Run now", "run", "The run has started."),
  ];
}

/**
 * Says so if the profile itself keeps its jobs from running.
 * @param {View} view
 */
export async function stoppedNotice(view) {
  const state = isOwner(view) ? (await get(path`/profiles/${view.profile}/status`, { signal: view.signal })).state : "ready";
  return state !== "ready" && notice("warn", h("p", {}, `No job runs while this profile is ${state === "template" ? "a template" : words(state).toLowerCase()}. `,
    h("a", { href: inProfile(view.profile, "health") }, "See its health"), "."));
}

/** @param {string} deliver */
export function destination(deliver) {
  if (deliver === "local" || deliver === "origin") {
    return deliver === "local" ? "Only this job’s history" : "The chat where the job was made";
  }
  return deliver.includes(":") ? deliver : `The home chat on ${words(deliver)}`;
}

/**
 * @param {string[]} times
 * @param {string} timeZone
 */
export function timeList(times, timeZone) {
  const second = times.some((time) => new Date(time).getUTCSeconds()) ? "2-digit" : undefined;
  const format = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", second, timeZone });
  return h("ol", { class: "job-times" }, times.map((time) => h("li", {}, h("time", { datetime: time }, format.format(new Date(time))))));
}
