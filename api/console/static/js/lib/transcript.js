// Shows the items of a transcript, as the API gives them.
import { fill, h } from "./dom.js";
import { fullTime, sentence, words } from "./format.js";
import { icon } from "./icons.js";
import { copyButton, markdown } from "./markdown.js";
import { badge, button, notice } from "./ui.js";

/** @import { Child } from "./dom.js" */
/** @typedef {{name: string, size: number, url: string, picture?: boolean}} FileLink */
/**
 * @typedef {object} Item
 * @property {number} seq
 * @property {string} role
 * @property {string} [text]
 * @property {string} [at]
 * @property {string} [id]
 * @property {string} [speaker]
 * @property {{id: string, name: string, arguments: string}[]} [calls]
 * @property {string} [call_id]
 * @property {string} [tool]
 * @property {boolean} [failed]
 * @property {string} [code]
 * @property {FileLink[]} [files]
 * @property {string} [approval]
 * @property {string} [decision]
 * @property {string[]} [reasons]
 * @property {string} [expires_at]
 * @property {boolean} [undone]
 * @property {number} [undoes_from]
 */
/**
 * @typedef {object} Abilities What a live conversation adds.
 * @property {(approval: string, decision: string) => Promise<unknown>} [decide]
 * @property {(error: Item) => Child} [advise]
 */

/** @type {Record<string, string>} */
const decisions = {
  once: "Allowed once", session: "Allowed for this chat", always: "Allowed from now on", deny: "Denied", timeout: "Not decided in time", cancelled: "Cancelled",
};

/** @param {Item[]} items */
export function transcript(items) {
  const { element, add } = growingTranscript();
  items.forEach(add);
  return element;
}

/** @param {Abilities} [abilities] */
export function growingTranscript({ decide, advise } = {}) {
  const element = h("div", { class: "transcript" });
  /** @type {Map<string | undefined, ReturnType<typeof toolCall>>} Those without a result yet. */
  const calls = new Map();
  /** @type {Map<string | undefined, ReturnType<typeof approvalCard>>} Those without a decision yet. */
  const approvals = new Map();
  /** @type {Set<string>} A reply lists the files of its turn's tools again. */
  const shownFiles = new Set();

  /** @param {Item} item */
  function filesOf({ files = [] }) {
    const fresh = files.filter(({ url }) => !shownFiles.has(url) && shownFiles.add(url));
    return fresh.length > 0 && h("div", { class: "files" }, fresh.map(fileLink));
  }

  function endTurn() {
    calls.forEach((call) => call.mark("No result"));
    approvals.forEach((card) => card.close("cancelled"));
    calls.clear();
    approvals.clear();
  }

  /**
   * @param {Item} item
   * @returns {(Node | false | "" | undefined)[]}
   */
  function partsOf(item) {
    const { text = "" } = item;
    switch (item.role) {
      case "user":
        return [item.speaker && h("span", { class: "muted small" }, item.speaker), filesOf(item),
          text && h("div", { class: "bubble verbatim", dir: "auto", title: item.at && fullTime(item.at) }, text)];
      case "assistant": {
        const said = markdown(text);
        const started = (item.calls ?? []).map((call) => calls.set(call.id, toolCall(call.name, call.arguments)).get(call.id)?.element);
        return [text && said, filesOf(item), ...started, text && !item.calls && h("div", { class: "actions" }, copyButton("Copy the answer", text, said))];
      }
      case "tool": {
        const call = calls.get(item.call_id) ?? toolCall(item.tool ?? "", "");
        call.finish(item);
        return [!calls.delete(item.call_id) && call.element, filesOf(item)];
      }
      case "approval":
        calls.get(item.call_id)?.mark("Waiting");
        return [approvals.set(item.approval, approvalCard(item, decide)).get(item.approval)?.element];
      case "decision":
        calls.get(item.call_id)?.mark("In progress");
        approvals.get(item.approval)?.close(item.decision ?? "");
        approvals.delete(item.approval);
        return [];
      case "error":
        endTurn();
        return [filesOf(item), item.code === "stopped" ? divider("Stopped") : notice("bad", sentence(text || words(item.code ?? "error")), " ", advise?.(item))];
      case "notice":
        return [notice("info", markdown(text)), filesOf(item)];
      case "summary":
        return [folded("Earlier messages were summarised", text)];
      case "skill":
        return [folded("A skill's instructions were added", text)];
      case "reset":
        return [divider("A new conversation began")];
      case "undo":
        element.querySelectorAll(":scope > :not(.from-notice)").forEach((entry) => {
          entry.classList.toggle("undone", entry.matches(".undone") || Number(entry.getAttribute("data-seq")) >= (item.undoes_from ?? item.seq));
        });
        return [divider("The last turn was undone")];
      default:
        return [divider(text || words(item.role))];
    }
  }

  /** @param {Item} item */
  function add(item) {
    const parts = partsOf(item).filter(Boolean);
    if (parts.length > 0) {
      element.append(h("div", { class: `entry from-${item.role}${item.undone ? " undone" : ""}`, "data-seq": item.seq }, parts));
    }
  }

  return { element, add };
}

/** @param {string} text */
function divider(text) {
  return h("p", { class: "divider" }, text);
}

/**
 * @param {string} title
 * @param {string} text
 */
function folded(title, text) {
  return h("details", { class: "fold" }, h("summary", {}, icon("info"), title), h("div", {}, markdown(text)));
}

/**
 * @param {string} name
 * @param {string} written Its arguments, which may not be JSON.
 */
function toolCall(name, written) {
  let given = [["Arguments", written]];
  try {
    given = Object.entries({ ...JSON.parse(written) }).map(([key, value]) => [words(key), typeof value === "string" ? value : JSON.stringify(value, null, 2)]);
  } catch {
    // They are shown as they were written.
  }
  /** @type {(title?: string, text?: string) => Child} */
  const part = (title, text) => text && h("div", {}, h("p", { class: "muted small" }, title), h("pre", { class: "verbatim", tabindex: 0 }, text));
  const [, gist] = given.find(([title = ""]) => ["Command", "Path", "Url", "Query", "Goal"].includes(title)) ?? given[0] ?? [];
  const state = h("span", { class: "state" }, badge("In progress"));
  const body = h("div", { class: "stack tight" }, given.map(([title, text]) => part(title, text)).flat());
  return {
    element: h("details", { class: "fold" },
      h("summary", {}, icon("tool"), h("strong", {}, name || "tool"), h("span", { class: "gist mono" }, gist?.slice(0, 200)), state), body),
    /** @param {Item} result */
    finish({ text, failed }) {
      fill(state, failed ? badge("Failed", "bad") : badge("Done", "good"));
      fill(body, [...body.children], part("Result", text || "(nothing)"));
    },
    /** @param {string} text */
    mark: (text) => fill(state, badge(text)),
  };
}

/**
 * @param {Item} request
 * @param {Abilities["decide"]} decide
 */
function approvalCard({ approval = "", text = "", reasons = [], expires_at }, decide) {
  /** @type {(label: string, decision: string, kind?: "primary" | "danger") => Node} */
  const choice = (label, decision, kind) => button(label, () => decide?.(approval, decision), { kind });
  const title = h("strong", {}, decide ? "Run this command?" : "This command waits for an owner");
  const foot = h("div", { class: "row" },
    decide && [choice("Allow once", "once", "primary"), choice("For this chat", "session"), choice("Always", "always"), choice("Deny", "deny", "danger")],
    expires_at && h("span", { class: "muted small" }, `Denied if not decided by ${new Date(expires_at).toLocaleTimeString("en-GB", { timeStyle: "short" })}`));
  const element = h("div", { class: "approval open", role: "group", "aria-label": "Approval", tabindex: -1 },
    h("div", { class: "row" }, icon("alert"), title), h("pre", { class: "verbatim" }, revealed(text)),
    reasons.length > 0 && h("p", { class: "muted" }, `It ${reasons.join("; it ")}.`), foot);
  return {
    element,
    /** @param {string} decision */
    close(decision) {
      element.classList.remove("open");
      fill(title, decisions[decision] ?? words(decision));
      if (foot.contains(document.activeElement)) {
        element.focus({ preventScroll: true });
      }
      foot.remove();
    },
  };
}

/**
 * Names what cannot be seen, so that a command cannot pass for another.
 * @param {string} command
 */
function revealed(command) {
  return command.replace(/(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]| {40,}|\n{4,}/gu, (hidden) => {
    if (/^[ \n]/.test(hidden)) {
      return hidden.startsWith(" ") ? `‹${hidden.length} spaces›` : `\n‹${hidden.length - 1} empty lines›\n`;
    }
    return hidden === "\t" ? "‹tab›" : `‹U+${hidden.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;
  });
}

/** @param {FileLink} file */
function fileLink({ name, size, url, picture }) {
  if (picture) {
    return h("a", { href: url, download: name, title: name }, h("img", { src: url, alt: name, loading: "lazy" }));
  }
  return h("a", { class: "file", href: url, download: name }, icon("file"), h("span", {}, name), h("span", { class: "muted small" }, fileSize(size)));
}

/** @param {number} bytes */
export function fileSize(bytes) {
  return bytes < 1024 ? `${bytes} B` : bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / (1 << 20)).toFixed(1)} MiB`;
}
