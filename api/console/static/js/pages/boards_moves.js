// What a person can do to a task's status.
import { call } from "../lib/api.js";
import { confirmFirst, dialog, formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/form.js";
import { button, notice, toast } from "../lib/ui.js";
import { memberField } from "./boards_forms.js";
import { holdFocus } from "./boards_keep.js";
import { finished, statuses } from "./boards_types.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Board, Movable, Status, Task } from "./boards_types.js" */
/** @typedef {{label: string, to?: Status, start: () => unknown}} Move */

/**
 * Returns the moves that the server allows in the task's state, the likeliest first.
 * @param {Board} board
 * @param {Movable} task
 * @returns {Move[]}
 */
export function movesOf(board, task) {
  const route = `${board.route}/tasks/${task.id}`;
  const { status, in_review: inReview, open_parents: waits } = task;
  const stopsRun = status === "running" && notice("warn", "This stops the run that is under way.");
  const queued = waits ? "todo" : "ready";

  /** @type {(verb: string, body?: unknown) => Promise<void>} */
  async function send(verb, body) {
    /** @type {Task} */
    const moved = await call("POST", `${route}/${verb}`, body).finally(board.refresh);
    toast(`Moved to ${statuses[moved.status].title}.`);
  }

  /** @type {(label: string, to: Status, verb: string, content: () => Child[], body?: unknown) => Move} */
  const asking = (label, to, verb, content, body) => ({
    label, to,
    start: () => returnTo(board, task, formDialog({ title: label, submit: label, action: (values) => send(verb, body ?? values) },
      h("p", { class: "muted clamped" }, task.title), stopsRun, ...content())),
  });
  /** @type {(label: string, name: string, required: boolean, hint?: string) => Child} */
  const text = (label, name, required, hint) => field(label, h("textarea", { name, required, rows: 4 }), hint);

  const archive = finished(task) ? { label: "Archive", to: /** @type {Status} */ ("archived"), start: () => send("archive") }
    : asking("Archive", "archived", "archive", () => [h("p", {}, "It cannot be taken up again. Tasks that wait for it go on without it, and unfinished ones that were made from it may be archived too.")]);
  if (finished(task)) {
    return [status === "done" ? archive : { label: "Delete", start: () => confirmDeletion(board, task) }];
  }
  return [
    status === "triage" && { label: "Take out of triage", to: /** @type {Status} */ (queued), start: () => send("edit", { triage: false }) },
    status === "blocked" && asking("Unblock", inReview && !waits ? "review" : queued, "unblock", () => [
      task.reason && notice("warn", h("p", { class: "verbatim" }, task.reason)), text("Answer", "answer", false, "Optional. The next run reads it.")]),
    inReview && asking("Approve", "done", "approve", () => [text("Comment", "comment", false, "Optional.")]),
    inReview && asking("Request changes", queued, "request-changes", () => [text("What must change", "reason", true)]),
    !inReview && asking("Complete", "done", "complete", () => [text("Result", "summary", false, "Optional. The tasks that wait for this one are given it.")]),
    !inReview && !waits && asking("Send to review", "review", "request-review", () => [
      text("Result", "summary", true), memberField(board, "Reviewer", "reviewer", task.reviewer ?? "", task.reviewer ? undefined : "A person")]),
    status !== "blocked" && status !== "triage" && asking("Block", "blocked", "block", () => [text("Reason", "reason", true, "It waits until someone unblocks it.")]),
    status !== "triage" && asking("Send to triage", "triage", "edit", () => [h("p", {}, board.settings.orchestrator
      ? `${board.settings.orchestrator} will split or rewrite it.` : "The board has no orchestrator, so it stays there until someone takes it out.")], { triage: true }),
    archive,
  ].flatMap((move) => move || []);
}

/**
 * Explains a move that movesOf does not offer.
 * @param {Movable} task
 * @param {Status} to
 */
export function whyNot(task, to) {
  if (finished(task)) {
    return "a finished task cannot be taken up again; make a new one";
  }
  if (to === "running") {
    return "a task starts by itself, once it is ready and its assignee is free";
  }
  if (to === "blocked") {
    return "a task in triage cannot be blocked; take it out of triage first";
  }
  if (to === "todo") {
    return "to make a task wait, open it and add a dependency";
  }
  if (task.open_parents) {
    return "it depends on unfinished tasks; finish those, or open it and remove them";
  }
  return task.status === "running" ? "it is running; to stop it, block it or assign it to another" : "its result is in review; unblock it, approve it or request changes";
}

/**
 * @param {Board} board
 * @param {Movable} task
 */
export function moveMenu(board, task) {
  const choices = movesOf(board, task).map(({ label, to, start }) => {
    const choice = button(label, () => {
      menu.close();
      return start();
    });
    choice.ariaLabel = label;
    choice.append(h("span", { class: "muted small" }, to && `→ ${statuses[to].title}`));
    return choice;
  });
  const menu = dialog({ title: "Move task" }, h("p", { class: "muted clamped" }, task.title), h("div", { class: "stack tight moves" }, choices));
  returnTo(board, task, menu);
  choices[0]?.focus();
}

/**
 * The control that opened a dialog may have been drawn again, in another column, by the time that it closes.
 * @param {Board} board
 * @param {Movable} task
 * @param {HTMLDialogElement} opened
 */
function returnTo(board, task, opened) {
  /** @type {HTMLElement} */
  const within = document.querySelector("dialog.task-view") ?? board.view.root;
  opened.addEventListener("close", holdFocus(within, `move ${task.id}`));
}

/**
 * @param {Board} board
 * @param {Movable} task
 */
function confirmDeletion(board, { id, title }) {
  confirmFirst("Delete this task?", `“${title}” is deleted for good, with its comments, history and files.`, "Delete for good", async () => {
    await call("DELETE", `${board.route}/tasks/${id}`);
    /** @type {HTMLDialogElement | null} */ (document.querySelector("dialog.task-view"))?.close();
    await board.refresh();
  });
}
