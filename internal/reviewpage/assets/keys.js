// The keyboard. One table gives the bindings, the hints on the buttons and the list that the page shows.
import { byId, html } from "./dom.js";

const bindings = {
  masks: [
    ["next", ["J"], "Next mask; Enter opens it"],
    ["previous", ["K"], "Previous mask"],
    ["nextPage", ["]"], "Next page"],
    ["previousPage", ["["], "Previous page"],
    ["search", ["/"], "Filter by name"],
  ],
  image: [
    ["accept", ["A"], "Accept, and go to the next mask"],
    ["next", ["J"], "Next mask of the list"],
    ["previous", ["K"], "Previous mask of the list"],
    ["nextObject", ["]"], "Next object in view"],
    ["previousObject", ["["], "Previous object in view"],
    ["objectTool", ["O"], "Clicks mark the object"],
    ["backgroundTool", ["X"], "Clicks mark the background"],
    ["boxTool", ["B"], "Drag a new box"],
    ["selectTool", ["S"], "A click selects an object"],
    ["pick", ["1", "2", "3"], "Pick a candidate"],
    ["add", ["N"], "New object"],
    ["editClass", ["C"], "Change the class"],
    ["remove", ["D", "Delete"], "Delete the object"],
    ["undo", ["Z"], "Undo"],
    ["zoomIn", ["+", "="], "Zoom in"],
    ["zoomOut", ["-"], "Zoom out"],
    ["pan", ["←", "→", "↑", "↓"], "Pan"],
    ["fitImage", ["F"], "Show the whole image"],
    ["fitObject", ["G"], "Go to the object"],
    ["toggleShapes", ["H"], "Hide or show the masks"],
    ["back", ["Escape"], "Back to the list"],
  ],
};

const mouse = [
  ["Click", "Add a click to the selected object"],
  ["Right click", "Background click; so is Shift and click"],
  ["Alt and click", "Select another object"],
  ["Drag", "Pan"],
  ["Wheel, pinch", "Zoom"],
];

const legend = [
  ["Thick line", "The selected mask"],
  ["Thin line", "Another mask"],
  ["Dotted line", "A deleted mask"],
  ["Dashed box", "The prompt's box"],
  ["⊕ Circle", "A click on the object"],
  ["⊟ Square", "A click on the background"],
];

const arrows = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

function showKeys() {
  const row = ([what, text]) => html("li", {}, html("span", {}, ...[what].flat()), text);
  const section = (title, rows) => html("section", {}, html("h3", {}, title), html("ul", {}, ...rows.map(row)));
  const rowsOf = (screen) => bindings[screen].map(([, keys, text]) => [keys.map((key) => html("kbd", {}, key)), text]);
  byId("key-lists").replaceChildren(
    section("On an image", rowsOf("image")),
    section("In the list", rowsOf("masks")),
    section("Mouse", mouse),
    section("What is drawn", legend),
  );
  byId("keys").showModal();
}

function onKey(event, screen, actions) {
  const key = arrows[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  // AltGr, which some layouts need for brackets, is reported as Ctrl and Alt together.
  const isBrowsers = event.metaKey || event.ctrlKey !== event.altKey;
  if (byId("keys").open || (isBrowsers && key !== "Z")) return;
  if (event.target.matches("input, select")) {
    if (key === "Escape" || key === "Enter") event.target.blur();
    return;
  }
  if (key === "?") showKeys();
  const [action] = bindings[screen]?.find(([, keys]) => keys.includes(key)) ?? [];
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not accept or delete masks that nobody has seen.
  if (!event.repeat || !["accept", "remove", "undo"].includes(action)) actions[screen][action](key);
}

// Actions holds each screen's functions, by the names in the table.
export function bindKeys(currentScreen, actions) {
  addEventListener("keydown", (event) => onKey(event, currentScreen(), actions));
  byId("show-keys").append(html("kbd", {}, "?"));
  byId("show-keys").addEventListener("click", showKeys);
  for (const button of document.querySelectorAll("#image [data-action]")) {
    const [action, keys, text] = bindings.image.find(([name]) => name === button.dataset.action);
    button.title = `${text} (${keys[0]})`;
    if (!action.startsWith("zoom")) button.append(html("kbd", {}, keys[0]));
    button.addEventListener("click", () => actions.image[action]());
  }
}
