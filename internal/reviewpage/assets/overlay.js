// Draws the objects on the canvas. Outlines zoom with the picture, while labels and clicks keep their size.
import { byId, svg } from "./dom.js";
import { outlineShape, promptShapes } from "./shapes.js";
import { nameOf } from "./words.js";

const mostLabels = 150;

function others({ objects, chosen }) {
  return objects.filter((object) => object.id !== chosen?.id && object.state !== "deleted");
}

export function drawOutlines(scene) {
  const shapes = others(scene).flatMap((object) => outlineShape(object, false));
  byId("outlines").replaceChildren(...shapes, ...(scene.chosen?.outline ? outlineShape(scene.chosen, true) : []));
}

// LabelsOf leaves out a label that would cover an earlier one, or would dwarf an object that is not selected.
function labelsOf(objects, chosen, view) {
  const [letterWidth, height] = [8, 16];
  const placed = [];
  const labels = [];
  for (const object of objects) {
    if (labels.length === mostLabels) break;
    const text = nameOf(object);
    const [left, top, right, bottom] = [...view.toScreen(object.extent.slice(0, 2)), ...view.toScreen(object.extent.slice(2))];
    const [x, y, width] = [Math.max(left, 3), Math.max(top - 5, height), letterWidth * text.length];
    const covers = (other) => x < other.x + other.width && other.x < x + width && Math.abs(y - other.y) < height;
    const isSpeck = object !== chosen && Math.max(right - left, bottom - top) < height;
    if (isSpeck || right < 0 || bottom < 0 || placed.some(covers)) continue;
    placed.push({ x, y, width });
    labels.push(svg("text", { x, y, class: object === chosen ? "label chosen" : "label" }, text));
  }
  return labels;
}

export function drawMarks(scene, view) {
  const { chosen } = scene;
  const labelled = chosen?.extent ? [chosen, ...others(scene)] : others(scene);
  const prompt = chosen ? promptShapes(scene.pendingPrompt ?? chosen.prompt, view.toScreen) : [];
  byId("marks").replaceChildren(...prompt, ...labelsOf(labelled, chosen, view));
}

// ObjectAt returns the smallest object at a point of the image.
export function objectAt(scene, [x, y]) {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  const holds = (object) => object.state !== "deleted" && context.isPointInPath(new Path2D(object.outline), x, y, "evenodd");
  return scene.objects.filter(holds).sort((a, b) => a.area - b.area)[0];
}
