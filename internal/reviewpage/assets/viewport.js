// Zoom and pan: which part of the image is on the canvas, and the picture of that part.
import { check, pictureAddress } from "./api.js";
import { byId } from "./dom.js";
import { pictureShape } from "./shapes.js";
import { showFailure } from "./status.js";

const overviewSide = 1024;
const mostSide = 2560;
const mostScale = 40;

// A picture that fails to load does not say why, so the server is asked again.
function explainFailure(picture) {
  check(picture.getAttribute("href")).catch((error) => showFailure("Cannot show the picture", error));
}

export class Viewport {
  canvas = byId("canvas");
  image = null;
  // The image's pixel at the canvas's centre, and the screen's pixels for each of the image's.
  centre = [0, 0];
  scale = 1;
  #pause;

  // OnMove is called for every change, and onRest once the view has stood still for a moment.
  constructor(onMove, onRest) {
    Object.assign(this, { onMove, onRest });
    byId("overview").addEventListener("error", (event) => this.image && explainFailure(event.target));
    new ResizeObserver(() => this.#moved()).observe(this.canvas);
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get whole() {
    return [0, 0, this.image.width, this.image.height];
  }

  toScreen = (point) => point.map((value, axis) => (value - this.centre[axis]) * this.scale + this.size[axis] / 2);

  toImage = (point) => point.map((value, axis) => (value - this.size[axis] / 2) / this.scale + this.centre[axis]);

  clamp = (point) => point.map((value, axis) => Math.min(Math.max(value, 0), this.whole[2 + axis]));

  get visible() {
    return [...this.clamp(this.toImage([0, 0])).map(Math.floor), ...this.clamp(this.toImage(this.size)).map(Math.ceil)];
  }

  // Null clears the canvas.
  show(image) {
    this.image = image;
    const overview = byId("overview");
    byId("detail").replaceChildren();
    overview.removeAttribute("href");
    if (!image) return;
    overview.setAttribute("width", image.width);
    overview.setAttribute("height", image.height);
    overview.setAttribute("href", pictureAddress(image.image, this.whole, overviewSide));
  }

  #scaleFor([x0, y0, x1, y1]) {
    return Math.min(this.size[0] / (x1 - x0), this.size[1] / (y1 - y0), mostScale);
  }

  fit(part) {
    this.centre = [(part[0] + part[2]) / 2, (part[1] + part[3]) / 2];
    this.scale = 0.97 * this.#scaleFor(part);
    this.#moved();
  }

  // The image's pixel under the given point of the screen stays there.
  zoom(factor, point = this.size.map((length) => length / 2)) {
    if (!this.image) return;
    const fixed = this.toImage(point);
    this.scale = Math.min(Math.max(this.scale * factor, this.#scaleFor(this.whole) / 2), mostScale);
    const drifted = this.toScreen(fixed);
    this.pan([point[0] - drifted[0], point[1] - drifted[1]]);
  }

  pan(by) {
    if (!this.image) return;
    this.centre = this.clamp(this.centre.map((value, axis) => value - by[axis] / this.scale));
    this.#moved();
  }

  #moved() {
    clearTimeout(this.#pause);
    if (!this.image || this.size[0] === 0) return;
    byId("image-space").setAttribute("transform", `translate(${this.toScreen([0, 0])}) scale(${this.scale})`);
    this.canvas.classList.toggle("pixelated", this.scale > 4);
    this.onMove();
    this.#pause = setTimeout(() => this.#rest(), 120);
  }

  #rest() {
    if (!this.image) return;
    this.#sharpen();
    this.onRest();
  }

  // Sharpen lays the visible part, at the screen's resolution, over the overview. The last one stays until then.
  #sharpen() {
    const detail = byId("detail");
    const resolution = Math.min(this.scale * devicePixelRatio, 1);
    if (resolution * Math.max(this.image.width, this.image.height) <= overviewSide) {
      detail.replaceChildren();
      return;
    }
    const part = this.visible;
    const side = Math.min(resolution * Math.max(part[2] - part[0], part[3] - part[1]), mostSide);
    const picture = pictureShape(this.image.image, part, side);
    picture.addEventListener("load", () => {
      while (picture.previousSibling) picture.previousSibling.remove();
    });
    picture.addEventListener("error", () => picture.isConnected && explainFailure(picture));
    detail.append(picture);
  }
}
