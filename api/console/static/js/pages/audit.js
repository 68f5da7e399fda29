import { get, path } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { pageHeader } from "../lib/ui.js";

/** @param {import("../lib/view.js").View} view */
export async function show({ root, profile }) {
  await get(profile ? path`/profiles/${profile}/jobs` : "/server");
  fill(root, pageHeader("audit"));
}
