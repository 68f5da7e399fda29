// Signs in, and shows the page that the address names.
import { get, Problem, signedOut } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { button, empty, errorNotice, linkButton, loading } from "./lib/ui.js";
import { at, inProfile } from "./lib/view.js";
import { currentPlace, openTo, profilePages, serverPages } from "./routes.js";
import { applyTheme, newShell, profileNames } from "./shell.js";
import { confirmLink, signIn } from "./sign_in.js";

/** @import { Server } from "./lib/api.js" */
/** @import { View } from "./lib/view.js" */

/** @returns {Promise<Server>} */
async function enter() {
  const { name, rest: [link] } = currentPlace();
  if (name === "link" || name === "link-expired") {
    history.replaceState(null, "", "/");
  }
  const spent = name === "link-expired" || (name === "link" && link && !(await confirmLink(link)));
  const why = spent ? "That link has been used or has expired." : undefined;
  /** @type {{signed_in: boolean}} */
  const session = await get("/console/session");
  if (!session.signed_in) {
    await signIn(why);
  }
  return get("/server");
}

/** @param {Server} server */
async function run(server) {
  const { role, profile: own } = server.token;
  const shell = newShell(server);
  let names = own ? [own] : await profileNames();
  let chosen = names.find((name) => name === localStorage.getItem("profile")) ?? names[0] ?? "";
  let leave = new AbortController();

  function home() {
    if (own) {
      return inProfile(own, "chat");
    }
    return chosen || role !== "admin" ? at("overview") : at("setup");
  }

  async function navigate() {
    const { profile, name, rest, query } = currentPlace();
    if (!name) {
      location.replace(profile ? inProfile(profile, role === "chat" ? "chat" : "health") : home());
      return;
    }
    leave.abort();
    const { signal } = (leave = new AbortController());
    document.querySelectorAll("dialog").forEach((open) => open.close());
    if (profile && !own && !names.includes(profile)) {
      names = await profileNames().catch(() => names); // it may be new
      if (signal.aborted) {
        return;
      }
    }
    if (!own && names.includes(profile)) {
      localStorage.setItem("profile", (chosen = profile));
    }
    const page = openTo(profile ? profilePages : serverPages, role).find((page) => page.name === name);
    const root = h("div", { class: "page" }, loading());
    shell.point(chosen, page);
    fill(shell.main, root);
    shell.main.scrollTop = 0;
    document.title = [page?.title, profile, "Bulkhead"].filter(Boolean).join(" · ");
    if (!page) {
      fill(root, empty("search", "There is no such page", "The address is wrong, or your token's role does not reach it.", linkButton("Go to the start", "#/")));
      return;
    }
    try {
      /** @type {{show: (view: View) => unknown}} */
      const { show } = await import(`./pages/${page.name}.js`);
      signal.throwIfAborted();
      await show({ root, profile, rest, query, signal, server });
      if (!signal.aborted && !root.contains(document.activeElement) && !document.querySelector("dialog")) {
        root.querySelector("h1")?.focus({ preventScroll: true });
      }
    } catch (error) {
      fill(root, errorNotice(error), h("div", { class: "row" }, button("Try again", navigate), linkButton("Go to the start", "#/")));
    }
  }

  fill(document.body, shell.element);
  addEventListener("hashchange", navigate);
  addEventListener(signedOut, () => location.reload());
  await navigate();
}

applyTheme();
try {
  await run(await enter());
} catch (error) {
  fill(document.body, h("main", { class: "gate" }, h("div", { class: "stack" },
    errorNotice(error), error instanceof Problem && button("Try again", () => location.reload()))));
}
