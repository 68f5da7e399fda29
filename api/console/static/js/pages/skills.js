// The list of a profile's skills.
import { getAll, path } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { count, when } from "../lib/format.js";
import { keepLive } from "../lib/live.js";
import { button, card, empty, pageHeader, table, tabs } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { createSkill } from "./skills_form.js";
import { marks, originOf, showSkill } from "./skills_one.js";

/** @import { View } from "../lib/view.js" */
/** @import { Skill } from "./skills_one.js" */

/** @param {View} view */
export async function show(view) {
  const { root, profile, rest, query, signal } = view;
  await useStyles("skills");
  if (rest[0]) {
    return showSkill(view, rest[0]);
  }
  const archived = query.has("archived");
  const here = inProfile(profile, "skills");
  const search = h("input", { type: "search", class: "skill-search", "aria-label": "Find a skill", placeholder: "Find a skill" });
  const list = h("div", { class: "stack" });
  const live = await keepLive(list, signal, {
    load: () => /** @type {Promise<Skill[]>} */ (getAll(path`/profiles/${profile}/skills`, { signal, query: { state: archived ? "archived" : "" } })),
    draw(skills, { limit, more }) {
      search.hidden = skills.length === 0;
      if (search.hidden) {
        return archived
          ? empty("skill", "Nothing is archived", "Skills that you or the curator put away wait here, and can be restored.")
          : empty("skill", "No skills yet", ["Write one here, ask the agent to save what it has learned, or run ", h("code", {}, `bulkhead skill import ${profile} FOLDER`), "."]);
      }
      const sought = search.value.toLowerCase().split(/\s+/);
      const found = skills.filter(({ name, description }) => sought.every((word) => `${name} ${description}`.toLowerCase().includes(word)));
      return found.length
        ? [skillTable(profile, found.slice(0, limit)), more(found.length > limit)]
        : empty("search", "No skill matches", "Try fewer words.");
    },
  });
  search.addEventListener("input", live.redraw);
  fill(root,
    pageHeader("Skills", "Instructions that the agent loads when a task calls for them.", button("New skill", () => createSkill(view), { kind: "primary", icon: "plus" })),
    tabs([{ label: "In use", href: here, current: !archived }, { label: "Archived", href: `${here}?archived`, current: archived }]),
    card({}, search, list));
}

/**
 * @param {string} profile
 * @param {Skill[]} skills
 */
function skillTable(profile, skills) {
  return table([
    { title: "Skill", cell: ({ name, description }) => h("div", { class: "skill-title", "data-key": `skill ${name}` },
      h("a", { href: inProfile(profile, "skills", name) }, name), h("p", { class: "muted small" }, description)) },
    { title: "State", cell: marks },
    { title: "From", cell: originOf },
    { title: "Uses", number: true, cell: (skill) => count(skill.uses) },
    { title: "Last used", cell: (skill) => when(skill.last_used_at) },
  ], skills);
}
