// Shows the screen that the address names.
import { byId } from "./dom.js";
import { editorActions, showEditor } from "./editor.js";
import { refreshFolder } from "./folder.js";
import { bindKeys } from "./keys.js";
import { listActions, showList } from "./list.js";
import { currentPlace, filtersOf, linkTo } from "./place.js";
import { showProblems } from "./problems.js";
import { hideFailures, showFailure } from "./status.js";
import { forgetWalk } from "./walk.js";

const screens = { masks: showList, problems: showProblems, image: showEditor };

let visits = 0;

async function show() {
  const { screen: named, query } = currentPlace();
  const screen = Object.hasOwn(screens, named) ? named : "masks";
  const visit = ++visits;
  const isCurrent = () => visit === visits;
  hideFailures();
  if (screen !== "image") forgetWalk();
  for (const name of Object.keys(screens)) byId(name).hidden = name !== screen;
  byId("masks-link").href = linkTo("masks", screen === "problems" ? {} : { ...filtersOf(query), page: query.page });
  byId("masks-link").ariaCurrent = screen === "masks";
  byId("problems-link").ariaCurrent = screen === "problems";
  try {
    await refreshFolder();
    if (isCurrent()) await screens[screen](query, isCurrent);
  } catch (error) {
    if (isCurrent()) showFailure("Cannot show this", error);
  }
}

bindKeys(() => currentPlace().screen, { masks: listActions, image: editorActions });
addEventListener("hashchange", show);
show();
