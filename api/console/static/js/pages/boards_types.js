// What the API says of boards, and the words for it.
import { words } from "../lib/format.js";
import { badge } from "../lib/ui.js";

/** @import { Tone } from "../lib/ui.js" */
/** @typedef {"triage" | "todo" | "ready" | "running" | "blocked" | "review" | "done" | "archived"} Status */
/**
 * @typedef {{name: string, members: string[], description?: string, orchestrator?: string, worker_role?: string,
 *   claim_ttl?: string, max_runtime?: string, failure_limit?: number, max_running?: number}} Settings
 * @typedef {{id: string, title: string, status: Status, assignee: string, reviewer?: string, priority: number,
 *   waiting?: string, reason?: string, in_review?: boolean, updated_at: string}} Common
 * @typedef {Common & {open_parents: number}} Movable
 * @typedef {Movable & {note?: string, parents: number, comments: number, artifacts: number}} Card
 * @typedef {{status: Status, total: number, cards: Card[]}} Column
 * @typedef {{seq: number, columns: Column[]}} Columns
 * @typedef {{id: string, title: string, status: Status}} Relative
 * @typedef {{seq: number, kind: string, actor: string, text?: string, at: string}} TaskEvent
 * @typedef {{id: string, outcome: string, profile: string, review?: boolean, summary?: string, error?: string, note?: string,
 *   started_at: string, ended_at?: string}} Run
 * @typedef {Common & {body?: string, summary: string, skills?: string[], role: string, created_by: string, created_at: string, runs: Run[],
 *   children?: string[], parents?: Relative[], step_of?: Relative[], comments?: TaskEvent[], artifacts?: {name: string, size: number}[]}} Task
 */
/**
 * @typedef {object} Board The open board, as its parts share it.
 * @property {Settings} settings
 * @property {string} route Below /api/v1.
 * @property {import("../lib/view.js").View} view
 * @property {() => Promise<void>} refresh Reads the board and any open task again.
 * @property {(id: string) => void} open Shows a task.
 */

/** @type {Record<Status, {title: string, tone: Tone, about: string}>} */
export const statuses = {
  triage: { title: "Triage", tone: "plain", about: "To be split or rewritten" },
  todo: { title: "Waiting", tone: "plain", about: "Waits for other tasks" },
  ready: { title: "Ready", tone: "info", about: "Can start" },
  running: { title: "Running", tone: "info", about: "A profile works on it" },
  blocked: { title: "Blocked", tone: "bad", about: "Needs a person" },
  review: { title: "Review", tone: "warn", about: "Its result is to be judged" },
  done: { title: "Done", tone: "good", about: "Finished" },
  archived: { title: "Archived", tone: "plain", about: "Put away" },
};

/** @type {[string, string][]} */
export const roles = ["owner", "member", "guest"].map((role) => [role, words(role)]);

/** @param {Status} status */
export function statusBadge(status) {
  return badge(statuses[status].title, statuses[status].tone);
}

/** @param {{status: Status}} task */
export function finished({ status }) {
  return status === "done" || status === "archived";
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
