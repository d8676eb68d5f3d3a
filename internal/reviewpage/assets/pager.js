// The links between the pages of a long list.
import { html } from "./dom.js";

export const pageSize = 48;

export const sliceOf = (page) => ({ offset: (page - 1) * pageSize, limit: pageSize });

export function showPager(nav, page, total, linkToPage) {
  const pages = Math.max(1, Math.ceil(total / pageSize));
  const link = (text, to, rel) => (to >= 1 && to <= pages && to !== page
    ? html("a", { href: linkToPage(to), rel }, text)
    : html("span", { class: "quiet" }, text));
  nav.hidden = pages === 1 && page === 1;
  nav.replaceChildren(
    link("First", 1, "first"),
    link("Previous", page - 1, "prev"),
    html("span", {}, `${page} of ${pages.toLocaleString("en")}`),
    link("Next", page + 1, "next"),
    link("Last", pages, "last"),
  );
}
