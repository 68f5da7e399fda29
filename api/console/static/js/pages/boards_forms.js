// Making a task, editing it and making it wait for another.
import { call, get } from "../lib/api.js";
import { dialog, formDialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { field, select } from "../lib/form.js";
import { button, errorNotice, region, toast } from "../lib/ui.js";
import { roles, statusBadge, statuses } from "./boards_types.js";

/** @import { Board, Columns, Task } from "./boards_types.js" */

const blame = { invalid_priority: "priority", invalid_skills: "skills" };

/**
 * @param {Board} board
 * @param {string} label
 * @param {string} name
 * @param {string} chosen It is offered even if it has left the board.
 * @param {string} [nobody] The words for choosing none, if that is possible.
 */
export function memberField(board, label, name, chosen, nobody) {
  const names = [...new Set([nobody ? "" : chosen, ...board.settings.members, chosen])];
  return field(label, select(name, names.map((value) => [value, value || (nobody ?? "")]), chosen));
}

/**
 * @param {Board} board
 * @param {Partial<Task>} task
 */
function taskFields(board, { title, body, assignee = "", reviewer = "", priority = 0, skills = [] }) {
  return [
    field("Title", h("input", { name: "title", required: true, value: title, autocomplete: "off" })),
    field("Details", h("textarea", { name: "body", rows: 6 }, body), "The worker sees nothing of your chats, so say all that it needs. Markdown works."),
    h("div", { class: "field-pairs" },
      memberField(board, "Assignee", "assignee", assignee, "Nobody yet"), memberField(board, "Reviewer", "reviewer", reviewer, "No review"),
      field("Priority", h("input", { name: "priority", type: "number", min: -1000, max: 1000, value: priority }), "Higher goes first."),
      field("Skills", h("input", { name: "skills", value: skills.join(", "), autocapitalize: "off" }), "The assignee's, to load first.")),
  ];
}

/** @param {Record<string, string>} values */
function typed({ priority, skills = "", ...rest }) {
  return { ...rest, priority: Number(priority), skills: skills.split(/[\s,]+/).filter(Boolean) };
}

/** @param {Board} board */
export function createTask(board) {
  const { members, orchestrator } = board.settings;
  // A second try after a lost answer must not make a second task.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");

  /** @param {Record<string, string>} values */
  async function action(values) {
    /** @type {Task} */
    const made = await call("POST", `${board.route}/tasks`, { ...typed(values), triage: "triage" in values, idempotency_key: key });
    await board.refresh();
    toast(`Added to ${statuses[made.status].title}.`);
  }

  formDialog({ title: "New task", submit: "Create task", action, blame },
    taskFields(board, { assignee: members.length === 1 ? members[0] : "" }),
    field("Put it in triage first", h("input", { name: "triage", type: "checkbox" }),
      orchestrator ? `${orchestrator} splits it into steps and assigns them.` : "It does not start until someone takes it out."));
}

/**
 * @param {Board} board
 * @param {Task} task
 */
export function editTask(board, task) {
  /** @param {Record<string, string>} values */
  async function action(values) {
    // What someone else has changed meanwhile stays, and the role is set only on purpose.
    const changes = Object.entries(typed(values)).filter(([name]) => values[name] !== before.get(name));
    if (changes.length > 0) {
      await call("POST", `${board.route}/tasks/${task.id}/edit`, Object.fromEntries(changes));
      await board.refresh();
    }
  }

  const element = formDialog({ title: "Edit task", submit: "Save", action, blame }, taskFields(board, task),
    field("Role", select("role", roles, task.role), "The most that it runs with. Raise it only if you trust all that others have written on it."),
    task.status === "running" && h("p", { class: "muted small" }, "A new assignee or role stops the run under way. Other changes count from the next run."));
  const before = new FormData(element.querySelector("form") ?? undefined);
}

/**
 * @param {Board} board
 * @param {Task} task
 */
export function addDependency(board, task) {
  const search = h("input", { type: "search", placeholder: "Part of a title, or an id", "aria-label": "Find a task", maxlength: 100, oninput: () => found.reload() });
  const refusal = h("div");
  const taken = new Set([task.id, ...(task.parents ?? []).map(({ id }) => id), ...(task.children ?? [])]);

  /** @param {string} parent */
  async function link(parent) {
    try {
      await call("PUT", `${board.route}/tasks/${task.id}/parents/${parent}`);
      await board.refresh();
      box.close();
    } catch (error) {
      fill(refusal, errorNotice(error));
    }
  }

  const found = region(async () => {
    /** @type {Columns} */
    const { columns } = await get(`${board.route}/columns`, { query: { q: search.value.trim(), limit: 8, limits: "archived:0" } });
    const choices = columns.flatMap(({ cards }) => cards).filter(({ id }) => !taken.has(id)).map(({ id, title, status }) => {
      const choice = button(title, () => link(id));
      choice.ariaLabel = title;
      choice.append(statusBadge(status));
      return choice;
    });
    return h("div", { class: "stack tight moves choices" }, choices, choices.length === 0 && h("p", { class: "muted" }, "No other task matches."));
  });
  const box = dialog({ title: "Add a dependency" },
    h("p", { class: "muted" }, "This task waits for the one that you choose, and is given its result.", task.status === "running" && " An unfinished one stops the run under way."),
    search, refusal, found.element);
}
