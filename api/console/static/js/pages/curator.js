// What the curator proposes, what it looks after, and what it has done.
import { call, get, path } from "../lib/api.js";
import { h, useStyles } from "../lib/dom.js";
import { fullTime, when, words } from "../lib/format.js";
import { keepLive } from "../lib/live.js";
import { badge, button, card, empty, facts, pageHeader, table } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { report, resultOf, skillLink, summaryOf } from "./curator_report.js";

/** @import { Listing } from "../lib/api.js" */
/** @import { Live } from "../lib/live.js" */
/** @import { View } from "../lib/view.js" */
/** @import { Report } from "./curator_report.js" */
/** @typedef {{review: string, next_run_at?: string, proposals: string[], skills: {name: string, state: string, protected?: string}[]}} Overview */

const proposalsInFull = 5;
const largestPage = 1000;

/** @type {Record<string, string>} */
const modes = { propose: "Wait for you to accept them", apply: "Are applied at once, and can be undone", none: "None are made; unused skills are still put away" };

/** @param {View} view */
export async function show(view) {
  const { root, profile, rest: [id], signal } = view;
  const route = path`/profiles/${profile}/curator`;
  /** @type {(id: string) => Promise<Report>} */
  const reportOf = (id) => get(route + path`/runs/${id}`, { signal });
  await useStyles("curator");
  if (id) {
    await keepLive(root, signal, {
      load: () => reportOf(id),
      busy: (run) => run.status === "running",
      draw: (run, live) => [pageHeader("Curator’s report", h("a", { href: inProfile(profile, "curator") }, "Back to the curator")), report(view, run, live)],
    });
    return;
  }
  /** @type {Set<string>} */
  const proposals = new Set(); // once shown, one stays after it is decided, so that it can be undone
  await keepLive(root, signal, {
    async load(limit) {
      // In this order, a review that the list shows as ended has its proposal in the overview.
      /** @type {Listing<Report>} */
      const runs = await get(`${route}/runs`, { signal, query: { limit: Math.min(limit, largestPage) } });
      /** @type {Overview} */
      const overview = await get(route, { signal });
      overview.proposals.slice(0, proposalsInFull).forEach((open) => proposals.add(open));
      const shown = new Set([...runs.items.slice(0, 1).map((run) => run.id), ...proposals]);
      return { overview, runs, reports: await Promise.all([...shown].map(reportOf)) };
    },
    busy: ({ runs }) => runs.items.some((run) => run.status === "running"),
    draw: ({ overview, runs, reports }, live) => [
      pageHeader("Curator", "Tidies the skills that the agent made. It deletes nothing.", button("Review now", async () => {
        await call("POST", `${route}/runs`);
        await live.refresh();
      }, { kind: "primary" })),
      status(profile, overview, live),
      reports.map((run) => report(view, run, live)),
      runs.items.length
        ? card({ title: "All reports" }, history(profile, runs.items), live.more(runs.next !== null && live.limit < largestPage))
        : card({}, empty("merge", "No reports yet", "A review looks for skills that overlap or have gone unused, and shows its changes here.")),
    ],
  });
}

/**
 * @param {string} profile
 * @param {Overview} overview
 * @param {Live} live
 */
function status(profile, { review, next_run_at: next, proposals, skills }, live) {
  const cared = skills.filter((skill) => !skill.protected).length;
  const due = next && Date.parse(next) > Date.now() ? [when(next), ` (${fullTime(next)}), once the chats are quiet`] : "As soon as the chats are quiet";
  return card({},
    facts([
      ["Next run", next ? due : "Not scheduled. That takes a running profile with a skill that the agent made, or that you handed over."],
      ["Merges and edits", modes[review]],
      ["Open proposals", proposals.length],
    ]),
    skills.length > 0 && h("details", { "data-key": "skills" }, h("summary", {}, `Skills in its care: ${cared} of ${skills.length}`),
      table([
        { title: "Skill", cell: ({ name }) => skillLink(profile, name) },
        { title: "State", cell: ({ state }) => badge(words(state), state === "stale" ? "warn" : "good") },
        { title: "Curator", cell: (skill) => (skill.protected ? `Leaves it alone: ${skill.protected}` : "Looks after it") },
      ], skills.slice(0, live.limit)), live.more(skills.length > live.limit)));
}

/**
 * @param {string} profile
 * @param {Report[]} runs
 */
function history(profile, runs) {
  return table([
    { title: "Run", cell: ({ id, started_at: at }) => h("span", { "data-key": `link ${id}` }, h("a", { href: inProfile(profile, "curator", id) }, fullTime(at))) },
    { title: "Result", cell: resultOf },
    { title: "Changes", cell: summaryOf },
    { title: "Started", cell: ({ cause }) => (cause === "schedule" ? "On schedule" : "By hand") },
  ], runs);
}
