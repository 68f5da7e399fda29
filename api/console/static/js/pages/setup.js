// Makes a profile: a provider, a key and a real call, and then its chat.
import { get } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { field, form, select } from "../lib/form.js";
import { button, card, notice, pageHeader } from "../lib/ui.js";
import { inProfile } from "../lib/view.js";
import { profileNames } from "../shell.js";
import { makeProfile, plainInput, secretInput } from "./setup_steps.js";

/** @typedef {{provider: string, title: string, base_url?: string, key_secret?: string, example_model?: string, keys_page?: string}} Provider */
/** @typedef {{name: string, description?: string, timezone: string, provider?: string, model?: string, key_secret?: string}} Template */

const offline = "echo";
const ownKeySecret = "MODEL_KEY"; // for a provider that has no usual name for its key

/** @param {import("../lib/view.js").View} view */
export async function show({ root, signal }) {
  /** @type {[{providers: Provider[], templates: Template[]}, string[], unknown]} */
  const [{ providers, templates }, names] = await Promise.all([get("/set-up", { signal }), profileNames(), useStyles("setup")]);
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const templateChoice = select("extends", [["", "No template"], ...templates.map(({ name }) => name)]);
  const timezone = plainInput("timezone", ownZone);
  const choices = h("fieldset", { class: "tiles", onchange: askForModel }, h("legend", {}, "Model provider"), providers.map(tile));
  const modelFields = h("div", { class: "stack" });
  const usualAddress = h("div");
  const progress = h("span", { class: "muted", role: "status" });
  let untested = false;
  const skip = button("Save without a test", () => {
    untested = true;
    questions.requestSubmit();
    queueMicrotask(() => (untested = false));
  }, { kind: "quiet" });

  const chosenTemplate = () => templates.find(({ name }) => name === templateChoice.value);
  const chosenProvider = () => /** @type {Provider} */ (providers[[...choices.querySelectorAll("input")].findIndex(({ checked }) => checked)]);

  /** Makes the fields anew, so that one provider's key never goes to another. */
  function askForModel() {
    const template = chosenTemplate();
    const provider = chosenProvider();
    const address = plainInput("model.base_url", provider.key_secret ? "" : provider.base_url, { type: "url", required: !provider.key_secret, placeholder: provider.base_url ?? "http://127.0.0.1:8000/v1" });
    choices.hidden = Boolean(template?.provider);
    usualAddress.hidden = choices.hidden || !provider.key_secret;
    fill(usualAddress, !usualAddress.hidden && field("API address", address, `Only for a proxy in front of ${provider.title}.`));
    fill(modelFields, template?.provider ? inheritedModel(template) : ownModel(provider, address));
    skip.hidden = true;
  }

  /** @param {Record<string, string>} values */
  async function make(values) {
    const tested = !untested;
    const name = values.name?.trim() ?? "";
    const key = values.key?.trim() ?? "";
    const template = chosenTemplate();
    const provider = chosenProvider();
    const keySecret = (template?.provider ? template.key_secret : provider.key_secret) ?? ownKeySecret;
    const model = template?.provider ? undefined : {
      provider: provider.provider, name: values["model.name"]?.trim(), base_url: values["model.base_url"]?.trim() || undefined, api_key_secret: key ? keySecret : undefined,
    };
    fill(progress, tested && "Asking the model…");
    try {
      await makeProfile({ name, extends: template?.name, timezone: timezone.value.trim() || undefined, model }, key ? [keySecret, key] : null, tested, () => (skip.hidden = false));
    } finally {
      fill(progress);
    }
    if (!signal.aborted) {
      location.assign(inProfile(name, "chat"));
    }
  }

  templateChoice.addEventListener("change", () => {
    const zone = chosenTemplate()?.timezone ?? "UTC";
    timezone.value = zone === "UTC" ? ownZone : zone;
    askForModel();
  });
  /** @type {HTMLFormElement} */
  const questions = form({ submit: "Test and start chatting", action: make, blame: { profile_exists: "name" }, besides: [progress, skip] },
    templates.length > 0 && field("Template", templateChoice, "The profile takes the template's settings, and follows later changes to them."),
    choices, modelFields,
    field("Profile name", plainInput("name", freeName(names), { required: true, maxlength: 64 }), "Lower-case letters, digits, - and _."),
    h("details", {}, h("summary", {}, "Advanced"), h("div", { class: "stack" }, field("Time zone", timezone, "For schedules and daily budgets."), usualAddress)));
  askForModel();
  root.classList.add("guided");
  fill(root,
    names.length ? pageHeader("New profile", "A profile is one agent, with its own model, keys, memory and bots.")
      : pageHeader("Welcome to Bulkhead", "Choose a model for your first agent. Then chat with it, and connect it to Telegram, Discord or Slack."),
    card({}, questions),
    h("p", { class: "muted" }, "Coming from Hermes Agent? Bring your profiles with ", h("code", {}, "bulkhead import hermes DIR"), "."));
}

/**
 * @param {Provider} provider
 * @param {number} index
 */
function tile({ provider, title, key_secret: keySecret, base_url: address }, index) {
  const about = provider === offline ? "Offline, to try it out" : keySecret ? "With an API key" : address ? "On your machine" : "OpenAI-compatible";
  return h("label", { class: "tile", "aria-label": title },
    h("input", { type: "radio", name: "provider", value: provider, checked: index === 0 }), h("b", {}, title), h("span", { class: "muted small" }, about));
}

/**
 * @param {Provider} provider
 * @param {HTMLInputElement} address
 */
function ownModel({ provider, title, key_secret: keySecret, keys_page: keysPage, example_model: example }, address) {
  if (provider === offline) {
    return notice("info", "Echo repeats what you write, and needs no key. You can choose a real model later, in the settings.");
  }
  const model = field("Model", plainInput("model.name", example, { required: true }), keySecret ? `Any model that ${title} offers.` : "As the server names it.");
  if (keySecret) {
    return [field("API key", secretInput("key", true),
      ["It is stored encrypted, and never shown again. ", keysPage && h("a", { href: keysPage, target: "_blank", rel: "noreferrer" }, `Get a key from ${title}`)]), model];
  }
  return [field("Server address", address, "As seen from the machine that runs Bulkhead. It often ends in /v1."), model,
    field("API key", secretInput("key", false), "Leave it empty if the server takes none.")];
}

/** @param {Template} template */
function inheritedModel({ provider, model, description, key_secret: keySecret }) {
  return [
    notice("info", description && h("p", {}, description), h("p", {}, "The template's model is ", h("b", {}, model ?? provider), ".")),
    keySecret && field("API key", secretInput("key", true), "Each profile has its own. It is stored encrypted, and never shown again."),
  ];
}

/** @param {string[]} taken */
function freeName(taken) {
  let name = "assistant";
  for (let number = 2; taken.includes(name); number++) {
    name = `assistant-${number}`;
  }
  return name;
}
