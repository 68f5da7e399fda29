// Talks to a profile, at chat/SESSION. Owners read anyone else's conversation at chat/read/ID.
import { call, get, path } from "../lib/api.js";
import { confirmFirst } from "../lib/dialog.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { button, empty, errorNotice, linkButton, loading, notice } from "../lib/ui.js";
import { every, inProfile } from "../lib/view.js";
import { currentPlace } from "../routes.js";
import { newComposer } from "./chat_composer.js";
import { newList } from "./chat_list.js";
import { connect } from "./chat_socket.js";
import { newStore, randomID } from "./chat_store.js";
import { newThread } from "./chat_thread.js";

/** @import { Frame } from "./chat_socket.js" */
/** @import { Draft } from "./chat_store.js" */
/** @import { View } from "../lib/view.js" */

/** @type {Record<string, string>} */
const roleOfFrame = { message: "user", steer: "user", step: "assistant", reply: "assistant" };

/** @param {View} view */
export async function show(view) {
  const { root, profile, signal, server: { token } } = view;
  const isOwner = token.role !== "chat";
  const base = path`/profiles/${profile}`;
  const home = inProfile(profile, "chat");
  const [status] = await Promise.all([isOwner ? get(`${base}/status`, { signal }) : null, useStyles("chat")]);
  signal.throwIfAborted();
  const store = newStore(token.id, profile);
  /** @type {Set<string>} The messages that have gone out since the socket last opened. */
  const inFlight = new Set();
  const list = newList(view, isOwner);
  const composer = newComposer(store, { send, stop: () => call("POST", `${open.route}/stop`) });
  const title = h("h1", { tabindex: -1 });
  const connection = h("div", { hidden: true });
  const readOnly = h("p", { class: "muted small read-only" }, "This is someone else's conversation. You can read it, but not write in it.");
  const remove = button("Delete this chat", askToDelete, { kind: "quiet", icon: "trash", iconOnly: true });
  const stage = h("div", { class: "stage" });
  const toggle = h("div", { class: "toggle" }, button("Conversations", showList, { kind: "quiet", icon: "audit", iconOnly: true }));
  const pane = h("section", { class: "pane", ondragover: dragged, ondragleave: dragged, ondrop: dragged },
    h("header", {}, toggle, title, token.role === "admin" && !status.channels && linkButton("Connect a bot", inProfile(profile, "connect"), { kind: "quiet" }), remove),
    stage, h("footer", { class: "chat-column" }, connection, readOnly, composer.element));
  const frame = h("div", { class: "chat" }, list.element, pane);
  const socket = connect(profile, signal, { opened, frame: received, closed });

  /** On a narrow screen the list takes the conversation's place, until one is chosen. */
  function showList() {
    frame.classList.add("listing");
    list.element.querySelector("a")?.focus();
  }

  /** @param {string[]} rest */
  function conversationAt(rest) {
    const [name = "", id] = rest;
    const session = id ? "" : name || `web-${randomID()}`;
    const route = base + (id ? path`/transcripts/${id}` : path`/sessions/${session}`);
    const leave = new AbortController();
    const left = AbortSignal.any([signal, leave.signal]);
    const blank = id ? empty("chat", "No messages", "Nothing has been written in this conversation.")
      : empty("chat", `Chat with ${profile}`, "Ask a question, give it a task, or drop a file here.");
    const decide = isOwner ? (/** @type {string} */ approval, /** @type {string} */ decision) => call("POST", base + path`/approvals/${approval}`, { decision }) : undefined;
    const thread = newThread(id ? route : `${route}/messages`, left, { decide, advise }, blank);
    return { session, route, thread, leave, left, isNew: !name, loaded: false, address: inProfile(profile, "chat", ...(id ? rest : [session])) };
  }

  /** @param {Pick<View, "rest" | "query">} place */
  async function enter({ rest, query }) {
    if (open.loaded && open.session) {
      socket.send({ type: "unsubscribe", session: open.session });
    }
    open.leave.abort();
    const { thread, session, isNew, left } = (open = conversationAt(rest));
    const spinner = loading();
    fill(stage, spinner, thread.element);
    frame.classList.remove("listing");
    composer.element.hidden = session === "";
    readOnly.hidden = session !== "";
    composer.load(isNew ? "" : session);
    update();
    if (matchMedia("(hover: hover), (width >= 800px)").matches) { // a phone's keyboard would cover the conversation
      composer.focus();
    }
    try {
      await (isNew ? thread.settle() : thread.load(Number(query.get("at")), Number(query.get("of"))));
      left.throwIfAborted();
    } catch (error) {
      if (!left.aborted) {
        fill(stage, h("div", { class: "chat-column" }, errorNotice(error), h("div", {}, button("Try again", () => enter({ rest, query })))));
      }
      return;
    }
    spinner.remove();
    open.loaded = true;
    store.outbox().filter((message) => message.session === session).forEach(thread.expect);
    subscribe();
    flush();
    update();
    if (!session) {
      every(left, 3000, thread.catchUp);
    }
  }

  function update() {
    const { thread, isNew, address } = open;
    fill(title, isNew ? "New chat" : list.find(address)?.title || thread.firstWords() || "Chat");
    remove.hidden = isNew;
    list.point(address);
    composer.setBusy(thread.isRunning());
  }

  function subscribe() {
    if (open.loaded && open.session) {
      socket.send({ type: "subscribe", session: open.session, after: open.thread.last() });
    }
  }

  function opened() {
    connection.hidden = true;
    subscribe();
    inFlight.clear();
    flush();
    void list.refresh();
  }

  /** @param {string} [finalReason] */
  function closed(finalReason) {
    if (connection.hidden || finalReason) {
      fill(connection, finalReason ? errorNotice(finalReason) : notice("warn", "Offline. Reconnecting, and then your messages will be sent."));
    }
    connection.hidden = false;
  }

  // A message waits until its conversation has loaded, or the start of the answer would be missed.
  function flush() {
    for (const { id, session, text, files } of store.outbox()) {
      if (!inFlight.has(id) && (open.loaded || session !== open.session)) {
        inFlight.add(id);
        socket.send({ type: "send", id, session, text, files: files.map(({ name, data }) => ({ name, data })) });
      }
    }
  }

  /** @param {Draft} draft */
  function send(draft) {
    const message = { ...draft, id: randomID(), session: open.session, draft: open.isNew ? "" : open.session };
    store.post(message);
    flush();
    open.thread.expect(message);
    open.thread.follow();
    setNew(false);
  }

  /** @param {boolean} isNew A chat gets its address with its first message. */
  function setNew(isNew) {
    open.isNew = isNew;
    history.replaceState(null, "", isNew ? home : open.address);
    composer.load(isNew ? "" : open.session);
    update();
  }

  /** @param {Frame} frame */
  function received(frame) {
    const { thread, session, loaded } = open;
    if (frame.type === "ack") {
      store.take(frame.id);
      thread.confirm(frame.id);
    } else if (frame.type === "error" && !frame.seq) {
      refused(frame);
    } else if (frame.session !== session || !loaded) {
      return;
    } else if (frame.type === "delta") {
      thread.stream(frame.text ?? "");
    } else if (frame.type === "restart") {
      thread.discardPreview();
    } else if (frame.type === "subscribed") {
      thread.interrupt();
    } else if (frame.seq && frame.seq !== thread.last() + 1) { // as when it was deleted elsewhere, and begun again
      void enter(currentPlace());
    } else if (frame.seq) {
      thread.add({ ...frame, role: roleOfFrame[frame.type] ?? frame.type });
      update();
      if (frame.type === "message") {
        void list.refresh().then(update);
      }
    }
  }

  /** @param {Frame} refusal */
  function refused(refusal) {
    if (refusal.status === 503) { // the message may be stored, so it goes again under its id
      socket.restart();
      return;
    }
    const message = store.take(refusal.id);
    if (message) {
      const isOpen = message.session === open.session;
      open.thread.withdraw(message.id);
      const isNew = isOpen ? open.thread.isEmpty() : !message.draft;
      const [typed, key] = [store.draft(isOpen || !isNew ? message.session : ""), isNew ? "" : message.session];
      store.keepText(message.session, "");
      store.keepFiles(message.session, []);
      store.keepText(key, [message.text, typed.text].filter(Boolean).join("\n\n"));
      store.keepFiles(key, [...message.files, ...typed.files]);
      setNew(isOpen ? isNew : open.isNew);
    }
    composer.complain(notice("bad", message && "Not sent. ", sentence(refusal.text ?? ""), " ", advise(refusal)));
  }

  /** @param {{code?: string}} problem */
  function advise({ code = "" }) {
    /** @type {(page: string, label: string) => Node} */
    const link = (page, label) => h("a", { href: inProfile(profile, page) }, label);
    if (["profile_not_ready", "model_unauthorized"].includes(code)) {
      return isOwner ? link("secrets", "Set the key in Secrets") : "Tell an owner of this profile.";
    }
    if (token.role === "admin" && ["budget_exceeded", "max_steps", "model_rejected", "too_many_sessions", "attachments_full"].includes(code)) {
      return link("settings", "Open Settings");
    }
    return isOwner && code.startsWith("model_") && link("health", "Check the profile's health");
  }

  function askToDelete() {
    const { route } = open;
    confirmFirst("Delete this chat?", "Its messages and files are deleted for good.", "Delete", async () => {
      await call("DELETE", route);
      history.replaceState(null, "", home);
      await Promise.all([enter(currentPlace()), list.reload()]);
    });
  }

  /** @param {DragEvent} event */
  function dragged(event) {
    if (open.session && event.dataTransfer?.types.includes("Files")) {
      event.preventDefault();
      pane.classList.toggle("dropping", event.type === "dragover");
      if (event.type === "drop") {
        composer.attach([...event.dataTransfer.files]);
      }
    }
  }

  // Moving between conversations keeps the list, its search and the socket.
  list.element.addEventListener("click", (event) => {
    const link = /** @type {Element} */ (event.target).closest("a");
    if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      history.pushState(null, "", link.href);
      void enter(currentPlace());
    }
  });
  let open = conversationAt([]);
  root.classList.add("fill");
  fill(root, frame);
  every(signal, 15_000, list.refresh);
  await Promise.all([enter(view), list.reload()]);
  update();
}
