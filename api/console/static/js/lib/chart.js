// Small charts. A page that shows them awaits useStyles("chart").
import { h, svg } from "./dom.js";

const dayName = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const slot = 10;
const height = 100;

/**
 * Bars by day. A screen reader gets the same figures as a table.
 * @param {string} title
 * @param {{day: string, value: number}[]} points Oldest first.
 * @param {(value: number) => string} brief Writes a figure in a small space.
 */
export function barChart(title, points, brief) {
  const most = Math.max(0, ...points.map(({ value }) => value));
  const total = points.reduce((sum, { value }) => sum + value, 0);
  const rows = points.map(({ day, value }) => ({ name: dayName.format(Date.parse(day)), value, exact: value.toLocaleString("en") }));
  const bars = rows.map(({ name, value, exact }, i) => {
    const size = value > 0 ? Math.max(2, (height * value) / most) : 0;
    return svg("g", {}, svg("title", {}, `${name}: ${exact}`),
      svg("rect", { class: "slot", x: i * slot, width: slot, height }),
      svg("rect", { class: "bar", x: i * slot + 1.5, y: height - size, width: slot - 3, height: size }));
  });
  return h("figure", { class: "card chart" },
    h("figcaption", { class: "row apart" }, h("h2", {}, title), h("span", { class: "muted" }, `${brief(total)} in ${points.length} days`)),
    h("div", { class: "plot", "aria-hidden": "true" },
      h("div", { class: "scale" }, h("span", {}, most > 0 && brief(most)), h("span", {}, "0")),
      svg("svg", { viewBox: `0 0 ${slot * points.length} ${height}`, preserveAspectRatio: "none" }, bars),
      most === 0 && h("span", { class: "nothing" }, "Nothing yet"),
      h("div", { class: "days" }, h("span", {}, rows[0]?.name), h("span", {}, rows.at(-1)?.name))),
    h("div", { class: "unseen" }, h("table", {}, h("caption", {}, `${title} by day`),
      h("tbody", {}, rows.map(({ name, exact }) => h("tr", {}, h("th", { scope: "row" }, name), h("td", {}, exact)))))));
}

/**
 * Shows how much of something is used.
 * @param {string} label
 * @param {number} share 1 is all of it.
 */
export function meter(label, share) {
  const percent = Math.min(100, Math.round(100 * share));
  const level = h("div");
  level.style.setProperty("width", `${percent}%`);
  return h("div", { class: `meter ${share >= 1 ? "bad" : share >= 0.8 ? "warn" : ""}`, role: "meter", "aria-label": label, "aria-valuenow": percent }, level);
}
