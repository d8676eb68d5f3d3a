// How an object is put into words.
import { html } from "./dom.js";

export const states = {
  unreviewed: "Not reviewed",
  accepted: "✓ Accepted",
  corrected: "✎ Corrected",
  added: "+ Added",
  deleted: "✗ Deleted",
};

export const nameOf = (object) => `#${object.id} ${object.class}`.trim();

export const scoreOf = (object) => html("span", { class: "score", title: "The model's score" }, object.score.toFixed(2));

// An object that nobody has looked at gets no badge.
export function badgeOf(object) {
  return object.state !== "unreviewed" && html("span", { class: "state" }, states[object.state] ?? object.state);
}
