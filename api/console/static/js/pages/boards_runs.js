// A task's runs with their transcripts, and its history. Each is read only while it is unfolded.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence, when, words } from "../lib/format.js";
import { growingTranscript } from "../lib/transcript.js";
import { badge, button, errorNotice } from "../lib/ui.js";
import { arrange } from "./boards_keep.js";

/** @import { Listing } from "../lib/api.js" */
/** @import { Tone } from "../lib/ui.js" */
/** @import { Board, Run, TaskEvent } from "./boards_types.js" */

const itemsAtOnce = 200;

/** @type {Record<string, Tone>} */
const tones = { running: "info", completed: "good", review_requested: "good", blocked: "warn", changes_requested: "warn", failed: "bad", timed_out: "bad", expired: "bad" };

/** @type {Record<string, string>} */
const happenings = {
  claimed: "Started a run", retaken: "Resumed its run", comment: "Commented", promoted: "Finished the last task that it waited for",
  linked: "Added a dependency", unlinked: "Removed a dependency", decomposed: "Split", released: "Put off",
};

/**
 * Reads a numbered list into a folded element, going on from where it last stopped.
 * @template {{seq: number}} T
 * @param {HTMLDetailsElement} fold
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {(item: T) => void} add
 */
function reader(fold, route, signal, add) {
  const trouble = h("div", { hidden: true });
  const more = button("Show more", read);
  let after = 0;
  more.hidden = true;

  async function read() {
    try {
      /** @type {Listing<T>} */
      const page = await get(route, { signal, query: { after, limit: itemsAtOnce } });
      for (const item of page.items.filter(({ seq }) => seq > after)) { // two reads may overlap
        after = item.seq;
        add(item);
      }
      more.hidden = !page.next;
      trouble.hidden = true;
    } catch (error) {
      fill(trouble, errorNotice(error));
      trouble.hidden = false;
    }
  }

  async function load() {
    if (fold.open && more.hidden) {
      await read();
    }
  }

  fold.addEventListener("toggle", load);
  return { load, foot: h("div", {}, trouble, more) };
}

/**
 * @param {Board} board
 * @param {string} route The task's.
 */
export function runsOf(board, route) {
  const list = h("div", { class: "stack tight" });
  const element = h("section", { class: "stack tight", hidden: true }, h("h3", { class: "label" }, "Runs"), list);
  /** @type {Map<string, ReturnType<typeof newRun>>} */
  const shown = new Map();
  return {
    element,
    follow: () => Promise.all([...shown.values()].map((run) => run.follow())),
    /** @param {Run[]} runs */
    show(runs) {
      element.hidden = runs.length === 0;
      arrange(list, runs.map((run) => {
        const one = shown.get(run.id) ?? newRun(board, `${route}/runs/${run.id}/transcript`, run);
        shown.set(run.id, one);
        return one.show(run);
      }));
    },
  };
}

/**
 * @param {Board} board
 * @param {string} route The transcript's.
 * @param {Run} run
 */
function newRun({ view: { server: { token }, signal } }, route, run) {
  const head = h("div", { class: "stack tight" });
  const fold = h("details", {}, h("summary", {}, "Transcript"));
  const { element: transcript, add } = growingTranscript();
  const { load, foot } = reader(fold, route, signal, add);
  fold.append(transcript, foot);
  const element = h("article", { class: "run" }, head,
    token.role === "admin" || token.profile === run.profile ? fold : h("p", { class: "muted small" }, `Only admins and the owners of ${run.profile} can read its transcript.`));
  let drawn = "";
  return {
    // A run's last messages are stored just after its outcome.
    follow: () => (!run.ended_at || Date.now() - Date.parse(run.ended_at) < 10_000 ? load() : undefined),
    /** @param {Run} latest */
    show(latest) {
      const { outcome, profile, review, error, summary, note, started_at, ended_at } = (run = latest);
      const said = error || summary || note;
      if (drawn !== outcome + said) {
        drawn = outcome + said;
        fill(head,
          h("div", { class: "row" }, badge(words(outcome), tones[outcome]), h("strong", {}, profile, review && " (review)"),
            h("span", { class: "muted small" }, when(started_at), ended_at && ` · took ${duration(Date.parse(ended_at) - Date.parse(started_at))}`)),
          said && h("p", { class: error ? "verbatim" : "clamped muted" }, error ? sentence(error) : said));
        void load();
      }
      return element;
    },
  };
}

/** @param {number} milliseconds */
function duration(milliseconds) {
  const seconds = Math.max(1, Math.round(milliseconds / 1000));
  return seconds < 120 ? `${seconds} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/**
 * @param {string} route The task's.
 * @param {AbortSignal} signal
 */
export function historyOf(route, signal) {
  const list = h("ol", { class: "history" });
  const element = h("details", {}, h("summary", { class: "label" }, "History"), list);
  const { load, foot } = reader(element, `${route}/events`, signal, (/** @type {TaskEvent} */ { kind, actor, at, text }) => {
    list.append(h("li", {}, h("p", {}, happenings[kind] ?? words(kind), h("span", { class: "muted small" }, ` · ${actor} · `, when(at))),
      text && kind !== "claimed" && kind !== "retaken" && h("p", { class: "muted small clamped" }, text)));
  });
  element.append(foot);
  return { element, load };
}
