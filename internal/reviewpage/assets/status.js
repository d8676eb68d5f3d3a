// What the page tells of its work: one line of status, and a banner for a failure.
import { byId } from "./dom.js";

const signs = { hint: "", busy: "… ", saved: "✓ ", failed: "✗ " };

export function showStatus(kind, text) {
  byId("status").dataset.kind = kind;
  byId("status").textContent = signs[kind] + text;
}

// The banner stays until it is dismissed or the screen changes, so that a later success cannot hide a lost correction.
export function showFailure(what, error) {
  byId("failure-text").textContent = `✗ ${what}: ${error.message}`;
  byId("failure").hidden = false;
}

export function hideFailure() {
  byId("failure").hidden = true;
}

byId("dismiss-failure").addEventListener("click", hideFailure);
