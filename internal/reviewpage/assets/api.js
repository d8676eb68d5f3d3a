// Calls to the server. Each throws an Error whose message is fit to show.

export function address(route, query = {}) {
  return `review/${route}?${new URLSearchParams(query)}`;
}

// Check returns a reply that is no error.
export async function check(url, options) {
  let reply;
  try {
    reply = await fetch(url, options);
  } catch {
    throw new Error("the server does not answer; check that sambatch serve is still running");
  }
  if (reply.ok) return reply;
  const body = await reply.json().catch(() => null);
  throw new Error(body?.error ?? `the server answered ${reply.status} ${reply.statusText}`);
}

const call = async (url, options) => (await check(url, options)).json();

export const get = (route, query) => call(address(route, query));

export function post(route, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return call(address(route), { method: "POST", headers, body: JSON.stringify(body), signal });
}

// The address of a part of an image, [x0, y0, x1, y1], whose long side is shrunk to at most so many pixels.
export function pictureAddress(image, part, side) {
  return address("picture", { image, window: part.join(","), side: Math.ceil(side) });
}
