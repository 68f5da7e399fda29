/** @import { Role } from "./lib/api.js" */
/** @import { IconName } from "./lib/icons.js" */

/**
 * @typedef {object} Page
 * @property {string} name Its segment of the address, and its file in pages/, which exports `show(view)`.
 * @property {string} title
 * @property {IconName} [icon] Without one, it is not in the menu.
 * @property {Role[]} roles Besides admin.
 */

/** @type {Page[]} */
export const serverPages = [
  { name: "overview", title: "Overview", icon: "overview", roles: ["viewer"] },
  { name: "boards", title: "Boards", icon: "board", roles: ["owner"] },
  { name: "tokens", title: "Tokens", icon: "key", roles: [] },
  { name: "audit", title: "Audit log", icon: "audit", roles: ["owner"] },
  { name: "backups", title: "Backups", icon: "file", roles: [] },
  { name: "setup", title: "New profile", roles: [] },
];

/** @type {Page[]} */
export const profilePages = [
  { name: "health", title: "Health", icon: "pulse", roles: ["viewer", "owner"] },
  { name: "chat", title: "Chat", icon: "chat", roles: ["owner", "chat"] },
  { name: "jobs", title: "Jobs", icon: "clock", roles: ["owner", "chat"] },
  { name: "skills", title: "Skills", icon: "skill", roles: ["owner"] },
  { name: "curator", title: "Curator", icon: "merge", roles: ["owner"] },
  { name: "memory", title: "Memory", icon: "memory", roles: ["owner"] },
  { name: "people", title: "People", icon: "people", roles: ["owner"] },
  { name: "deliveries", title: "Deliveries", icon: "send", roles: ["viewer", "owner"] },
  { name: "secrets", title: "Secrets", icon: "lock", roles: ["viewer", "owner"] },
  { name: "settings", title: "Settings", icon: "settings", roles: ["viewer"] },
  { name: "connect", title: "Connect a bot", roles: [] },
];

/**
 * @param {Page[]} pages
 * @param {Role} role
 */
export function openTo(pages, role) {
  return pages.filter((page) => role === "admin" || page.roles.includes(role));
}

/** Reads the address bar. */
export function currentPlace() {
  const [path = "", search] = location.hash.replace(/^#\/?/, "").split("?");
  const segments = path.split("/").filter(Boolean).map((segment) => {
    try {
      return decodeURIComponent(segment);
    } catch {
      return segment;
    }
  });
  const [profile = "", name = "", ...rest] = segments[0] === "p" ? segments.slice(1) : ["", ...segments];
  return { profile, name, rest, query: new URLSearchParams(search) };
}
