import { call, path, Problem } from "../lib/api.js";
import { dialog, formDialog } from "../lib/dialog.js";
import { h, uniqueID } from "../lib/dom.js";
import { field, select } from "../lib/form.js";
import { sentence } from "../lib/format.js";
import { notice, toast } from "../lib/ui.js";

const asTyped = { autocomplete: "off", autocapitalize: "off", autocorrect: "off", spellcheck: "false", required: true };

/**
 * The name goes into an address, so it is checked before it is sent: it might be a value in the wrong field.
 * @param {string} name
 */
function checkName(name) {
  if (!/^[A-Za-z_]\w{0,127}$/.test(name)) {
    throw new Problem(0, { code: "invalid_secret_name", detail: "a name has letters, digits and _, and does not start with a digit" });
  }
}

/** @param {{route: string, name: string, shared: boolean, taken: string[], done: () => Promise<unknown>}} options An empty name is asked for. */
export function askForSecret({ route, name, shared, taken, done }) {
  // Not a password field, which would drop a key file's line ends and invite the browser to keep the value.
  const value = h("textarea", { name: "value", rows: 2, class: "masked", ...asTyped, onkeydown: sendOnEnter });
  /** @param {KeyboardEvent} event */
  function sendOnEnter(event) {
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      value.form?.requestSubmit();
    }
  }
  const what = shared ? `the shared secret ${name}` : name;
  formDialog({
    title: !name ? `Add a ${shared ? "shared " : ""}secret` : `${taken.includes(name) ? "Replace" : "Set"} ${what}`,
    submit: "Save",
    blame: { invalid_secret_name: "name", name_taken: "name", empty_secret: "value", secret_too_large: "value", bot_token_in_use: "value" },
    async action(values) {
      const chosen = name || (values.name ?? "").trim();
      checkName(chosen);
      if (!name && taken.includes(chosen)) {
        throw new Problem(0, { code: "name_taken", detail: "there is a secret of that name; to change it, use Replace in the list" });
      }
      const trimmed = value.value.trim();
      await call("PUT", route + path`/${chosen}`, { value: trimmed.includes("\n") ? value.value : trimmed });
      value.value = "";
      toast(`${chosen} is set.`);
      await done();
    },
  },
  !name && field("Name", h("input", { name: "name", class: "mono", placeholder: "OPENAI_API_KEY", ...asTyped })),
  field("Value", value, "It is in use at once, and is never shown again."));
}

/**
 * @param {string} route
 * @param {() => Promise<unknown>} done
 */
export function askForFile(route, done) {
  const chooser = h("input", { type: "file", name: "file", required: true });
  const box = formDialog({
    title: "Import a .env file", submit: "Import", blame: { invalid_env_file: "file", body_too_large: "file" },
    async action() {
      /** @type {{imported: string[], warnings: string[]}} */
      const { imported, warnings } = await call("POST", route, chooser.files?.[0] ?? new Blob());
      await done();
      box.close();
      dialog({ title: `Imported ${imported.length} ${imported.length === 1 ? "secret" : "secrets"}` },
        h("div", { class: "row" }, imported.map((name) => h("code", {}, name))),
        warnings.length > 0 && h("div", { class: "stack tight" }, warnings.map((warning) => notice("warn", sentence(warning)))));
    },
  }, field("File", chooser, "Lines such as NAME=value. A secret of the same name is replaced. If a line cannot be read, nothing is imported."));
}

/**
 * @param {string[]} sharedNames
 * @param {(name: string, grant: Record<string, string>) => Promise<unknown>} grant
 */
export function askForGrant(sharedNames, grant) {
  const suggestions = h("datalist", { id: uniqueID() }, sharedNames.map((value) => h("option", { value })));
  formDialog({
    title: "Add a grant", submit: "Grant", blame: { invalid_secret_name: "name" },
    async action({ name = "", kind = "", source = "" }) {
      checkName(name.trim());
      try {
        await grant(name.trim(), { [kind]: source });
      } catch (error) {
        if (error instanceof Problem) {
          error.errors = error.errors.map(({ path = "", message }) => ({ path: path.startsWith("secret_sources") ? "source" : path, message }));
        }
        throw error;
      }
    },
  },
  field("Name", h("input", { name: "name", class: "mono", placeholder: "OPENAI_API_KEY", ...asTyped }), "What this profile calls it. It wins over a secret or grant of the same name."),
  field("Comes from", select("kind", [["shared", "A shared secret"], ["env", "A variable of the server's"], ["file", "A file on the server"]])),
  field("Its name or path there", h("input", { name: "source", class: "mono", list: suggestions.id, ...asTyped })), suggestions);
}
