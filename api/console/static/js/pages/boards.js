// The list of boards, or one board.
import { get, path } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { badge, button, empty, pageHeader } from "../lib/ui.js";
import { at } from "../lib/view.js";
import { showBoard } from "./boards_board.js";
import { editBoard } from "./boards_settings.js";
import { counted, statuses } from "./boards_types.js";

/** @import { Listing } from "../lib/api.js" */
/** @import { Columns, Settings } from "./boards_types.js" */

const boardsAtOnce = 24;
const namesShown = 6;

/** @param {import("../lib/view.js").View} view */
export async function show(view) {
  await useStyles("boards");
  const { root, rest: [name], signal, server } = view;
  if (name) {
    return showBoard(view, name);
  }
  const isAdmin = server.token.role === "admin";
  const list = h("div", { class: "board-list" });
  const more = button("Show more", loadMore);
  let cursor = "";

  async function loadMore() {
    /** @type {Listing<Settings>} */
    const page = await get("/boards", { signal, query: { cursor, limit: boardsAtOnce } });
    const tiles = page.items.map((board) => tile(board, signal));
    list.append(...tiles);
    if (cursor) {
      tiles[0]?.focus();
    }
    cursor = page.next ?? "";
    more.hidden = !cursor;
  }

  await loadMore();
  const add = isAdmin && button("New board", () => editBoard(undefined, (made) => location.assign(at("boards", made))), { kind: "primary", icon: "plus" });
  const any = list.children.length > 0;
  fill(root, pageHeader("Boards", "Profiles on a board hand each other tasks, and work on them by themselves.", any && add),
    any ? [list, h("div", {}, more)] : h("div", { class: "card" }, isAdmin
      ? empty("board", "No boards yet", "Make one and choose its members. A task starts as soon as it is assigned to one of them.", add)
      : empty("board", "This profile is on no board", "An admin can add it to one.")));
}

/**
 * @param {Settings} board
 * @param {AbortSignal} signal
 */
function tile({ name, description, members }, signal) {
  const totals = h("div", { class: "row status-totals" });
  get(path`/boards/${name}/columns`, { signal, query: { limit: 0 } }).then((/** @type {Columns} */ { columns }) => {
    const filled = columns.filter(({ status, total }) => total > 0 && status !== "archived");
    fill(totals, filled.map(({ status, total }) => badge(`${statuses[status].title} ${total.toLocaleString("en")}`, statuses[status].tone)),
      filled.length === 0 && badge("No tasks"));
  }, () => fill(totals, badge("Its tasks could not be counted", "warn")));
  const others = members.length - namesShown;
  return h("a", { class: "card", href: at("boards", name) },
    h("h2", {}, name), description && h("p", { class: "clamped" }, description),
    h("p", { class: "muted small" }, members.slice(0, namesShown).join(", ") || "No members", others > 0 && ` and ${counted(others, "other")}`), totals);
}
