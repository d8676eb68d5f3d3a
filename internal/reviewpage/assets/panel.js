// The panel beside the canvas: the image, the selected object, its candidates, and the objects in view.
import { byId, counted, html } from "./dom.js";
import { thumbnail } from "./shapes.js";
import { badgeOf, nameOf, scoreOf } from "./words.js";

const mostListed = 200;

function factsOf(object) {
  if (object.id === null) return ["Give it a class, then click on it or drag a box around it."];
  const facts = [`Score ${object.score.toFixed(2)}`, `stability ${object.stability.toFixed(2)}`, counted(object.area, "pixel")];
  if (object.sourceId) facts.push(`id ${object.sourceId} in the prompts`);
  return [badgeOf(object), " ", object.reason, html("br"), html("span", { class: "quiet" }, facts.join(", "))];
}

function showChosen({ chosen, hasClasses }) {
  const title = chosen?.id === null ? "New object" : chosen && nameOf(chosen);
  byId("object-title").replaceChildren(html("bdi", {}, title ?? "No object is selected"));
  byId("object-facts").replaceChildren(...(chosen ? factsOf(chosen).filter(Boolean) : ["Click on one, or add a new one."]));
  byId("class-field").hidden = !chosen || !hasClasses;
  if (document.activeElement !== byId("object-class")) byId("object-class").value = chosen?.class ?? "";
  for (const action of ["accept", "remove"]) {
    document.querySelector(`[data-action=${action}]`).disabled = !chosen?.id || chosen.state === "deleted";
  }
}

function showCandidates({ image, candidates, chosen }, onPick) {
  const button = (candidate, index) => {
    const attributes = { "aria-pressed": candidate.digest === chosen.digest, title: `Candidate ${index + 1}, and its score` };
    const element = html("button", attributes, thumbnail(image.image, candidate), html("kbd", {}, `${index + 1}`), scoreOf(candidate));
    element.addEventListener("click", () => onPick(index + 1));
    return element;
  };
  byId("candidates").replaceChildren(...candidates.map(button));
}

function showObjects({ objects, inView, chosen }, onChoose) {
  const item = (object) => {
    const name = html("bdi", {}, nameOf(object));
    const button = html("button", { "aria-pressed": object.id === chosen?.id }, name, badgeOf(object), scoreOf(object));
    button.addEventListener("click", () => onChoose(object));
    return html("li", {}, button);
  };
  const drawn = inView > objects.length ? `; the largest ${objects.length.toLocaleString("en")} are drawn` : "";
  const listed = objects.length > mostListed ? `; zoom in to list them all` : "";
  byId("objects-title").textContent = `${counted(inView, "object")} in view${drawn}${listed}`;
  byId("objects").replaceChildren(...objects.slice(0, mostListed).map(item));
}

export function showPanel(scene, { onPick, onChoose }) {
  const { image } = scene;
  byId("image-name").textContent = image?.imageName ?? "";
  byId("image-facts").textContent = image ? [`${image.width} × ${image.height}`, image.split].filter(Boolean).join(", ") : "";
  showChosen(scene);
  showCandidates(scene, onPick);
  showObjects(scene, onChoose);
}
