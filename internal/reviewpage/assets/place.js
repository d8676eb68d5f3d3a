// The screen and its settings live in the address, as in #masks?class=dog&page=2, so that reloading and Back work.

export function currentPlace() {
  const [screen, query] = location.hash.slice(1).split("?");
  return { screen: screen || "masks", query: Object.fromEntries(new URLSearchParams(query)) };
}

export function linkTo(screen, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value !== undefined && value !== null);
  return `#${screen}?${new URLSearchParams(given)}`;
}

export const pageNumber = (text) => Math.max(1, parseInt(text, 10) || 1);

// The part of a query that says which masks are listed.
export function filtersOf(query) {
  return Object.fromEntries(["name", "class", "split", "state"].map((name) => [name, query[name] ?? ""]));
}
