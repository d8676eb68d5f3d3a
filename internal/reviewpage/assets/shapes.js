// The SVG of masks and prompts. The server sends a mask's outline as a path in the image's pixels.
import { pictureAddress } from "./api.js";
import { svg } from "./dom.js";

function line(path, classes) {
  return ["under", "over"].map((layer) => svg("path", { d: path, class: `shape ${classes} ${layer}` }));
}

export function outlineShape(object, isChosen) {
  return line(object.outline, `${isChosen ? "chosen" : "mask"} ${object.state === "deleted" ? "deleted" : ""}`);
}

export const boxShape = ([x0, y0, x1, y1]) => line(`M${x0} ${y0}H${x1}V${y1}H${x0}Z`, "box");

// A click on the object is a light circle with a plus, and one on the background a dark square with a minus.
export function clickShape([x, y], isOnObject, scale = 1) {
  const path = isOnObject ? "M-8 0a8 8 0 1 0 16 0a8 8 0 1 0-16 0M-5 0H5M0-5V5" : "M-7-7H7V7H-7ZM-4 0H4";
  const kind = isOnObject ? "object" : "background";
  return svg("path", { d: path, class: `click ${kind}`, transform: `translate(${x} ${y}) scale(${scale})` });
}

// Place turns the image's pixels into the drawing's units.
export function promptShapes(prompt, place, scale) {
  const box = prompt.box ? boxShape([...place(prompt.box.slice(0, 2)), ...place(prompt.box.slice(2))]) : [];
  const clicks = (prompt.points ?? []).map((point, i) => clickShape(place(point), prompt.labels[i] === 1, scale));
  return [...box, ...clicks];
}

export function pictureShape(image, part, side) {
  const [x0, y0, x1, y1] = part;
  const href = pictureAddress(image, part, side);
  return svg("image", { href, x: x0, y: y0, width: x1 - x0, height: y1 - y0, preserveAspectRatio: "none" });
}

// A thumbnail shows an object's frame, which is the part of the image around it.
export function thumbnail(image, object) {
  const side = 400;
  const [x0, y0, x1, y1] = object.frame;
  const markScale = (1.4 * Math.max(x1 - x0, y1 - y0)) / side;
  return svg(
    "svg",
    { class: "thumbnail", viewBox: `${x0} ${y0} ${x1 - x0} ${y1 - y0}`, "aria-hidden": true },
    pictureShape(image, object.frame, side),
    ...outlineShape(object, true),
    ...promptShapes(object.prompt, (point) => point, markScale),
  );
}
