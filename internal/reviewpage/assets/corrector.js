// Sends each step of a correction to the server, which has it on the disk before it answers. Steps go one at a time,
// so that a quick second click builds on the first.
import { get, post } from "./api.js";
import { showFailure, showStatus } from "./status.js";
import { nameOf } from "./words.js";

const encoding = "Encoding the image, which has no stored embedding. Clicks wait until that is done.";

const rounded = (values) => values.map((value) => Math.round(100 * value) / 100);

// The server encodes only when it is asked again, so that the page can say why the answer takes long.
async function postWithEmbedding(route, body, onEncoding) {
  const reply = await post(route, body);
  if (!reply.needsEncoding) return reply;
  onEncoding();
  return post(route, { ...body, encode: true });
}

export class Corrector {
  #last = Promise.resolve();
  #waiting = 0;
  #prepared = 0;

  // The editor has redraw(), choose(scene, object) and loadObjects().
  constructor(editor) {
    this.editor = editor;
  }

  get isBusy() {
    return this.#waiting > 0;
  }

  // The promise says whether the step succeeded.
  #inTurn(scene, work, failure = "Not saved") {
    if (!scene.image) return Promise.resolve(false);
    this.#waiting++;
    this.#last = this.#last.then(work).catch((error) => {
      showStatus("failed", `${failure}.`);
      showFailure(`${failure} (${scene.image.imageName})`, error);
      return false;
    }).finally(() => {
      this.#waiting--;
      scene.pendingPrompt = null;
      this.editor.redraw();
      if (!this.isBusy) this.prepare(scene);
    });
    return this.#last;
  }

  async #save(scene, route, body, outcome) {
    this.#prepared++;
    showStatus("busy", "Saving");
    const request = { image: scene.image.image, ...body };
    const { object } = await postWithEmbedding(route, request, () => showStatus("busy", encoding));
    this.editor.choose(scene, object);
    showStatus("saved", `Saved: ${object ? nameOf(object) : "the new object"} ${outcome}.`);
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
      const body = { id: chosen.id, class: chosen.class, prompt: scene.pendingPrompt, candidate };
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
      if (scene.chosen?.id !== null) return this.#save(scene, "undo", {}, "is as it was before");
      this.editor.choose(scene, null);
      return true;
    }, "Not undone");
  }

  select(scene, id) {
    this.#inTurn(scene, async () => {
      this.editor.choose(scene, (await get("image", { image: scene.image.image, id })).object);
    }, "Not selected");
  }

  // A new object takes the class of the one that was selected.
  startObject(scene) {
    this.#inTurn(scene, () => {
      const name = scene.chosen?.class ?? scene.objects[0]?.class ?? "";
      this.editor.choose(scene, { id: null, class: name, prompt: {} });
    });
  }

  // Prepare has the embedding ready before the first click, and fetches the selected object's candidates.
  async prepare(scene) {
    const turn = ++this.#prepared;
    const { chosen } = scene;
    const isCurrent = () => turn === this.#prepared && scene.chosen === chosen;
    const body = { image: scene.image.image, prompt: chosen?.prompt ?? {} };
    let hasEncoded = false;
    const onEncoding = () => {
      hasEncoded = true;
      if (isCurrent()) showStatus("busy", encoding);
    };
    try {
      const { candidates } = await postWithEmbedding("candidates", body, onEncoding);
      if (!isCurrent()) return;
      if (hasEncoded) showStatus("hint", "The image is encoded, and ready for clicks.");
      scene.candidates = candidates;
      this.editor.redraw();
    } catch (error) {
      if (!isCurrent()) return;
      showStatus("failed", "Clicks do not work on this image.");
      showFailure("Clicks do not work on this image", error);
    }
  }
}
