// Adds to a cap, or to a person's allowance, until it resets.
import { call } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/form.js";
import { count, dollars } from "../lib/format.js";
import { button, toast } from "../lib/ui.js";
import { personName } from "./settings_parts.js";

/** @import { Spend } from "./health_status.js" */
/** @typedef {{person: string, used_tokens: number, added_tokens: number}} Allowance */

/**
 * @param {string} route The profile's.
 * @param {import("../lib/api.js").Role} role
 * @param {() => Promise<unknown>} done
 */
export function topUps(route, role, done) {
  /** @param {{title: string, unit: string, period: string, person?: string, hint?: string}} wanted */
  function ask({ title, unit, period, person, hint }) {
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-"); // so that trying again after a lost answer adds once
    const inDollars = unit === "usd";
    formDialog({
      title, submit: "Add", blame: { invalid_top_up: "amount", top_up_too_large: "amount" },
      async action({ amount }) {
        const { text } = await call("POST", `${route}/top-ups`, { [unit]: Number(amount), period, person, id });
        toast(text);
        await done();
      },
    }, field(inDollars ? "Dollars" : "Tokens", h("input", { name: "amount", type: "number", required: true, min: inDollars ? "0" : "1", step: inDollars ? "any" : "1" }),
      ["It counts at once, and is gone when the budget resets. ", hint]));
  }

  return {
    /** @param {Spend} spend */
    forCap({ cap, unit, added = 0, owners_may_add: left = 0 }) {
      const [period, now] = cap.startsWith("daily") ? ["day", "today"] : ["month", "this month"];
      const write = (/** @type {number} */ amount) => (unit === "usd" ? dollars(amount) : `${count(amount)} tokens`);
      const hint = role === "owner" ? `You can add up to ${write(left)}.` : "";
      return [
        added > 0 && h("p", { class: "muted small" }, `Includes ${write(added)} added for ${now}.`),
        (role === "admin" || (role === "owner" && left > 0)) &&
          h("div", {}, button(`Add ${unit === "usd" ? "dollars" : "tokens"} for ${now}`, () => ask({ title: `Add to the budget for ${now}`, unit, period, hint }))),
      ];
    },
    /** @param {Allowance} allowance */
    forPerson({ person, used_tokens: used, added_tokens: added }) {
      return h("li", { class: "stack tight" },
        h("h3", {}, personName(person)),
        h("p", { class: "muted small" }, `Their allowance ran low today: ${count(used)} tokens used${added ? `, ${count(added)} added` : ""}.`),
        role !== "viewer" && h("div", {}, button("Add for today", () => ask({ title: `Add to the allowance of ${personName(person)}`, unit: "tokens", period: "day", person }))));
    },
  };
}
