// What the whole folder has: its name, classes and splits, and the command that brings its outputs up to date.
import { get } from "./api.js";
import { byId, html } from "./dom.js";

export const folder = {};

export async function refreshFolder() {
  Object.assign(folder, await get("folder"));
  document.title = `${folder.name} – sambatch review`;
  byId("folder-name").textContent = folder.name;
  byId("problems-link").textContent = `Problems (${(folder.failed + folder.skipped).toLocaleString("en")})`;
  byId("classes").replaceChildren(...folder.classes.map((name) => html("option", { value: name })));
  byId("update").replaceChildren(
    "To bring coco.json, the YOLO labels and the other outputs up to date with your corrections, repeat the ",
    html("code", {}, "sambatch run"),
    " command that made ",
    html("code", {}, folder.path),
    ".",
  );
}
