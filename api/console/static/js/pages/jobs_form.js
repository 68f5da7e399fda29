// The dialog that makes or changes a job.
import { call, get, path, Problem } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { fill, h, uniqueID } from "../lib/dom.js";
import { field, select } from "../lib/form.js";
import { sentence } from "../lib/format.js";
import { toast } from "../lib/ui.js";
import { destination, isOwner, timeList } from "./jobs_parts.js";

/** @import { View } from "../lib/view.js" */
/** @import { Job } from "./jobs_parts.js" */

const blame = {
  invalid_schedule: "schedule", invalid_timezone: "timezone", job_too_large: "prompt", skill_missing: "skills",
  invalid_chat: "chat", chat_not_routed: "chat", no_such_channel: "chat", no_home_chat: "deliver",
};
const otherChat = "other";
const typingPause = 150;

/**
 * @param {View} view
 * @param {string} profileZone
 * @param {() => Promise<void>} saved
 * @param {Job} [job]
 */
export async function editJob(view, profileZone, saved, job) {
  const jobs = path`/profiles/${view.profile}/jobs`;
  const schedule = h("input", { name: "schedule", required: true, autocomplete: "off", value: job?.schedule });
  const zones = h("datalist", { id: uniqueID() }, Intl.supportedValuesOf("timeZone").map((value) => h("option", { value })));
  const timezone = h("input", { name: "timezone", list: zones.id, autocomplete: "off", placeholder: profileZone, value: job?.timezone });
  const deliver = isOwner(view) && await deliveryFields(view, job?.deliver ?? "local");

  /** @param {Record<string, string>} values */
  async function action({ chat, ...values }) {
    if (values.deliver === otherChat) {
      values.deliver = chat ?? "";
    }
    // Only what was changed is sent, so that another's change to the rest stays.
    const before = new Map(Object.entries({ ...job, skills: job?.skills?.join(", ") }));
    const changed = Object.entries(values).filter(([name, value]) => value !== (before.get(name) ?? ""));
    const body = Object.fromEntries(changed.map(([name, value]) => [name, name === "skills" ? value.split(/[\s,]+/).filter(Boolean) : value]));
    await (job ? call("PATCH", `${jobs}/${job.id}`, body) : call("POST", jobs, body)).catch((error) => {
      throw placed(error);
    });
    toast(job ? "The job is saved." : "The job is scheduled.");
    await saved();
  }

  formDialog({ title: job ? "Edit the job" : "New job", submit: job ? "Save" : "Create", blame, action },
    field("Name", h("input", { name: "name", autocomplete: "off", placeholder: "Optional", value: job?.name })),
    field("Prompt", h("textarea", { name: "prompt", rows: 3, required: true }, job?.prompt), "What to do at each run. A run sees no chat history."),
    field("Schedule", schedule, "Such as “every weekday at 9am”, “every 30m”, “in 2h” or “0 9 * * 1-5”."),
    preview(view, schedule, timezone, profileZone, job),
    deliver,
    h("details", {}, h("summary", {}, "More options"), h("div", { class: "stack job-options" },
      field("Time zone", timezone, "Leave it empty to follow the profile’s."), zones,
      field("Skills", h("input", { name: "skills", autocomplete: "off", value: job?.skills?.join(", ") }), "Names with commas between. Each run gets their instructions."),
      field("If a run is missed", select("if_missed", [["catch_up", "Run once, late"], ["skip", "Skip it"]], job?.if_missed)),
      field("Time limit", h("input", { name: "timeout", autocomplete: "off", placeholder: "30m", value: job?.timeout })))));
}

/**
 * Two codes are shared by several fields, and their messages name the one at fault.
 * @param {unknown} error
 */
function placed(error) {
  if (error instanceof Problem && ["invalid_job", "job_not_allowed"].includes(error.code)) {
    const [word] = /\b(name|prompt|skills|timeout|deliver|more often)\b/.exec(error.message) ?? [];
    error.errors = word ? [{ path: word === "more often" ? "schedule" : word, message: error.message }] : [];
  }
  return error;
}

/**
 * @param {View} view
 * @param {string} chosen
 */
async function deliveryFields({ profile, signal }, chosen) {
  const { channels = {} } = await get(path`/profiles/${profile}/status`, { signal });
  const isOther = chosen.includes(":");
  const known = [...new Set(["local", ...Object.keys(channels), isOther ? "local" : chosen])];
  const choices = known.map((value) => /** @type {[string, string]} */ ([value, destination(value)]));
  const choice = select("deliver", [...choices, [otherChat, "Another chat"]], isOther ? otherChat : chosen);
  const chat = h("input", { name: "chat", required: true, autocomplete: "off", value: isOther && chosen });
  const chatField = field("Chat", chat, "The platform and the chat’s id, such as telegram:1001.");
  const follow = () => (chatField.hidden = chat.disabled = choice.value !== otherChat);
  choice.addEventListener("change", follow);
  follow();
  return [field("Send the reply to", choice), chatField];
}

/**
 * Shows when the schedule would fire, as it is typed.
 * @param {View} view
 * @param {HTMLInputElement} schedule
 * @param {HTMLInputElement} timezone
 * @param {string} profileZone
 * @param {Job} [job]
 */
function preview({ signal }, schedule, timezone, profileZone, job) {
  const element = h("div", { class: "job-preview small", role: "status" });
  let latest = 0;

  async function describe() {
    const query = { spec: schedule.value.trim(), timezone: timezone.value.trim() || profileZone };
    if (!query.spec) {
      return h("p", { class: "muted" }, "The next runs show here as you type.");
    }
    // An interval that stays as it is counts from when it was written.
    const isUnchanged = job?.state === "active" && query.spec === job.schedule && query.timezone === job.zone;
    const { times } = isUnchanged ? { times: job.next_times } : await get("/schedule", { signal, query });
    return [h("p", { class: "muted" }, `${times.length === 1 ? "Runs once" : "Next runs"}, in ${query.timezone} time`), timeList(times, query.timezone)];
  }

  /** @param {number} attempt */
  async function update(attempt) {
    const content = attempt === latest && await describe().catch((error) => h("p", { class: "muted" }, sentence(error.message)));
    if (attempt === latest) {
      fill(element, content);
    }
  }

  for (const control of [schedule, timezone]) {
    control.addEventListener("input", () => setTimeout(update, typingPause, ++latest));
  }
  void update(latest);
  return element;
}
