// An admin makes a board, or changes its members and settings.
import { call, get, path, Problem } from "../lib/api.js";
import { confirmFirst, formDialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { field, select } from "../lib/form.js";
import { button } from "../lib/ui.js";
import { at } from "../lib/view.js";
import { counted, roles } from "./boards_types.js";

/** @import { Settings } from "./boards_types.js" */

const mostChoices = 60;

/**
 * @param {string | undefined} name Undefined for a new board.
 * @param {(name: string) => unknown} saved
 */
export async function editBoard(name, saved) {
  /** @type {[{items: string[]}, Settings]} */
  const [{ items: profiles }, board] = await Promise.all([get("/profile-names"), name ? get(path`/boards/${name}`) : { name: "", members: [] }]);
  const members = new Set(board.members);
  const orchestrator = select("orchestrator", []);

  function listOrchestrators(chosen = orchestrator.value) {
    fill(orchestrator, ["", ...[...members].sort()].map((value) => h("option", { value, selected: value === chosen }, value || "None")));
  }

  /** @param {Record<string, string>} values */
  async function action({ name: typed = "", failure_limit, max_running, claim_ttl, max_runtime, ...rest }) {
    const target = name ?? typed.trim();
    if (!name) {
      await checkNewName(target);
    }
    await call("PUT", path`/boards/${target}`, {
      ...board, ...rest, name: undefined, created_at: undefined, members: [...members],
      claim_ttl: claim_ttl?.trim() || undefined, max_runtime: max_runtime?.trim() || undefined,
      failure_limit: Number(failure_limit) || undefined, max_running: Number(max_running) || undefined,
    }).catch((error) => {
      throw placed(error, { claim_ttl, max_runtime });
    });
    await saved(target);
  }

  listOrchestrators(board.orchestrator);
  formDialog({ title: name ? `Settings of ${name}` : "New board", submit: name ? "Save" : "Create board", action, blame: { bad_name: "name" } },
    !name && field("Name", h("input", { name: "name", required: true, maxlength: 64, autocapitalize: "off", autocomplete: "off" }), "Lower-case letters, digits, - and _."),
    field("Description", h("textarea", { name: "description", rows: 2 }, board.description)),
    memberChoice(profiles, members, () => listOrchestrators()),
    field("Orchestrator", orchestrator, "The member whose model splits the tasks in triage."),
    h("details", {}, h("summary", {}, "Limits"), h("div", { class: "field-pairs" },
      field("Highest role", select("worker_role", roles, board.worker_role), "No task runs with more."),
      field("Tasks at once", h("input", { name: "max_running", type: "number", min: 1, value: board.max_running, placeholder: "32" })),
      field("Longest run", h("input", { name: "max_runtime", value: board.max_runtime, placeholder: "4h" }), "Such as 30m or 4h."),
      field("Failures in a row", h("input", { name: "failure_limit", type: "number", min: 1, value: board.failure_limit, placeholder: "2" }), "This many block a task."),
      field("Claim time", h("input", { name: "claim_ttl", value: board.claim_ttl, placeholder: "1m" }), "A worker that is silent for so long loses its task."),
    )),
    name && h("div", {}, button("Delete board", () => confirmDeletion(name), { kind: "danger", icon: "trash" })));
}

/**
 * Saving under a name that is taken would replace that board's members.
 * @param {string} name
 */
async function checkNewName(name) {
  if (!/^[a-z0-9][a-z0-9_-]*$/.test(name)) {
    throw new Problem(422, { code: "bad_name", detail: "use lower-case letters, digits, - and _, and start with a letter or digit" });
  }
  const taken = await get(path`/boards/${name}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (taken) {
    throw new Problem(409, { code: "bad_name", detail: "there is a board of that name already" });
  }
}

/**
 * Points a refusal at its field, which the server does not name.
 * @param {unknown} error
 * @param {Record<string, string | undefined>} durations
 */
function placed(error, durations) {
  if (error instanceof Problem) {
    const count = /^(failure_limit|max_running) (.*)/.exec(error.message);
    const unreadable = error.errors.find(({ message }) => message.includes("duration"));
    if (count) {
      error.errors = [{ path: count[1], message: `it ${count[2]}` }];
    } else if (unreadable) {
      unreadable.path = Object.entries(durations).find(([, text]) => !/^([\d.]+(ms|[smhd]))*$/.test(text?.trim() ?? ""))?.[0];
    }
  }
  return error;
}

/**
 * @param {string[]} profiles
 * @param {Set<string>} members It is changed in place.
 * @param {() => void} changed
 */
function memberChoice(profiles, members, changed) {
  const choices = h("div", { class: "member-choices" });
  const search = h("input", {
    type: "search", placeholder: "Find a profile", "aria-label": "Find a profile", hidden: profiles.length <= 12, oninput: list,
    onkeydown: (event) => event.key === "Enter" && event.preventDefault(),
  });

  /** @param {string} name */
  function toggle(name) {
    if (!members.delete(name)) {
      members.add(name);
    }
    changed();
  }

  function list() {
    const found = [...new Set([...members, ...profiles])].filter((name) => name.includes(search.value.trim().toLowerCase()));
    fill(choices,
      found.slice(0, mostChoices).map((name) => h("label", {}, h("input", { type: "checkbox", checked: members.has(name), onchange: () => toggle(name) }), h("span", {}, name))),
      found.length > mostChoices && h("p", {}, `Type to find ${counted(found.length - mostChoices, "other")}.`),
      found.length === 0 && h("p", {}, profiles.length ? "No profile has that in its name." : "There are no profiles yet."));
  }

  list();
  return h("fieldset", { class: "field members" }, h("legend", {}, "Members"), search, choices, h("p", {}, "Each member sees every task, and can give work to the others."));
}

/** @param {string} name */
function confirmDeletion(name) {
  confirmFirst(`Delete ${name}?`, "Its runs stop, and all of its tasks, comments and files are deleted for good.", "Delete for good", async () => {
    await call("DELETE", path`/boards/${name}`);
    location.assign(at("boards"));
  });
}
