// The box in which a message is written.
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { fileSize } from "../lib/transcript.js";
import { button, errorNotice } from "../lib/ui.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Draft, Store, Upload } from "./chat_store.js" */

// The server's limits. Far past them it could only hang up.
const maxFiles = 10;
const maxFileBytes = 20 << 20;
const maxTextBytes = 1 << 20;

/**
 * @param {Store} store
 * @param {{send: (draft: Draft) => void, stop: () => unknown}} actions
 */
export function newComposer(store, { send, stop }) {
  let session = "";
  /** @type {Promise<unknown>} Files are read one batch at a time, and a message waits for them. */
  let reading = Promise.resolve();
  const problem = h("div", { hidden: true });
  const chips = h("div", { class: "files row", hidden: true });
  const box = h("textarea", { rows: 1, dir: "auto", "aria-label": "Message", placeholder: "Write a message", oninput: typed, onkeydown: pressed, onpaste: pasted });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const stopButton = button("Stop", stop, { icon: "stop" });
  const element = h("div", { class: "stack tight" }, problem, h("div", { class: "composer" }, chips, h("div", { class: "line" },
    button("Attach files", () => picker.click(), { kind: "quiet", icon: "plus", iconOnly: true }), picker, box, stopButton,
    button("Send", submit, { kind: "primary", icon: "send", iconOnly: true }))));
  picker.addEventListener("change", () => {
    attach([...picker.files ?? []]);
    picker.value = "";
  });

  function fit() {
    if (!CSS.supports("field-sizing", "content")) {
      box.style.setProperty("height", "auto");
      box.style.setProperty("height", `${box.scrollHeight}px`);
    }
  }

  function typed() {
    store.keepText(session, box.value);
    fit();
  }

  /** @param {KeyboardEvent} event */
  function pressed(event) {
    // Safari ends a composition before the Enter that confirms it, which then has the code 229.
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229) {
      event.preventDefault();
      void submit();
    }
  }

  /** @param {ClipboardEvent} event */
  function pasted(event) {
    // Spreadsheets add a picture of the text that was copied.
    if (event.clipboardData?.files.length && !(event.clipboardData.types.includes("text/html") && event.clipboardData.getData("text/plain"))) {
      event.preventDefault();
      attach([...event.clipboardData.files]);
    }
  }

  /** @param {Child} content */
  function complain(content) {
    problem.hidden = !content;
    fill(problem, content);
  }

  /** @param {File[]} chosen */
  function attach(chosen) {
    const target = session;
    complain(null);
    reading = reading.then(async () => {
      checkFiles([...store.draft(target).files, ...chosen]);
      const added = await Promise.all(chosen.map(readFile));
      store.keepFiles(target, [...store.draft(target).files, ...added]);
      showFiles();
    }).catch((error) => complain(errorNotice(error)));
    box.focus();
  }

  function showFiles() {
    const { files } = store.draft(session);
    chips.hidden = files.length === 0;
    fill(chips, files.map((file) => h("span", { class: "file" }, icon("file"), h("span", {}, file.name), h("span", { class: "muted small" }, fileSize(file.size)),
      button(`Remove ${file.name}`, () => {
        store.keepFiles(session, files.filter((other) => other !== file));
        showFiles();
        box.focus();
      }, { kind: "quiet", icon: "close", iconOnly: true }))));
  }

  async function submit() {
    const target = session;
    await reading;
    const draft = { text: box.value.trimEnd(), files: store.draft(session).files };
    if (target !== session || (!draft.text && draft.files.length === 0)) {
      return;
    }
    try {
      checkFiles(draft.files);
      if (new Blob([draft.text]).size > maxTextBytes) {
        throw new Error("a message can have 1 MiB of text; attach this as a file");
      }
    } catch (error) {
      complain(errorNotice(error));
      return;
    }
    store.keepText(session, "");
    store.keepFiles(session, []);
    load(session);
    send(draft);
    box.focus();
  }

  /** @param {string} name The session whose draft is shown. */
  function load(name) {
    session = name;
    box.value = store.draft(name).text;
    complain(null);
    showFiles();
    fit();
  }

  return {
    element, load, attach, complain,
    focus: () => box.focus(),
    /** @param {boolean} busy */
    setBusy(busy) {
      if (!busy && document.activeElement === stopButton) {
        box.focus();
      }
      stopButton.hidden = !busy;
    },
  };
}

/** @param {{size: number}[]} files */
function checkFiles(files) {
  if (files.length > maxFiles || files.reduce((sum, { size }) => sum + size, 0) > maxFileBytes) {
    throw new Error("a message can have 10 files, of 20 MiB in all; send fewer or smaller ones");
  }
}

/**
 * @param {File} file
 * @returns {Promise<Upload>}
 */
function readFile(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, size: file.size, data: String(reader.result) });
    reader.onerror = () => reject(new Error(`"${file.name}" could not be read; if it is a folder, attach the files in it`));
    reader.readAsDataURL(file);
  });
}
