// The screen of one image: what is selected and shown, and what each key and button does.
import { get } from "./api.js";
import { Corrector } from "./corrector.js";
import { byId } from "./dom.js";
import { drawMarks, drawOutlines, objectAt } from "./overlay.js";
import { showPanel } from "./panel.js";
import { currentPlace, linkTo } from "./place.js";
import { watchPointer } from "./pointer.js";
import { isStatusBusy, showFailure, showStatus } from "./status.js";
import { Viewport } from "./viewport.js";
import { joinWalk, step } from "./walk.js";

const hints = {
  object: "Click on what the mask should have. Right-click on what it should not.",
  background: "Click on what the mask should not have.",
  box: "Drag a box around the object.",
  select: "Click on an object to select it.",
};

// Objects holds those in view. A chosen object whose id is null is new, and not saved yet.
const emptyScene = () => ({ image: null, objects: [], inView: 0, chosen: null, candidates: [], pendingPrompt: null });

let scene = emptyScene();
let tool = "object";
let loads = 0;

const view = new Viewport(() => drawMarks(scene, view), loadObjects);
const shows = (own) => own === scene && currentPlace().screen === "image";
const corrector = new Corrector({ redraw, choose, loadObjects, shows });

function redraw() {
  drawOutlines(scene);
  drawMarks(scene, view);
  showPanel(scene, { onPick: editorActions.pick, onChoose: select });
}

async function loadObjects() {
  const [own, load] = [scene, ++loads];
  if (!own.image || !view.image) return;
  const query = { image: own.image.image, revision: own.image.revision, window: view.visible, scale: view.scale };
  try {
    const { objects, inView } = await get("objects", query);
    if (own !== scene || load !== loads) return;
    Object.assign(scene, { objects, inView });
    redraw();
  } catch (error) {
    if (own === scene) showFailure("Cannot show the masks", error);
  }
}

// Choose shows an object as the selected one, unless its image has been left meanwhile.
function choose(own, object) {
  Object.assign(own, { chosen: object, candidates: [] });
  if (!shows(own)) return;
  history.replaceState(null, "", linkTo("image", { ...currentPlace().query, id: object?.id }));
  redraw();
}

function select(object) {
  corrector.select(scene, object.id);
  useTool("object");
}

function useTool(name) {
  tool = name;
  view.canvas.dataset.tool = name;
  for (const button of document.querySelectorAll("button[data-tool]")) button.ariaPressed = button.dataset.tool === name;
  if (!isStatusBusy()) showStatus("hint", hints[name]);
}

export async function showEditor(query, isCurrent) {
  const isSameImage = scene.image?.image === query.image;
  scene = emptyScene();
  if (!isSameImage) {
    corrector.leave();
    view.show(null);
  }
  byId("position").textContent = "";
  redraw();
  useTool("object");
  showStatus("hint", hints.object);
  if (isSameImage) await corrector.idle(); // or the image would be read without the step that is being saved
  const [position, opened] = await Promise.all([joinWalk(query), get("image", { image: query.image, id: query.id ?? 0 })]);
  if (!isCurrent()) return;
  byId("position").textContent = position;
  Object.assign(scene, { image: opened, chosen: opened.object });
  if (!isSameImage) view.show(opened);
  view.fit(opened.object?.frame ?? view.whole);
  redraw();
  corrector.prepare(scene);
}

async function goBy(places) {
  try {
    const mask = await step(places);
    if (mask) location.replace(linkTo("image", { ...currentPlace().query, image: mask.image, id: mask.id }));
    else showStatus("hint", `This is the ${places > 0 ? "last" : "first"} mask of the list.`);
  } catch (error) {
    showFailure("Cannot find the next mask", error);
  }
}

function selectNeighbour(by) {
  const { objects, chosen } = scene;
  const index = objects.findIndex((object) => object.id === chosen?.id);
  if (objects.length > 0) select(objects.at(index < 0 ? 0 : (index + by) % objects.length));
}

function addObject() {
  if (!scene.image) return;
  corrector.startObject(scene);
  useTool("object");
}

async function accept() {
  const own = scene;
  if ((await corrector.change(own, "accept")) && shows(own)) await goBy(1);
}

function toggleShapes() {
  byId("toggle-shapes").ariaPressed = view.canvas.classList.toggle("bare");
}

const panSteps = { "←": [80, 0], "→": [-80, 0], "↑": [0, 80], "↓": [0, -80] };

export const editorActions = {
  accept,
  next: () => goBy(1),
  previous: () => goBy(-1),
  nextObject: () => selectNeighbour(1),
  previousObject: () => selectNeighbour(-1),
  objectTool: () => useTool("object"),
  backgroundTool: () => useTool("background"),
  boxTool: () => useTool("box"),
  selectTool: () => useTool("select"),
  pick: (number) => corrector.pick(scene, Number(number)),
  add: addObject,
  editClass: () => byId("object-class").focus(),
  remove: () => corrector.change(scene, "delete"),
  undo: () => corrector.undo(scene),
  zoomIn: () => view.zoom(1.5),
  zoomOut: () => view.zoom(1 / 1.5),
  pan: (arrow) => view.pan(panSteps[arrow]),
  fitImage: () => scene.image && view.fit(view.whole),
  fitObject: () => scene.chosen?.frame && view.fit(scene.chosen.frame),
  toggleShapes,
  back: () => byId("masks-link").click(),
};

watchPointer(view, {
  drawsBox: () => tool === "box" && scene.chosen !== null,
  onBox(box) {
    corrector.setBox(scene, box);
    useTool("object");
  },
  onClick(point, event) {
    if (tool === "select" || event.altKey || !scene.chosen) {
      const object = objectAt(scene, point);
      if (object) select(object);
    } else if (tool !== "box") {
      corrector.addClick(scene, point, tool === "object" && !event.shiftKey && event.button === 0);
    }
  },
});

byId("object-class").addEventListener("change", (event) => corrector.setClass(scene, event.target.value));
addEventListener("beforeunload", (event) => corrector.isBusy && event.preventDefault());
