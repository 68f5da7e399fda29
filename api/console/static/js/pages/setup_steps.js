// The calls and fields that setting up a profile and a bot are made of.
import { call, path, Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";

/** @typedef {{ok: boolean, detail: string, code?: string}} Finding */

/**
 * @param {string} name
 * @param {string} [value]
 * @param {import("../lib/dom.js").Attributes} [more]
 */
export function plainInput(name, value, more) {
  return h("input", { name, value, autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...more });
}

/**
 * @param {string} name
 * @param {boolean} required
 */
export function secretInput(name, required) {
  return plainInput(name, undefined, { type: "password", required });
}

/**
 * Makes an error that a form shows at a field.
 * @param {string} name
 * @param {string} message
 */
export function problemAt(name, message) {
  return new Problem(422, { detail: message, errors: [{ path: name, message }] });
}

/**
 * @param {string} profile
 * @param {string} name
 * @param {string} value
 * @param {string} fieldName Where a refusal is shown.
 */
export async function setSecret(profile, name, value, fieldName) {
  try {
    await call("PUT", path`/profiles/${profile}/secrets/${name}`, { value });
  } catch (error) {
    throw error instanceof Problem && error.status >= 400 && error.status < 500 ? problemAt(fieldName, error.message) : error;
  }
}

/**
 * Tries one part of a profile with a real call.
 * @param {string} profile
 * @param {string} part
 * @returns {Promise<Finding>}
 */
export async function tryPart(profile, part) {
  const { items } = await call("POST", path`/profiles/${profile}/check`, undefined, { query: { part } });
  return items[0] ?? { ok: false, detail: "someone else has changed the profile meanwhile" };
}

/**
 * A test needs a stored profile, so this stores one, and deletes it again if the test fails.
 * It goes on when the page is left, so that nothing stays half made.
 * @param {{name: string, model?: {base_url?: string}} & Record<string, unknown>} settings
 * @param {[name: string, value: string] | null} key
 * @param {boolean} tested
 * @param {() => unknown} onFailedTest
 */
export async function makeProfile(settings, key, tested, onFailedTest) {
  const { name } = settings;
  await call("POST", "/profiles", settings).catch((error) => {
    error.errors?.forEach((/** @type {{line?: number}} */ problem) => delete problem.line); // of a document that nobody has seen
    throw error;
  });
  try {
    if (key) {
      await setSecret(name, ...key, "key");
    }
    const finding = tested ? await tryPart(name, "model") : null;
    if (finding && !finding.ok) {
      onFailedTest();
      throw settings.model ? blame(finding, Boolean(key), Boolean(settings.model.base_url)) : blameTemplate(finding);
    }
  } catch (error) {
    await call("DELETE", path`/profiles/${name}`).catch(() => {
      throw new Problem(0, { detail: `the set-up broke off, and the profile ${name} may be unfinished; open it from the overview to go on` });
    });
    throw error;
  }
}

/** @param {Finding} finding */
function blameTemplate(finding) {
  return finding.code === "model_unauthorized" ? blame(finding, true, false) : new Problem(502, { detail: `the template's model failed: ${finding.detail}` });
}

/**
 * Says in plain words which answer was wrong.
 * @param {Finding} finding
 * @param {boolean} hasKey
 * @param {boolean} ownAddress
 */
function blame({ code, detail }, hasKey, ownAddress) {
  const [, status = "", said = ""] = /\(HTTP (\d+)(?:: (.*?))?\)(?: \(the key is .*)?$/.exec(detail) ?? [];
  const quote = status && ` It answered “${[status, said].filter(Boolean).join(": ")}”`;
  const [, host, cause] = /^cannot reach the model at (\S+) \(.*?\): (.*)/.exec(detail) ?? [];
  if (code === "model_unauthorized") {
    return problemAt("key", hasKey ? `The provider refused this key. Check that you copied all of it.${quote}` : "This server wants a key.");
  }
  if (code === "model_no_credit") {
    return problemAt("key", `The account of this key is out of credit. Add some, or use another key.${quote}`);
  }
  if (code === "model_rejected" && (/model/i.test(said) || (status === "404" && !ownAddress))) {
    return problemAt("model.name", `The provider does not offer this model to you. Check its name.${quote}`);
  }
  if (host) {
    const message = `Bulkhead cannot reach ${host}. Check ${ownAddress ? "the address, and that the server is running" : "this machine's network"} (${cause})`;
    return ownAddress ? problemAt("model.base_url", message) : new Problem(502, { detail: message });
  }
  if (ownAddress && (code === "model_bad_answer" || (code === "model_rejected" && /^(3..|404|405)$/.test(status)))) {
    return problemAt("model.base_url", `No model API answers at this address, which often ends in /v1.${quote}`);
  }
  return new Problem(502, { detail });
}
