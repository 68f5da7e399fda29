// The columns and their cards, which can be dragged.
import { h } from "../lib/dom.js";
import { sentence, when } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, button, toastError } from "../lib/ui.js";
import { at } from "../lib/view.js";
import { arrange, holdFocus, keep, named } from "./boards_keep.js";
import { moveMenu, movesOf, whyNot } from "./boards_moves.js";
import { counted, finished, statuses } from "./boards_types.js";

/** @import { IconName } from "../lib/icons.js" */
/** @import { Board, Card, Column, Status } from "./boards_types.js" */

const cardsAtOnce = 30;
const mostCards = 600;

/** @param {Board} board */
export function newColumns(board) {
  const element = h("div", { class: "board-columns" });
  const jumps = h("nav", { class: "column-jumps", "aria-label": "Columns" });
  const columns = new Map(/** @type {Status[]} */ (Object.keys(statuses)).map((status) => [status, newColumn(status)]));
  /** @type {Card | undefined} */
  let dragged;

  /** @param {Card} [card] Left out when the drag ends. */
  function drag(card) {
    dragged = card;
    const targets = card ? movesOf(board, card).map(({ to }) => to) : [];
    columns.forEach(({ element }, status) => {
      element.classList.toggle("takes", targets.includes(status));
      element.classList.toggle("refuses", Boolean(card) && status !== card?.status && !targets.includes(status));
    });
  }

  /** @param {Status} status */
  async function drop(status) {
    const card = dragged;
    drag();
    if (card && card.status !== status) {
      const move = movesOf(board, card).find(({ to }) => to === status);
      await (move ? move.start() : Promise.reject(whyNot(card, status)));
    }
  }

  /** @param {Status} status */
  function newColumn(status) {
    const { title, about, tone } = statuses[status];
    const total = h("span", { class: "muted" });
    const list = h("ul");
    const more = button("Show more", showMore, { kind: "quiet" });
    const cutOff = h("p", { class: "muted small", hidden: true }, "Search to find the rest.");
    const element = h("section", {
      class: `board-column ${tone}`, "aria-label": title, "data-status": status,
      ondragover: (event) => dragged && event.preventDefault(),
      ondrop: (event) => {
        event.preventDefault();
        drop(status).catch(toastError);
      },
    }, h("h2", { title: about }, title, total), h("div", { class: "cards" }, list, more, cutOff));
    let limit = cardsAtOnce;

    async function showMore() {
      const before = list.children.length;
      limit = Math.min(mostCards, limit * 2);
      await board.refresh();
      list.children[before]?.querySelector("a")?.focus();
    }

    /** @param {Column} column */
    function show(column) {
      total.textContent = column.total.toLocaleString("en");
      element.classList.toggle("vacant", column.total === 0);
      more.hidden = column.total <= limit || limit === mostCards;
      cutOff.hidden = column.total <= limit || !more.hidden;
      keep(list, column.cards, ({ id }) => id, (card) => drawCard(board, card, drag));
      return element;
    }

    return { element, show, limit: () => limit };
  }

  return {
    element,
    jumps,
    dragging: () => Boolean(dragged),
    /** @param {boolean} archived */
    limits: (archived) => [...columns].map(([status, { limit }]) => `${status}:${archived || status !== "archived" ? limit() : 0}`).join(),
    /** @param {Column[]} found */
    show(found) {
      const restore = holdFocus(board.view.root);
      arrange(element, found.flatMap((column) => columns.get(column.status)?.show(column) ?? []));
      keep(jumps, found.filter(({ total }) => total > 0).map(({ status, total }) => ({ status, total })), ({ status }) => status, ({ status, total }) =>
        named(`jump ${status}`, h("button", {
          type: "button", class: `badge ${statuses[status].tone}`, onclick: () => columns.get(status)?.element.scrollIntoView({ block: "nearest", inline: "start" }),
        }, `${statuses[status].title} ${total.toLocaleString("en")}`)));
      restore();
    },
  };
}

/**
 * A link that opens a task over the board. With a modifier key it is an ordinary link.
 * @param {Board} board
 * @param {{id: string, title: string}} task
 */
export function taskLink(board, { id, title }) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (!event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      board.open(id);
    }
  }
  return named(`open ${id}`, h("a", { href: at("boards", board.settings.name, id), draggable: "false", dir: "auto", onclick }, title || id));
}

/**
 * @param {Board} board
 * @param {Card} card
 * @param {(card?: Card) => void} drag
 */
function drawCard(board, card, drag) {
  /** @type {(name: IconName, number: number, label: string) => Node | false} */
  const tally = (name, number, label) => number > 0 && h("span", { class: "tally", role: "img", title: label, "aria-label": label }, icon(name), number);
  const why = remark(card);
  const judge = card.in_review && card.reviewer;
  return h("li", {
    class: "task-card", draggable: "true", ondragend: () => drag(),
    ondragstart: (event) => {
      event.dataTransfer.setData("text/plain", card.id);
      event.dataTransfer.effectAllowed = "move";
      drag(card);
    },
  },
  h("div", { class: "head" }, h("h3", { class: "clamped" }, taskLink(board, card)),
    named(`move ${card.id}`, button(`Move ${card.title}`, () => moveMenu(board, card), { kind: "quiet", icon: "more", iconOnly: true }))),
  why && h("p", { class: `clamped small ${card.status === "blocked" ? "alarm" : "muted"}` }, sentence(why)),
  h("div", { class: "row muted small" },
    h("span", { class: "who" }, card.assignee || "Unassigned", judge && ` → ${judge}`),
    card.priority !== 0 && !finished(card) && badge(`Priority ${card.priority}`, card.priority > 0 ? "warn" : "plain"),
    tally("link", card.parents, `Depends on ${counted(card.parents, "task")}`), tally("chat", card.comments, counted(card.comments, "comment")),
    tally("file", card.artifacts, counted(card.artifacts, "file")), finished(card) && when(card.updated_at)));
}

/** @param {Card} card */
function remark({ status, reason, waiting, note, open_parents, assignee }) {
  switch (status) {
    case "todo":
      return `waits for ${counted(open_parents, "task")}`;
    case "running":
      return waiting || note;
    case "ready":
      return assignee ? waiting || reason : "";
    case "done":
    case "archived":
      return "";
    default:
      return reason || waiting;
  }
}
