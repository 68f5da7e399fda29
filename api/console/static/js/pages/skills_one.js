// One skill: its files and its versions.
import { call, get, getAll, path } from "../lib/api.js";
import { confirmFirst } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, when, words } from "../lib/format.js";
import { keepLive } from "../lib/live.js";
import { markdown } from "../lib/markdown.js";
import { badge, button, card, facts, notice, pageHeader, table, toast } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { personName } from "./settings_parts.js";
import { editFile, mainFile, namesIn, removeFile, textOf } from "./skills_form.js";

/** @import { Live } from "../lib/live.js" */
/** @import { View } from "../lib/view.js" */
/** @import { Bundle } from "./skills_form.js" */
/**
 * @typedef {{name: string, description: string, state: string, origin: string, pinned?: boolean, version: number, template?: string,
 *   absorbed_into?: string, uses: number, last_used_at?: string, updated_at: string}} Skill
 */
/** @typedef {{version: number, action: string, author: string, created_at: string}} Version */
/** @typedef {(label: string, verb: string, done: string, body?: unknown) => HTMLElement} Act */

/** @type {Record<string, string>} */
const changes = { put: "Saved by a person", restore: "Restored", curate: "Changed by the curator", undo: "Curator’s change undone", create: "Made by the agent" };
const frontMatter = /^\s*---[ \t]*\r?\n[^]*?\n---[ \t]*(\r?\n|$)/;

/** @param {Skill} skill */
export function marks({ state, pinned }) {
  return h("div", { class: "row" }, badge(words(state), state === "active" ? "good" : state === "stale" ? "warn" : "plain"), pinned && badge("Pinned", "info"));
}

/** @param {Skill} skill */
export function originOf({ template, origin }) {
  return template ? `The template ${template}` : origin === "agent" ? "The agent" : "A person";
}

/**
 * @param {View} view
 * @param {string} name
 */
export async function showSkill(view, name) {
  const { root, profile, query, signal } = view;
  const route = path`/profiles/${profile}/skills/${name}`;
  const here = inProfile(profile, "skills", name);
  const wanted = Number(query.get("version"));
  /** @type {{skill: Skill & Bundle, versions: Version[], earlier?: Bundle} | undefined} */
  let known;

  async function load() {
    /** @type {Skill & Bundle} */
    const skill = await get(route, { signal });
    if (skill.template || skill.version === known?.skill.version) {
      return (known = { versions: [], ...known, skill });
    }
    const earlier = wanted && wanted !== skill.version ? await get(`${route}/versions/${wanted}`, { signal }) : undefined;
    return (known = { skill, earlier, versions: (await getAll(`${route}/versions`, { signal })).reverse() });
  }

  await keepLive(root, signal, {
    load,
    seconds: 120, // each load has all the files
    draw({ skill, versions, earlier }, live) {
      /** @type {Act} */
      const act = (label, verb, done, body) => button(label, async () => {
        await call("POST", `${route}/${verb}`, body);
        toast(done);
        return earlier ? location.assign(here) : live.refresh();
      });
      return [
        pageHeader(name, h("a", { href: inProfile(profile, "skills") }, "All skills"), !earlier && !skill.template && careButtons(route, skill, act, live)),
        skill.template && notice("info", `The template ${skill.template} shares this skill. Editing it here gives this profile a copy of its own.`),
        skill.absorbed_into && notice("info", h("p", {}, "It was merged into ", h("a", { href: inProfile(profile, "skills", skill.absorbed_into) }, skill.absorbed_into), ".")),
        earlier && notice("warn", h("p", {}, `This is version ${wanted}. `, h("a", { href: here }, "See the current one"), ".")),
        card({}, facts([
          ["Used for", skill.description], ["State", marks(skill)], ["From", originOf(skill)],
          ["Uses", skill.uses ? [`${count(skill.uses)}, last `, when(skill.last_used_at)] : "None yet"], ["Changed", when(skill.updated_at)],
        ])),
        files(view, name, earlier ?? skill, !earlier && skill.state !== "archived" && live),
        versions.length > 0 && card({ title: "Versions" }, versionTable(here, skill, versions.slice(0, live.limit), act), live.more(versions.length > live.limit)),
      ];
    },
  });
}

/**
 * @param {string} route
 * @param {Skill} skill
 * @param {Act} act
 * @param {Live} live
 */
function careButtons(route, skill, act, live) {
  if (skill.state === "archived") {
    return act("Restore", "restore", "The skill is in use again.");
  }
  /** @type {(done: string, method: string, to: string) => () => Promise<void>} */
  const change = (done, method, to) => async () => {
    await call(method, to);
    toast(done);
    await live.refresh();
  };
  return [
    skill.pinned ? act("Unpin", "unpin", "The pin is off.") : act("Pin", "pin", "Pinned. The curator leaves it alone."),
    skill.origin === "user" && button("Hand to the curator", () => confirmFirst("Hand this skill to the curator?",
      "It then counts as the agent’s: unless it is pinned, the curator may edit or merge it, and archives it after long disuse.", "Hand over",
      change("The curator has the skill.", "POST", `${route}/adopt`))),
    button("Archive", () => confirmFirst("Archive this skill?", "The agent no longer sees it, and a job that lists it fails. You can restore it at any time.", "Archive",
      change("The skill is archived.", "DELETE", route)), { kind: "danger" }),
  ];
}

/**
 * @param {View} view
 * @param {string} name
 * @param {Bundle} bundle
 * @param {Live | false} live False if the files cannot be changed.
 */
function files(view, name, bundle, live) {
  const instructions = (textOf(bundle, mainFile) ?? "").replace(frontMatter, "");
  const others = namesIn(bundle).filter((file) => file !== mainFile);
  /** @param {string} file */
  function entry(file) {
    const text = textOf(bundle, file);
    const body = h("div", { class: "stack tight" });
    const isExecutable = parseInt(bundle.modes?.[file] ?? "0", 8) & 0o100;
    // A file can have megabytes, so it is laid out only when opened.
    const open = () => body.childElementCount || body.append(
      text === undefined ? h("p", { class: "muted" }, "This file is not text.") : h("pre", { tabindex: 0 }, text),
      h("div", { class: "row" }, live && [
        text !== undefined && button("Edit the file", () => editFile(view, name, live.refresh, { file, text })),
        button("Remove the file", () => removeFile(view, name, live.refresh, file), { kind: "danger" }),
      ]));
    return h("details", { class: "skill-file", "data-key": `file ${file}`, ontoggle: open },
      h("summary", {}, h("span", { class: "mono" }, file), " ", isExecutable > 0 && badge("Executable")), body);
  }
  const edit = live && button("Edit", () => editFile(view, name, live.refresh, { file: mainFile, text: textOf(bundle, mainFile) ?? "" }));
  return [
    card({ title: mainFile, actions: edit }, instructions.trim() ? markdown(instructions) : h("p", { class: "muted" }, "It has no instructions yet.")),
    card({ title: "Other files", actions: live && button("Add a file", () => editFile(view, name, live.refresh), { icon: "plus" }) },
      others.length ? h("div", {}, others.map(entry)) : h("p", { class: "muted" }, "None. A skill can have scripts and references beside its instructions.")),
  ];
}

/**
 * @param {string} here
 * @param {Skill} skill
 * @param {Version[]} versions
 * @param {Act} act
 */
function versionTable(here, skill, versions, act) {
  return table([
    { title: "Version", cell: ({ version }) => h("a", { href: `${here}?version=${version}` }, `Version ${version}`) },
    { title: "Change", cell: ({ action }) => changes[action] ?? "Changed by the agent" },
    { title: "By", cell: ({ author }) => personName(author) },
    { title: "When", cell: (version) => when(version.created_at) },
    { title: "", cell: ({ version }) => (version === skill.version ? badge("Current") : act("Go back to this", "restore", `Version ${version} is back, as a new version.`, { version })) },
  ], versions);
}
