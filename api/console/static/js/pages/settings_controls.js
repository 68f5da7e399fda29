// The form's controls. One that is left empty shows what holds instead, and stands for no value.
import { fill, h, uniqueID } from "../lib/dom.js";
import { field, select } from "../lib/form.js";
import { button } from "../lib/ui.js";
import { origin, spoken, toolsets } from "./settings_fields.js";

/** @import { Setting } from "./settings_fields.js" */
/** @typedef {{value: any, source: string} | undefined} Fallback */
/** @typedef {{element: HTMLElement, showFallback: (fallback: Fallback) => void}} SettingControl */

/**
 * @param {Setting} setting
 * @param {any} value
 * @param {(value: unknown) => void} changed
 * @returns {SettingControl}
 */
export function controlFor(setting, value, changed) {
  if (setting.kind === "toolsets") {
    return toolsetBoxes(setting, value, changed);
  }
  return setting.choices || setting.kind === "switch" ? choice(setting, value, changed) : textBox(setting, value, changed);
}

/**
 * @param {Setting} setting
 * @param {Fallback} fallback
 */
function instead(setting, fallback) {
  if (!fallback && !setting.unset) {
    return "";
  }
  const text = spoken(setting, fallback?.value);
  const source = origin(fallback?.source ?? "default");
  return setting.kind === "prose" ? `(${source})\n${text}` : `${text} (${source})`;
}

/** @type {typeof controlFor} */
function textBox(setting, value, changed) {
  const { path, label, kind, hint } = setting;
  const zones = kind === "zone" && h("datalist", { id: uniqueID() }, Intl.supportedValuesOf("timeZone").map((zone) => h("option", { value: zone })));
  const box = kind === "prose" || String(value).includes("\n")
    ? h("textarea", { name: path, rows: kind === "prose" ? 7 : 2 })
    : h("input", { name: path, autocomplete: "off", autocapitalize: "off", spellcheck: "false", list: zones && zones.id, inputmode: kind === "number" && "decimal" });
  box.value = [value ?? []].flat().join(", ");
  box.addEventListener("input", () => {
    const text = box.value.trim();
    if (!text) {
      changed(undefined);
    } else if (kind === "ids") {
      changed(text.split(/[\s,]+/).filter(Boolean));
    } else {
      // A number goes as it was typed, so that the server is the one to judge it.
      changed(kind === "prose" ? box.value : text === String(value) ? value : text);
    }
  });
  const element = field(label, box, hint);
  element.append(zones || "");
  let ownEmpty = value === "";
  box.addEventListener("input", () => (ownEmpty = false));
  return { element, showFallback: (fallback) => (box.placeholder = ownEmpty ? spoken(setting, "") : instead(setting, fallback)) };
}

/** @type {typeof controlFor} */
function choice(setting, value, changed) {
  const menu = select(setting.path, ["", ...(setting.choices ?? [["true", "Yes"], ["false", "No"]])], String(value ?? ""));
  menu.addEventListener("change", () => changed(menu.value === "" ? undefined : setting.choices ? menu.value : menu.value === "true"));
  return {
    element: field(setting.label, menu, setting.hint),
    showFallback(fallback) {
      menu.classList.toggle("unset", menu.value === "");
      fill(/** @type {Element} */ (menu.options[0]), instead(setting, fallback) || "Not set");
    },
  };
}

/** @type {typeof controlFor} */
function toolsetBoxes({ label }, value, changed) {
  /** @type {string[] | undefined} */
  let own = value;
  /** @type {{box: HTMLInputElement, element: HTMLElement}[]} */
  const boxes = toolsets.map(([name, text]) => {
    /** @type {HTMLInputElement} */
    const box = h("input", { type: "checkbox", value: name, onchange: () => choose(boxes.filter(({ box }) => box.checked).map(({ box }) => box.value)) });
    return { box, element: field(text, box) };
  });
  const source = h("p", { class: "muted small" });
  const reset = button("Reset", () => {
    choose(undefined);
    boxes[0]?.box.focus();
  }, { kind: "quiet" });
  reset.classList.add("small");

  /** @param {string[] | undefined} names */
  function choose(names) {
    own = names;
    changed(names);
  }

  return {
    element: h("fieldset", { class: "toolsets" }, h("legend", {}, label), h("div", { class: "boxes" }, boxes.map(({ element }) => element)), h("div", { class: "row" }, source, reset)),
    showFallback(fallback) {
      for (const { box } of boxes) {
        box.checked = (own ?? fallback?.value ?? []).includes(box.value);
      }
      reset.hidden = !own;
      fill(source, own ? "Chosen for this profile." : !fallback || fallback.source === "default" ? "These are the default." : `These come from ${fallback.source}.`);
    },
  };
}
