import { svg } from "./dom.js";

// Outlines on a 24 by 24 grid.
const circle = "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0";
const outlines = {
  alert: "M12 4 2.5 20h19zM12 10v4M12 17v.1",
  audit: "M8 6h12M8 12h12M8 18h12M4 6v.1M4 12v.1M4 18v.1",
  board: "M4 4h4v16H4zM10 4h4v10h-4zM16 4h4v13h-4z",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  check: "m5 12.5 4.5 4.5L19 7.5",
  clock: `${circle}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  expand: "m8 9 4-4 4 4M8 15l4 4 4-4",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  info: `${circle}M12 11v5M12 8v.1`,
  key: "M4 16a4 4 0 1 0 8 0 4 4 0 1 0-8 0M11 13l9-9M17 7l3 3",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  link: "m9.5 14.5 5-5M11 6.5l1.5-1.5a4.6 4.6 0 0 1 6.5 6.5L17.5 13M13 17.5 11.5 19A4.6 4.6 0 0 1 5 12.5L6.5 11",
  lock: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
  memory: "M6 3h12v18l-6-4-6 4z",
  menu: "M4 7h16M4 12h16M4 17h16",
  merge: "M7 3v18M7 5c0 6 10 4 10 10v6M14 18l3 3 3-3",
  overview: "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z",
  more: "M5 12a.8.8 0 1 0 0 .1M12.8 12a.8.8 0 1 0 0 .1M20.6 12a.8.8 0 1 0 0 .1",
  people: "M5.5 8a3.5 3.5 0 1 0 7 0 3.5 3.5 0 1 0-7 0M3 20c0-7 12-7 12 0M16 5c3 1 3 5 0 6M18 15c2 1 3 3 3 5",
  plus: "M12 5v14M5 12h14",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5 20 20",
  send: "M21 3 3 10l8 3 3 8zM11 13 21 3",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M15 4v6M9 14v6",
  skill: "M13 3 5 13h6l-1 8 9-11h-6z",
  stop: "M6 6h12v12H6z",
  theme: `${circle}M12 3v18M12 8l5-3M12 13l8-5M12 18l9-5`,
  tool: "m5 7 5 5-5 5M12 18h7",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
};

/** @typedef {keyof typeof outlines} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: outlines[name] }));
}
