// The panel beside the canvas: the image, the selected object, its candidates, and the objects in view.
import { byId, counted, html } from "./dom.js";
import { folder } from "./folder.js";
import { thumbnail } from "./shapes.js";
import { badgeOf, nameOf, scoreOf } from "./words.js";

const mostListed = 200;

function factsOf(object) {
  if (object.id === null) return ["Click on it, or drag a box around it."];
  const facts = [`Score ${object.score.toFixed(2)}`, `stability ${object.stability.toFixed(2)}`, counted(object.area, "pixel")];
  if (object.sourceId) facts.push(`id ${object.sourceId} in the prompts`);
  return [badgeOf(object), " ", object.reason, html("br"), html("span", { class: "quiet" }, facts.join(", "))];
}

function showClass(chosen) {
  const select = byId("object-class");
  byId("class-field").hidden = !chosen || folder.classes.length === 0;
  if (document.activeElement === select) return;
  select.replaceChildren(...folder.classes.map((name) => new Option(name, name)));
  select.value = chosen?.class;
}

function showChosen({ chosen }) {
  const title = chosen?.id === null ? "New object" : chosen && nameOf(chosen);
  byId("object-title").replaceChildren(html("bdi", {}, title ?? "No object is selected"));
  byId("object-facts").replaceChildren(...(chosen ? factsOf(chosen).filter(Boolean) : ["Click on one, or add a new one."]));
  showClass(chosen);
  for (const action of ["accept", "remove"]) {
    document.querySelector(`[data-action=${action}]`).disabled = !chosen?.id || chosen.state === "deleted";
  }
}

let shownCandidates;

// The buttons are kept while the candidates are the same, so that their pictures do not flicker.
function showCandidates({ image, candidates, chosen }, onPick) {
  if (candidates === shownCandidates) return;
  shownCandidates = candidates;
  const button = (candidate, index) => {
    const attributes = { "aria-pressed": candidate.digest === chosen.digest, title: `Candidate ${index + 1}, and its score` };
    const picture = thumbnail(image.image, { ...candidate, prompt: {} });
    const element = html("button", attributes, picture, html("kbd", {}, `${index + 1}`), scoreOf(candidate));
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
  byId("notices").replaceChildren(...(image?.notices ?? []).map((text) => html("li", {}, text)));
  showChosen(scene);
  showCandidates(scene, onPick);
  showObjects(scene, onChoose);
}
