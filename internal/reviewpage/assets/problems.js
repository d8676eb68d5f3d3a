// The screen of failed images and skipped prompts.
import { get } from "./api.js";
import { byId, counted, html } from "./dom.js";
import { showPager, sliceOf } from "./pager.js";
import { linkTo, pageNumber } from "./place.js";

const kinds = {
  failed: "Failed image",
  "no-masks": "No mask file",
  skipped: "Skipped prompt",
  "set-aside": "Correction set aside",
};

function item({ kind, image, place, reason }) {
  return html(
    "li",
    {},
    html("p", {}, html("span", { class: "state" }, kinds[kind] ?? kind), " ", html("b", {}, html("bdi", {}, image))),
    html("p", {}, reason),
    place && html("p", { class: "quiet" }, place),
  );
}

export async function showProblems(query, isCurrent) {
  const page = pageNumber(query.page);
  const { total, problems } = await get("problems", sliceOf(page));
  if (!isCurrent()) return;
  byId("problems-count").textContent = total === 0 ? "No image has failed, and no prompt was skipped" : counted(total, "problem");
  byId("reasons").replaceChildren(...problems.map(item));
  showPager(byId("problems-pager"), page, total, (to) => linkTo("problems", { page: to }));
}
