// Stepping through the list from an image's screen. A correction changes a mask's rank, so the order is remembered as
// it was, and no mask comes up twice.
import { get } from "./api.js";
import { sliceOf } from "./pager.js";
import { filtersOf, pageNumber } from "./place.js";

const batch = 500;

let walk = null;

const keyOf = (mask) => `${mask.id} ${mask.image}`;

export function forgetWalk() {
  walk = null;
}

// Extend reads on from the list's page until it meets a mask that is new.
async function extend(own) {
  const known = new Set(own.masks.map(keyOf));
  for (let offset = own.offset; ; offset += batch) {
    const { total, masks } = await get("order", { ...own.filters, offset, limit: batch });
    const fresh = masks.filter((mask) => !known.has(keyOf(mask)));
    own.total ??= total;
    own.masks.push(...fresh);
    if (fresh.length > 0 || masks.length < batch) return;
  }
}

// JoinWalk returns the mask's place in the list, in words.
export async function joinWalk(query) {
  walk ??= { filters: filtersOf(query), offset: sliceOf(pageNumber(query.page)).offset, masks: [], index: -1 };
  const own = walk;
  if (own.masks.length === 0) await extend(own);
  const index = own.masks.findIndex((mask) => keyOf(mask) === keyOf(query));
  if (index < 0) return "";
  own.index = index;
  const rank = own.offset + index + 1;
  return `${rank.toLocaleString("en")} of ${Math.max(own.total, rank).toLocaleString("en")}`;
}

// Step returns the mask so many places on, or nothing at an end of the list.
export async function step(by) {
  const own = walk;
  if (!own) return undefined;
  if (own.index + by >= own.masks.length) await extend(own);
  return own.masks[own.index + by];
}
