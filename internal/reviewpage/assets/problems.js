// The screen of failed images and skipped prompts.
import { get } from "./api.js";
import { byId, counted, html } from "./dom.js";
import { showPager, sliceOf } from "./pager.js";
import { linkTo, pageNumber } from "./place.js";

async function showKind(kind, noun, query) {
  const page = pageNumber(query[kind]);
  const { total, problems } = await get(kind, sliceOf(page));
  const item = ({ where, reason }) => html("li", {}, html("b", {}, html("bdi", {}, where)), html("p", {}, reason));
  byId(`${kind}-title`).textContent = total === 0 ? `No ${noun}s` : counted(total, noun);
  byId(kind).replaceChildren(...problems.map(item));
  showPager(byId(`${kind}-pager`), page, total, (to) => linkTo("problems", { ...query, [kind]: to }));
}

export function showProblems(query) {
  return Promise.all([showKind("failed", "failed image", query), showKind("skipped", "skipped prompt", query)]);
}
