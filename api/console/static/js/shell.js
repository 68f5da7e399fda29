// The menu around every page.
import { call, get } from "./lib/api.js";
import { dialog } from "./lib/dialog.js";
import { fill, h } from "./lib/dom.js";
import { words } from "./lib/format.js";
import { icon } from "./lib/icons.js";
import { button, linkButton } from "./lib/ui.js";
import { at, inProfile } from "./lib/view.js";
import { openTo, profilePages, serverPages } from "./routes.js";

/** @import { Server } from "./lib/api.js" */
/** @import { Page } from "./routes.js" */

const mostChoices = 50;

export function brand() {
  return h("a", { class: "brand", href: "#/" }, h("img", { src: "/console/logo.svg", alt: "", width: 26, height: 26 }), "Bulkhead");
}

/** @param {Server} server */
export function newShell({ token }) {
  const main = h("main", { tabindex: -1 });
  const profileName = h("span", { class: "muted" });
  const links = h("div", { class: "stack" });
  const menuButton = button("Menu", () => showMenu(menuButton.ariaExpanded !== "true"), { kind: "quiet", icon: "menu", iconOnly: true });
  const element = h("div", { class: "shell" },
    h("button", { class: "button skip", onclick: () => main.focus() }, "Skip to the page"),
    h("header", { class: "top-bar" }, brand(), profileName, menuButton),
    h("nav", { class: "sidebar", "aria-label": "Pages" }, brand(), links,
      h("footer", {},
        h("span", { class: "muted small" }, token.name && token.name !== token.role ? `${token.name} (${token.role})` : words(token.role)),
        button("Switch between light and dark", switchTheme, { kind: "quiet", icon: "theme", iconOnly: true }),
        button("Sign out", signOut, { kind: "quiet", icon: "leave", iconOnly: true }))),
    main);

  /** @param {boolean} open */
  function showMenu(open) {
    menuButton.ariaExpanded = String(open);
    element.classList.toggle("menu-open", open);
  }

  /**
   * @param {string} profile The one whose pages the menu offers.
   * @param {Page | undefined} current
   */
  function point(profile, current) {
    /**
     * @param {Page[]} pages
     * @param {(name: string) => string} href
     */
    const linksTo = (pages, href) => openTo(pages, token.role).map((page) => page.icon &&
      h("a", { class: "nav-link", href: href(page.name), "aria-current": page === current && "page", onclick: () => showMenu(false) }, icon(page.icon), page.title));
    const stayOn = current && profilePages.includes(current) ? current.name : "health";
    showMenu(false);
    fill(profileName, current && profilePages.includes(current) && profile);
    fill(links,
      h("div", { class: "nav-group" }, linksTo(serverPages, at)),
      profile && h("div", { class: "nav-group" },
        h("div", { class: "nav-title" }, token.profile ?? "Profile"),
        !token.profile && h("button", { class: "button switcher", "aria-haspopup": "dialog", onclick: () => chooseProfile(stayOn, token.role === "admin") },
          h("span", {}, profile), icon("expand")),
        linksTo(profilePages, (name) => inProfile(profile, name))));
  }

  return { element, main, point };
}

/** @returns {Promise<string[]>} */
export async function profileNames() {
  return (await get("/profile-names")).items;
}

/**
 * @param {string} page
 * @param {boolean} mayAdd
 */
async function chooseProfile(page, mayAdd) {
  const names = await profileNames();
  const choices = h("div", { class: "choices" });
  const search = h("input", { type: "search", placeholder: "Find a profile", "aria-label": "Find a profile", oninput: list, onkeydown: takeFirst });
  function list() {
    const found = names.filter((name) => name.includes(search.value.trim().toLowerCase()));
    fill(choices,
      found.slice(0, mostChoices).map((name) => h("a", { class: "nav-link", href: inProfile(name, page), onclick: () => box.close() }, name)),
      found.length > mostChoices && h("p", { class: "muted small" }, `${found.length - mostChoices} more; type to narrow the list.`),
      found.length === 0 && h("p", { class: "muted" }, "No profile has that in its name."));
  }
  /** @param {KeyboardEvent} event */
  function takeFirst(event) {
    if (event.key === "Enter") {
      event.preventDefault();
      choices.querySelector("a")?.click();
    }
  }
  list();
  const box = dialog({ title: "Profiles" }, search, choices, mayAdd && linkButton("New profile", at("setup"), { icon: "plus" }));
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

/** Going back to the system's choice forgets ours. */
function switchTheme() {
  if (localStorage.getItem("theme")) {
    localStorage.removeItem("theme");
  } else {
    localStorage.setItem("theme", matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  }
  applyTheme();
}

async function signOut() {
  await call("DELETE", "/console/session");
  // Drafts and attachments must not be left for the browser's next user.
  Object.keys(localStorage).filter((key) => key !== "theme").forEach((key) => localStorage.removeItem(key));
  location.replace("/");
}
