// One board, which follows its log of events.
import { get, path, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { button, empty, errorNotice, linkButton, notice, pageHeader } from "../lib/ui.js";
import { at, every } from "../lib/view.js";
import { newColumns } from "./boards_columns.js";
import { createTask } from "./boards_forms.js";
import { ageTimes, holdFocus, keep } from "./boards_keep.js";
import { editBoard } from "./boards_settings.js";
import { taskDialog } from "./boards_task.js";

/** @import { Board, Columns, Settings } from "./boards_types.js" */

// Settings, progress notes, deletions and the reasons for waiting change without an event.
const fullReadEvery = 10_000;

/**
 * @param {import("../lib/view.js").View} view
 * @param {string} name
 */
export async function showBoard(view, name) {
  const { root, rest: [, firstTask], query, signal, server } = view;
  const route = path`/boards/${name}`;
  /** @type {Settings | null} */
  const settings = await get(route, { signal }).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (!settings) {
    fill(root, empty("board", "There is no such board", "It has been deleted, or your profile is not one of its members.", linkButton("All boards", at("boards"))));
    return;
  }
  /** @type {Board} */
  const board = { settings, route, view, refresh, open };
  const columns = newColumns(board);
  const add = () => button("New task", () => createTask(board), { kind: "primary", icon: "plus" });
  const about = h("span", { class: "clamped" });
  const trouble = h("div", { hidden: true });
  const blank = h("div", { class: "card", hidden: true }, empty("board", "No tasks yet", "Write one and assign it to a member. It starts at once, and moves across the board by itself.", add()));
  const noMatch = h("div", { hidden: true }, notice("plain", "No task matches."));
  const search = h("input", { type: "search", placeholder: "Find a task", "aria-label": "Find a task", maxlength: 100, value: query.get("q"), oninput: filter });
  const assignee = h("select", { "aria-label": "Assigned to", onchange: filter });
  const archived = h("input", { type: "checkbox", checked: query.has("archived"), onchange: filter });
  /** @type {ReturnType<typeof taskDialog> | undefined} */
  let shown;
  let [seq, readAt, latest, typing] = [0, 0, 0, 0];
  let reading = Promise.resolve();

  /** Changes the address without drawing the page again. */
  function address(id = shown?.id) {
    const given = Object.entries({ q: search.value.trim(), assignee: assignee.value, archived: archived.checked ? "1" : "" }).filter(([, value]) => value);
    return (id ? at("boards", name, id) : at("boards", name)) + (given.length ? `?${new URLSearchParams(given)}` : "");
  }

  function filter() {
    history.replaceState(null, "", address());
    clearTimeout(typing);
    typing = setTimeout(refresh, 150);
  }

  /** @param {string} id */
  function open(id) {
    if (location.hash !== address(id)) {
      history.pushState(null, "", address(id));
    }
    const before = shown;
    const opened = (shown = taskDialog(board, id));
    before?.element.close();
    opened.element.addEventListener("close", () => {
      if (shown === opened && !signal.aborted) {
        shown = undefined;
        history.pushState(null, "", address());
        holdFocus(root, `open ${id}`)();
      }
    });
  }

  function showSettings(chosen = assignee.value) {
    const { description, members } = board.settings;
    about.textContent = description || (members.length ? `Members: ${members.join(", ")}` : "It has no members, so no task can start.");
    keep(assignee, [...new Set(["", ...members, chosen])], String, (value) => h("option", { value }, value || "Anyone"));
    assignee.value = chosen;
  }

  /** Resolves once the page shows a read that began no earlier than this call. */
  async function refresh() {
    reading = read(++latest);
    for (let awaited; awaited !== reading;) {
      await (awaited = reading);
    }
  }

  /** @param {number} attempt */
  async function read(attempt) {
    const filters = { q: search.value.trim(), assignee: assignee.value };
    try {
      /** @type {[Columns, Settings]} */
      const [found, current] = await Promise.all([get(`${route}/columns`, { signal, query: { ...filters, limits: columns.limits(archived.checked) } }), get(route, { signal })]);
      if (attempt === latest && !columns.dragging()) {
        [seq, readAt, board.settings] = [found.seq, Date.now(), current];
        const anyTask = (all = archived.checked) => found.columns.some(({ status, total }) => total > 0 && (all || status !== "archived"));
        const filtered = Boolean(filters.q || filters.assignee);
        showSettings();
        trouble.hidden = true;
        noMatch.hidden = !filtered || anyTask();
        columns.element.hidden = !filtered && !anyTask(true);
        blank.hidden = !columns.element.hidden;
        columns.show(found.columns.filter(({ status }) => archived.checked || status !== "archived"));
        ageTimes();
      }
      await shown?.reload();
    } catch (error) {
      report(error);
    }
  }

  /** @param {unknown} error */
  function report(error) {
    readAt = 0;
    const gone = error instanceof Problem && error.code === "board_not_found";
    keep(trouble, [gone ? "this board has been deleted, or your profile has left it" : `what you see may be out of date: ${error instanceof Error ? error.message : error}`], String, errorNotice);
    trouble.hidden = false;
  }

  async function follow() {
    if (Date.now() - readAt > fullReadEvery || (await get(`${route}/events`, { signal, query: { after: seq, limit: 1 } })).items.length > 0) {
      await refresh();
    }
    await shown?.followRuns();
  }

  showSettings(query.get("assignee") ?? "");
  await refresh();
  signal.throwIfAborted();
  document.title = `${name} · ${document.title}`;
  root.classList.add("fill", "board-page");
  const header = pageHeader(name, about, server.token.role === "admin" && button("Board settings", () => editBoard(name, refresh), { icon: "settings" }), add());
  header.querySelector("h1")?.prepend(h("a", { href: at("boards") }, "Boards"), h("span", { class: "muted" }, " / "));
  fill(root, header, h("div", { class: "row board-filters" }, search, assignee, h("label", { class: "row" }, archived, "Archived")), trouble, noMatch, blank, columns.jumps, columns.element);
  if (firstTask) {
    open(firstTask);
  }
  every(signal, 1000, () => follow().catch(report));
}
