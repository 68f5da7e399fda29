import { call, Problem } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { field, form } from "./lib/form.js";
import { button, card, notice } from "./lib/ui.js";
import { brand } from "./shell.js";

/**
 * Asks for a token, and resolves once the cookie is set.
 * @param {string} [why]
 * @returns {Promise<void>}
 */
export function signIn(why) {
  return new Promise((resolve) => {
    const token = h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" });
    document.title = "Sign in · Bulkhead";
    fill(document.body, h("main", { class: "gate" }, card({}, brand(), h("h1", {}, "Sign in"),
      why && notice("warn", why),
      h("p", { class: "muted" }, "Open the link that ", h("code", {}, "bulkhead serve"), " printed, get a new one with ", h("code", {}, "bulkhead console"), ", or use a token."),
      form({
        submit: "Sign in",
        blame: { unauthenticated: "token", forbidden: "token" },
        action: async () => {
          await call("POST", "/console/session", { token: token.value.trim() });
          resolve();
        },
      }, field("Token", token, ["The admin's is in ", h("code", {}, "admin.token"), " in the data folder."])))));
    token.focus();
  });
}

/**
 * Asks before following a link that another page may have sent the browser to. It resolves to false if the link is spent.
 * @param {string} link Its code.
 * @returns {Promise<boolean>}
 */
export function confirmLink(link) {
  return new Promise((resolve) => {
    fill(document.body, h("main", { class: "gate" }, card({}, brand(), h("h1", {}, "Sign in with this link?"),
      h("p", { class: "muted" }, "Go on only if you asked for it. It signs this browser in as whoever made it, and they can read what you then write."),
      form({
        submit: "Use the link",
        besides: button("Cancel", () => resolve(true)),
        action: () => call("POST", "/console/session", { link }).then(() => resolve(true), (error) => {
          if (!(error instanceof Problem && error.status === 401)) {
            throw error;
          }
          resolve(false);
        }),
      }))));
  });
}
