// The screen of all masks, worst first.
import { get } from "./api.js";
import { byId, counted, html } from "./dom.js";
import { folder } from "./folder.js";
import { showPager, sliceOf } from "./pager.js";
import { filtersOf, linkTo, pageNumber } from "./place.js";
import { thumbnail } from "./shapes.js";
import { badgeOf, nameOf, scoreOf, states } from "./words.js";

const form = byId("filters");

function showChoices(name, choices, chosen) {
  const select = form.elements[name];
  select.replaceChildren(new Option("All", ""), ...choices.map(([value, text]) => new Option(text, value)));
  select.value = chosen;
  select.parentElement.hidden = choices.length === 0;
}

function showFilters(filters) {
  showChoices("class", folder.classes.map((name) => [name, name]), filters.class);
  showChoices("split", folder.splits.map((name) => [name, name]), filters.split);
  showChoices("state", folder.states.map((name) => [name, states[name] ?? name]), filters.state);
  if (document.activeElement !== form.elements.name) form.elements.name.value = filters.name;
}

function card(mask, query) {
  const link = html(
    "a",
    { class: "card", href: linkTo("image", { ...query, image: mask.image, id: mask.id }) },
    html("p", { class: "title" }, html("b", {}, html("bdi", {}, mask.id ? nameOf(mask) : "No masks")), mask.id && scoreOf(mask)),
    html("p", { class: "reason" }, badgeOf(mask), " ", mask.trouble ?? mask.reason),
    html("p", { class: "quiet" }, html("bdi", {}, mask.imageName)),
  );
  if (!mask.trouble) link.prepend(thumbnail(mask.image, mask));
  return html("li", {}, link);
}

export async function showList(query, isCurrent) {
  const filters = filtersOf(query);
  const page = pageNumber(query.page);
  showFilters(filters);
  const { total, masks } = await get("masks", { ...filters, ...sliceOf(page) });
  if (!isCurrent()) return;
  const isFiltered = Object.values(filters).some(Boolean);
  const none = isFiltered ? "No mask matches these filters." : "This folder has no masks.";
  byId("masks-count").textContent = total === 0 ? none : `${counted(total, "mask")}, worst first. Open one to correct it.`;
  byId("cards").replaceChildren(...masks.map((mask) => card(mask, { ...filters, page })));
  showPager(byId("masks-pager"), page, total, (to) => linkTo("masks", { ...filters, page: to }));
  byId("masks").scrollTo(0, 0);
}

function moveFocus(step) {
  const cards = [...document.querySelectorAll(".card")];
  cards[Math.max(0, cards.indexOf(document.activeElement) + step)]?.focus();
}

export const listActions = {
  next: () => moveFocus(1),
  previous: () => moveFocus(-1),
  nextPage: () => document.querySelector("#masks-pager [rel=next]")?.click(),
  previousPage: () => document.querySelector("#masks-pager [rel=prev]")?.click(),
  search: () => form.elements.name.focus(),
};

let typingPause;
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", (event) => {
  const apply = () => location.replace(linkTo("masks", Object.fromEntries(new FormData(form))));
  clearTimeout(typingPause);
  typingPause = setTimeout(apply, event.target.type === "search" ? 250 : 0);
});
