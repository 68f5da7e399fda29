// The form for the usual settings. It writes only those that were edited.
import { Problem } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { form } from "../lib/form.js";
import { card, facts, table } from "../lib/ui.js";
import { controlFor } from "./settings_controls.js";
import { readDocument, same, valueAt, withValue, writeDocument } from "./settings_document.js";
import { openDraft } from "./settings_drafts.js";
import { fallbackOf, origin, sectionsOf, spoken } from "./settings_fields.js";

/** @import { Stored } from "./settings_document.js" */
/** @import { Editing } from "./settings_drafts.js" */
/** @import { Setting } from "./settings_fields.js" */

/** @type {Record<string, string>} Where the form shows a problem that the server has with a whole section. */
const fieldOfSection = { model: "model.provider", budget: "model.price.input" };

/** @param {Stored} stored */
export function settingsSummary(stored) {
  return sectionsOf(stored).map(({ title, settings }) => card({ title }, facts(settings.map((setting) => {
    const own = valueAt(stored.document, setting.path);
    const fallback = own === undefined ? fallbackOf(stored, setting.path, stored.document.model?.provider) : undefined;
    return [setting.label, h("span", { class: "verbatim" }, spoken(setting, own ?? fallback?.value), fallback && h("span", { class: "muted" }, ` (${origin(fallback.source)})`))];
  }))));
}

/** @param {Editing} editing */
export function settingsForm(editing) {
  const { base, edits, bar, update, close } = openDraft(editing, "form");
  const sections = sectionsOf(base);
  /** @param {string} path */
  const current = (path) => (path in edits ? edits[path] : valueAt(base.document, path));
  /** @type {(() => void)[]} */
  const refreshers = [];

  /** @param {Setting} setting */
  function control(setting) {
    const { path } = setting;
    const { element, showFallback } = controlFor(setting, current(path), (value) => {
      edits[path] = value;
      if (same(value, valueAt(base.document, path))) {
        delete edits[path];
      }
      update();
      refreshers.forEach((refresh) => refresh());
    });
    const refresh = () => showFallback(fallbackOf(editing.stored, path, current("model.provider")));
    refreshers.push(refresh);
    refresh();
    element.classList.toggle("wide", Boolean(setting.wide));
    return element;
  }

  /** @param {Stored} latest */
  async function writeOver(latest) {
    const sent = structuredClone(edits);
    const edited = Object.entries(sent).filter(([path]) => !botIsGone(latest, path))
      .reduce((tree, [path, value]) => withValue(tree, path, value), latest.document);
    try {
      await writeDocument(editing.profile, latest.version, edited);
    } catch (error) {
      if (error instanceof Problem) {
        error.errors = error.errors.map(({ path = "", message }) => ({ path: fieldOfSection[path] ?? path, message }));
      }
      throw error;
    }
    await close(sent);
  }

  async function save() {
    const latest = await readDocument(editing.profile);
    /** @param {string} path */
    const movedOn = (path) => !same(valueAt(latest.document, path), valueAt(base.document, path));
    // The model's settings make sense only together: one provider's key must not go to another's address.
    const editsModel = Object.keys(edits).some((path) => path.startsWith("model."));
    const clashes = sections.flatMap(({ settings }) => settings).filter(({ path }) =>
      (path in edits && (movedOn(path) || botIsGone(latest, path))) || (editsModel && path.startsWith("model.") && movedOn(path)));
    if (clashes.length === 0) {
      return writeOver(latest);
    }
    formDialog({ title: "Changed elsewhere meanwhile", wide: true, submit: "Save mine", action: () => writeOver(latest) },
      h("p", {}, "Someone else has changed these since you began. Nothing of yours is saved yet."),
      table([
        { title: "Setting", cell: ({ label }) => label },
        { title: "Theirs", cell: (setting) => h("span", { class: "verbatim" }, botIsGone(latest, setting.path) ? "The bot is removed, and stays so" : spoken(setting, valueAt(latest.document, setting.path))) },
        { title: "Yours", cell: (setting) => h("span", { class: "verbatim" }, setting.path in edits ? spoken(setting, edits[setting.path]) : "Not edited; theirs stays") },
      ], clashes));
  }

  return form({ submit: "Save", action: save, besides: bar },
    sections.map(({ title, settings }) => card({ title }, h("div", { class: "fields" }, settings.map(control)))));
}

/**
 * @param {Stored} latest
 * @param {string} path Of a setting.
 */
function botIsGone({ document }, path) {
  const [section, platform = ""] = path.split(".");
  return section === "channels" && !document.channels?.[platform];
}
