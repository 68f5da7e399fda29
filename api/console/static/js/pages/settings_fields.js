// The settings that the form offers, and what each is when the document leaves it out.
import { words } from "../lib/format.js";

/** @import { Stored } from "./settings_document.js" */

/**
 * @typedef {object} Setting
 * @property {string} path
 * @property {string} label
 * @property {"prose" | "number" | "ids" | "switch" | "toolsets" | "zone"} [kind] One line of text, or a choice, if left out.
 * @property {[value: string, label: string][]} [choices]
 * @property {string} [hint]
 * @property {string} [unset] What it means to have no value at all.
 * @property {boolean} [wide]
 */
/** @typedef {{title: string, settings: Setting[]}} Section */

/** @type {[name: string, label: string][]} */
export const toolsets = [
  ["terminal", "Terminal"], ["file", "Files"], ["web", "Web"], ["memory", "Memory"], ["session_search", "Past chats"],
  ["skills", "Skills"], ["delegation", "Delegation"], ["cronjob", "Jobs"], ["kanban", "Boards"], ["browser", "Browser"],
];

/**
 * @param {Stored} stored
 * @returns {Section[]}
 */
export function sectionsOf({ document, providers }) {
  const cap = /** @type {const} */ ({ kind: "number", unset: "No cap" });
  const price = /** @type {const} */ ({ kind: "number", hint: "US dollars for a million tokens." });
  return [
    { title: "General", settings: [
      { path: "description", label: "Description", hint: "A note on what this profile is for." },
      { path: "timezone", label: "Time zone", kind: "zone", hint: "For jobs, and for the budget's days." },
      { path: "soul", label: "Soul", kind: "prose", wide: true, hint: "The agent's standing instructions: who it is and how it answers." },
    ] },
    { title: "Model", settings: [
      { path: "model.provider", label: "Provider", choices: providers.map(({ provider }) => [provider, provider]) },
      { path: "model.name", label: "Model" },
      { path: "model.base_url", label: "Address", hint: "Of the provider's API. The key is sent there." },
      { path: "model.api_key_secret", label: "Name of the key's secret", unset: "No key", hint: "The key itself goes under Secrets." },
      { path: "model.price.input", label: "Input price", ...price },
      { path: "model.price.output", label: "Output price", ...price },
    ] },
    { title: "Tools", settings: [
      { path: "toolsets", label: "Toolsets", kind: "toolsets", wide: true },
      { path: "approvals", label: "Risky commands", choices: [["ask", "Ask an owner first"], ["never", "Run without asking"]] },
      { path: "approval_timeout", label: "Wait for an approval", hint: "Such as 90s or 10m." },
    ] },
    { title: "Budget", settings: [
      { path: "budget.daily_tokens", label: "Tokens a day", ...cap },
      { path: "budget.monthly_tokens", label: "Tokens a month", ...cap },
      { path: "budget.daily_usd", label: "Dollars a day", ...cap, hint: "Needs the model's prices." },
      { path: "budget.monthly_usd", label: "Dollars a month", ...cap, hint: "Needs the model's prices." },
      { path: "budget.owner_top_up_percent", label: "Owners may add (%)", kind: "number", unset: "Nothing", hint: "A share of each cap, until it resets." },
    ] },
    ...Object.keys(document.channels ?? {}).map(botSection),
  ];
}

/**
 * @param {string} platform
 * @returns {Section}
 */
function botSection(platform) {
  const people = /** @type {const} */ ({ kind: "ids", unset: "Nobody" });
  /** @type {Setting[]} */
  const settings = [
    { path: "owners", label: "Owners", ...people, hint: "User ids, with commas between. They use every tool, and approve." },
    { path: "members", label: "Members", ...people, hint: "They use the tools that members are allowed. * is everyone." },
    { path: "guests", label: "Guests", ...people, hint: "They chat, with no tools. * is everyone." },
    { path: "strangers", label: "Anyone else", choices: [["pair", "May ask to be let in"], ["ignore", "Is ignored"]] },
    { path: "require_mention", label: "In groups, answer only when addressed", kind: "switch" },
    { path: "busy", label: "A message during an answer", choices: [["queue", "Waits its turn"], ["interrupt", "Stops the answer"], ["steer", "Joins the answer"]] },
    { path: "streaming", label: "Show answers as they are written", kind: "switch" },
    { path: "tool_progress", label: "Show which tools run", kind: "switch", unset: "No" },
    { path: "allow_bots", label: "Answer other bots", kind: "switch", unset: "No" },
    { path: "home_chat", label: "Home chat", hint: "The id of the chat for notices. /sethome overrides it." },
  ];
  return { title: `${words(platform)} bot`, settings: settings.map((setting) => ({ ...setting, path: `channels.${platform}.${setting.path}` })) };
}

/**
 * What holds if the document leaves a setting out.
 * @param {Stored} stored
 * @param {string} path
 * @param {string | undefined} ownProvider
 * @returns {{value: any, source: string} | undefined}
 */
export function fallbackOf({ inherited, providers }, path, ownProvider) {
  const found = inherited.find((value) => value.path === path);
  if (!path.startsWith("model.") || path === "model.provider") {
    return found;
  }
  // A template's model counts only under the same provider.
  const theirs = inherited.find((value) => value.path === "model.provider")?.value;
  if (found && (!ownProvider || !theirs || ownProvider === theirs)) {
    return found;
  }
  const preset = providers.find(({ provider }) => provider === ownProvider);
  const value = { "model.base_url": preset?.base_url, "model.api_key_secret": preset?.api_key_secret }[path];
  return value ? { value, source: "default" } : undefined;
}

/** @param {string} source */
export function origin(source) {
  return source === "default" ? "default" : `from ${source}`;
}

/**
 * A value in words.
 * @param {Setting} setting
 * @param {any} value
 * @returns {string}
 */
export function spoken({ kind, choices, unset = "None" }, value) {
  if (typeof value === "boolean") {
    return value ? "Yes" : "No";
  }
  /** @param {unknown} item */
  const label = (item) => (kind === "toolsets" ? toolsets : choices)?.find(([name]) => name === item)?.[1] ?? item;
  return [value ?? []].flat().map(label).join(", ") || unset;
}
