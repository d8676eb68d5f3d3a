// What the whole folder has: its name, classes and splits, and the command that brings its outputs up to date.
import { get } from "./api.js";
import { byId, counted, html } from "./dom.js";

export const folder = {};

export async function refreshFolder() {
  Object.assign(folder, await get("folder"));
  document.title = `${folder.name} – sambatch review`;
  byId("folder-name").textContent = folder.name;
  byId("problems-link").textContent = `Problems (${folder.problems.toLocaleString("en")})`;
  const command = [html("code", {}, "sambatch run"), " command that made ", html("code", {}, folder.path)];
  byId("update").replaceChildren(...(folder.pending === 0
    ? ["Corrections reach the outputs when you repeat the ", ...command, "."]
    : [html("b", {}, `The outputs lack the corrections of ${counted(folder.pending, "image")}.`), " Repeat the ", ...command, "."]));
}
