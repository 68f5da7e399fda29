// One task, in a dialog over its board.
import { call, get, path, Problem } from "../lib/api.js";
import { dialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { form } from "../lib/form.js";
import { sentence, when, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { markdown } from "../lib/markdown.js";
import { fileSize } from "../lib/transcript.js";
import { button, empty, errorNotice, facts, loading, notice } from "../lib/ui.js";
import { taskLink } from "./boards_columns.js";
import { addDependency, editTask } from "./boards_forms.js";
import { holdFocus, keep, named } from "./boards_keep.js";
import { moveMenu, movesOf } from "./boards_moves.js";
import { historyOf, runsOf } from "./boards_runs.js";
import { finished, statusBadge } from "./boards_types.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Board, Columns, Movable, Relative, Task } from "./boards_types.js" */

/** @type {Map<string, string>} Comments that are half written, by task. */
const drafts = new Map();

/**
 * @param {Board} board
 * @param {string} id
 */
export function taskDialog(board, id) {
  const route = board.route + path`/tasks/${id}`;
  const { signal } = board.view;
  const [trouble, actions, state, body, result, details, relatives, files] = [part(), part(), part(), part(), part(), part(), part(), part()];
  const comments = h("div", { class: "stack comments" });
  const runs = runsOf(board, route);
  const history = historyOf(route, signal);
  const waiting = loading();
  const content = h("div", { class: "stack", hidden: true }, actions.element, state.element, h("div", { class: "task-layout" },
    h("div", { class: "stack" }, body.element, result.element, runs.element, section("Comments", comments, commentForm(board, id, route)), history.element),
    h("aside", { class: "stack" }, details.element, relatives.element, files.element)));
  const unsaved = () => [...content.querySelectorAll("textarea")].some(({ value }) => value.trim());
  const element = dialog({ title: "Task", wide: true, unsaved }, waiting, trouble.element, content);
  const heading = /** @type {HTMLElement} */ (element.querySelector("h2"));
  element.classList.add("task-view");
  heading.tabIndex = -1;
  heading.focus();
  let latest = 0;
  /** @type {Task} Parts that are not drawn again still act on the latest. */
  let task;

  /** @param {Relative[]} children */
  function show(children) {
    const open = !finished(task);
    const { status, reason, summary, parents = [], step_of: wholes = [], artifacts = [] } = task;
    const restore = holdFocus(element);
    if (heading.textContent !== task.title) {
      heading.textContent = task.title;
    }
    const likeliest = movesOf(board, movable(task)).filter(({ label }) => !open || /^(Unblock|Approve|Request changes|Take out)/.test(label)).map(({ label }) => label);
    actions.show([status, likeliest], () => h("div", { class: "row task-actions" }, statusBadge(status), h("div", { class: "row" },
      likeliest.map((label, i) => named(label, button(label, () => movesOf(board, movable(task)).find((move) => move.label === label)?.start(), { kind: open && i === 0 ? "primary" : undefined }))),
      open && named(`move ${id}`, button("Move", () => moveMenu(board, movable(task)))), open && named("edit", button("Edit or assign", () => editTask(board, task))))));
    state.show([status, reason, task.waiting], () => open && [
      reason && status !== "running" && notice(status === "blocked" ? "warn" : "plain", h("p", { class: "verbatim" }, sentence(reason))),
      task.waiting && notice("info", sentence(status === "todo" ? "it starts when the tasks that it depends on are finished" : task.waiting))]);
    body.show(task.body, () => section("Details", task.body ? markdown(task.body) : h("p", { class: "muted" }, "It has only its title.")));
    result.show(summary, () => summary && section("Result", h("div", { class: "result" }, markdown(summary))));
    details.show([task.assignee, task.reviewer, task.priority, task.skills, task.role], () => facts([
      ["Assignee", task.assignee || "Nobody"], ["Reviewer", task.reviewer], ["Priority", task.priority], ["Skills", task.skills?.join(", ")],
      ["Role", words(task.role)], ["Made by", task.created_by], ["Made", when(task.created_at)], ["Id", h("span", { class: "mono" }, task.id)]]));
    relatives.show([open, parents, children, wholes], () => [
      (open || parents.length > 0) && section("Depends on", parents.map((parent) => relative(board, parent, open && unlink(parent))),
        open && h("div", {}, named("depend", button("Add a dependency", () => addDependency(board, task), { kind: "quiet", icon: "plus" })))),
      children.length > 0 && section("Needed by", children.map((child) => relative(board, child))),
      wholes.length > 0 && section("A step of", wholes.map((whole) => relative(board, whole)))]);
    files.show(artifacts, () => artifacts.length > 0 && section("Files", artifacts.map(({ name, size }) => h("div", { class: "relative" }, icon("file"),
      named(`file ${name}`, h("a", { href: `/api/v1${route}${path`/artifacts/${name}`}`, download: name }, name)), h("span", { class: "muted small" }, fileSize(size))))));
    keep(comments, task.comments ?? [], ({ seq }) => String(seq), ({ actor, at, text = "" }) =>
      h("article", {}, h("p", { class: "small" }, h("strong", {}, actor), " ", h("span", { class: "muted" }, when(at))), markdown(text)));
    runs.show(task.runs);
    restore();
  }

  /** @param {Relative} parent */
  function unlink(parent) {
    return named(`unlink ${parent.id}`, button(`Do not wait for ${parent.title}`,
      () => call("DELETE", `${route}/parents/${parent.id}`).finally(board.refresh), { kind: "quiet", icon: "close", iconOnly: true }));
  }

  async function reload() {
    const attempt = ++latest;
    try {
      /** @type {Task} */
      const found = await get(route, { signal });
      /** @type {Pick<Columns, "columns">} */
      const { columns } = found.children ? await get(`${board.route}/columns`, { signal, query: { parent: id, limit: 200 } }) : { columns: [] };
      if (attempt !== latest) {
        return;
      }
      task = found;
      content.hidden = false;
      trouble.show("", () => false);
      show(columns.flatMap(({ cards }) => cards.map(({ id, title, status }) => ({ id, title, status }))));
      waiting.remove();
      await history.load();
    } catch (error) {
      const gone = error instanceof Problem && error.status === 404;
      content.hidden ||= gone;
      waiting.remove();
      trouble.show(String(error), () => (gone ? empty("search", "There is no such task", "It has been deleted, or it is on another board.") : errorNotice(error)));
    }
  }

  void reload();
  return { id, element, reload, followRuns: runs.follow };
}

/** A part of the view that is drawn again only when its data changes. */
function part() {
  const element = h("div", { class: "stack part" });
  /** @type {string | undefined} */
  let drawn;
  /** @type {(data: unknown, draw: () => Child) => void} */
  function show(data, draw) {
    const state = JSON.stringify([data]);
    if (state !== drawn) {
      drawn = state;
      fill(element, draw());
    }
  }
  return { element, show };
}

/**
 * @param {Task} task
 * @returns {Movable}
 */
function movable(task) {
  return { ...task, open_parents: (task.parents ?? []).filter((parent) => !finished(parent)).length };
}

/**
 * @param {string} title
 * @param {...Child} content
 */
function section(title, ...content) {
  return h("section", { class: "stack tight" }, h("h3", { class: "label" }, title), ...content);
}

/**
 * @param {Board} board
 * @param {Relative} task
 * @param {Child} [action]
 */
function relative(board, task, action) {
  return h("div", { class: "relative" }, taskLink(board, task), statusBadge(task.status), action);
}

/**
 * @param {Board} board
 * @param {string} id
 * @param {string} route
 */
function commentForm(board, id, route) {
  /** @type {HTMLTextAreaElement} */
  const box = h("textarea", {
    name: "text", rows: 2, required: true, "aria-label": "Your comment", placeholder: "Add a comment",
    oninput: () => drafts.set(id, box.value),
    onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && box.form?.requestSubmit(),
  });
  box.value = drafts.get(id) ?? "";

  async function action() {
    const text = box.value;
    await call("POST", `${route}/comments`, { text });
    // What was typed while it was on its way stays.
    box.value = box.value.startsWith(text) ? box.value.slice(text.length) : box.value;
    drafts.set(id, box.value);
    await board.refresh();
  }

  return form({ submit: "Comment", action }, box);
}
