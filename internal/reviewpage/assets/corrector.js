// Sends each step of a correction to the server, which has it on the disk before it answers. Steps go one at a time,
// so that a quick second click builds on the first.
import { get, post } from "./api.js";
import { folder, refreshFolder } from "./folder.js";
import { isStatusBusy, showFailure, showStatus } from "./status.js";
import { nameOf } from "./words.js";

const encoding = "Encoding the image, as it has no stored embedding. Clicks will wait.";

const rounded = (values) => values.map((value) => Math.round(100 * value) / 100);

// The server encodes only when it is asked again, so that the page can say why the answer takes long.
async function postWithEmbedding(route, body, onEncoding, signal) {
  const reply = await post(route, body, signal);
  if (!reply.needsEncoding) return reply;
  onEncoding();
  return post(route, { ...body, encode: true }, signal);
}

export class Corrector {
  #last = Promise.resolve();
  #waiting = 0;
  #prepared = 0;
  #preparing = new AbortController();

  // The editor has redraw(), choose(scene, object), loadObjects() and shows(scene).
  constructor(editor) {
    this.editor = editor;
  }

  get isBusy() {
    return this.#waiting > 0;
  }

  // Leave stops the encoding of an image that is no longer shown, unless a click is waiting for it.
  leave() {
    this.#prepared++;
    this.#preparing.abort();
    this.#preparing = new AbortController();
  }

  idle() {
    return this.#last;
  }

  // The promise says whether the step succeeded.
  #inTurn(scene, work, failure = "Not saved") {
    if (!scene.image) return Promise.resolve(false);
    let hasFailed = false;
    this.#waiting++;
    this.#last = this.#last.then(work).catch((error) => {
      hasFailed = true;
      showStatus("failed", `${failure}.`);
      showFailure(`${failure} (${scene.image.imageName})`, error, { stays: true });
      return false;
    }).finally(() => {
      this.#waiting--;
      scene.pendingPrompt = null;
      this.editor.redraw();
      if (!this.isBusy && !hasFailed) this.prepare(scene);
    });
    return this.#last;
  }

  async #save(scene, route, body, outcome) {
    this.#prepared++;
    showStatus("busy", "Saving");
    const request = { image: scene.image.image, revision: scene.image.revision, ...body };
    scene.image = await postWithEmbedding(route, request, () => showStatus("busy", encoding));
    const { object } = scene.image;
    this.editor.choose(scene, object);
    showStatus("saved", object ? `Saved: ${nameOf(object)} ${outcome}.` : "Saved: the last step is undone.");
    refreshFolder().catch(() => {}); // it gives only the counts, and the next screen tries again
    this.editor.loadObjects();
    return true;
  }

  // Revise gives the new prompt from the last one.
  #decode(scene, revise, candidate = 0) {
    return this.#inTurn(scene, () => {
      const { chosen } = scene;
      if (!chosen) return false;
      scene.pendingPrompt = revise(chosen.prompt);
      this.editor.redraw();
      const body = { id: chosen.id, class: chosen.id === null ? chosen.class : "", prompt: scene.pendingPrompt, candidate };
      return this.#save(scene, "correct", body, chosen.id === null ? "is added" : "is corrected");
    });
  }

  addClick(scene, point, isOnObject) {
    this.#decode(scene, ({ box, points = [], labels = [] }) => (
      { box, points: [...points, rounded(point)], labels: [...labels, isOnObject ? 1 : 0] }
    ));
  }

  // A new box starts afresh, since the clicks were made to mend what the old one gave.
  setBox(scene, box) {
    this.#decode(scene, () => ({ box: rounded(box) }));
  }

  pick(scene, number) {
    if (scene.chosen?.id) this.#decode(scene, (prompt) => prompt, number);
  }

  setClass(scene, name) {
    return this.#inTurn(scene, () => {
      const { chosen } = scene;
      if (chosen?.id) return this.#save(scene, "reclass", { id: chosen.id, class: name }, "has its new class");
      if (chosen) chosen.class = name;
      return true;
    });
  }

  // The route is accept or delete.
  change(scene, route) {
    const outcome = { accept: "is accepted", delete: "is deleted" }[route];
    return this.#inTurn(scene, () => Boolean(scene.chosen?.id) && this.#save(scene, route, { id: scene.chosen.id }, outcome));
  }

  undo(scene) {
    this.#inTurn(scene, async () => {
      if (scene.chosen?.id !== null) return this.#save(scene, "undo", { id: scene.chosen?.id }, "is as it was before");
      this.editor.choose(scene, null);
      return true;
    }, "Not undone");
  }

  select(scene, id) {
    this.#inTurn(scene, async () => {
      scene.image = await get("image", { image: scene.image.image, id, revision: scene.image.revision });
      this.editor.choose(scene, scene.image.object);
    }, "Not selected");
  }

  // A new object takes the class of the one that was selected.
  startObject(scene) {
    this.#inTurn(scene, () => {
      const name = scene.chosen?.class ?? folder.classes[0] ?? "";
      this.editor.choose(scene, { id: null, class: name, prompt: {} });
    });
  }

  // Prepare has the embedding ready before the first click, and fetches the selected object's candidates.
  async prepare(scene) {
    if (!this.editor.shows(scene)) return;
    const turn = ++this.#prepared;
    const { chosen } = scene;
    const isCurrent = () => turn === this.#prepared && scene.chosen === chosen && this.editor.shows(scene);
    const body = { image: scene.image.image, prompt: chosen?.prompt ?? {} };
    const onEncoding = () => {
      if (isCurrent()) showStatus("busy", encoding);
    };
    try {
      const { candidates } = await postWithEmbedding("candidates", body, onEncoding, this.#preparing.signal);
      if (!isCurrent()) return;
      if (isStatusBusy() && !this.isBusy) showStatus("hint", "The image is encoded, and ready for clicks.");
      scene.candidates = candidates;
      this.editor.redraw();
    } catch (error) {
      if (!isCurrent()) return;
      showStatus("failed", "Clicks do not work on this image.");
      showFailure("Clicks do not work on this image", error);
    }
  }
}
