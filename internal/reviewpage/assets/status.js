// What the page tells of its work: one line of status, and a banner for a failure.
import { byId, html } from "./dom.js";

const signs = { hint: "", busy: "… ", saved: "✓ ", failed: "✗ " };

export function showStatus(kind, text) {
  byId("status").dataset.kind = kind;
  byId("status").textContent = signs[kind] + text;
}

export const isStatusBusy = () => byId("status").dataset.kind === "busy";

// A failure is shown until the screen changes. That of a correction stays until it is dismissed, and none hides another.
export function showFailure(what, error, { stays = false } = {}) {
  const text = `✗ ${what}: ${error.message}`;
  const list = byId("failures");
  if (![...list.children].some((line) => line.textContent === text)) list.append(html("li", { "data-stays": stays }, text));
  byId("failure").hidden = false;
}

function removeFailures(selector) {
  for (const line of byId("failures").querySelectorAll(selector)) line.remove();
  byId("failure").hidden = byId("failures").children.length === 0;
}

export const hideFailures = () => removeFailures("[data-stays=false]");

byId("dismiss-failure").addEventListener("click", () => removeFailures("li"));
