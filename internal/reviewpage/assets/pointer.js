// Turns the mouse, pen and fingers on the canvas into pans, zooms, clicks and boxes.
import { byId } from "./dom.js";
import { boxShape } from "./shapes.js";

// A press that moves fewer pixels than this is a click.
const leastDrag = 5;

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

const boxBetween = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]), Math.max(a[1], b[1])];

// The listener has drawsBox(), onClick(point, event) and onBox(box). Points and boxes are in the image's pixels.
export function watchPointer(view, listener) {
  const { canvas } = view;
  const pressed = new Map();
  let gesture = null;

  function pointOf(event) {
    const corner = canvas.getBoundingClientRect();
    return [event.clientX - corner.left, event.clientY - corner.top];
  }

  function release(event) {
    pressed.delete(event.pointerId);
    gesture = null;
    byId("dragged-box").replaceChildren();
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (!view.image) return;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, pointOf(event));
    const isBox = listener.drawsBox() && event.button === 0;
    gesture = pressed.size === 1 ? { start: pointOf(event), isBox, isDrag: false } : null;
  });

  canvas.addEventListener("pointermove", (event) => {
    const before = pressed.get(event.pointerId);
    if (!before) return;
    const now = pointOf(event);
    if (gesture && !gesture.isDrag && distance(gesture.start, now) < leastDrag) return;
    pressed.set(event.pointerId, now);
    if (gesture) gesture.isDrag = true;
    if (pressed.size === 2) {
      const other = [...pressed.values()].find((point) => point !== now);
      view.zoom(distance(now, other) / Math.max(distance(before, other), 1), other);
    } else if (gesture?.isBox) {
      byId("dragged-box").replaceChildren(...boxShape(boxBetween(gesture.start, now)));
    } else {
      view.pan([now[0] - before[0], now[1] - before[1]]);
    }
  });

  canvas.addEventListener("pointerup", (event) => {
    const ended = gesture;
    release(event);
    if (!ended || !view.image) return;
    const start = view.toImage(ended.start);
    if (ended.isBox && ended.isDrag) {
      const box = boxBetween(view.clamp(start), view.clamp(view.toImage(pointOf(event))));
      if (box[2] - box[0] >= 1 && box[3] - box[1] >= 1) listener.onBox(box);
    } else if (!ended.isDrag && event.button !== 1 && distance(start, view.clamp(start)) === 0) {
      listener.onClick(start, event);
    }
  });

  canvas.addEventListener("pointercancel", release);
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 30 * event.deltaY;
    view.zoom(Math.exp(-pixels / 400), pointOf(event));
  }, { passive: false });
}
