// Recording takes, and keeping them in this browser until they are removed.

import { element } from "./dom.js";
import { state, update } from "./state.js";
import { zip } from "./zip.js";

const COUNT_FROM = 3, COUNT_MS = 700, TAKE_MS = 3000;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open("gestured", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("takes", { keyPath: "path" });
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});

// A private window or a full disk may refuse. Takes then last only as long as the page.
async function stored(ask) {
  try {
    const transaction = (await database).transaction("takes", "readwrite");
    const request = ask(transaction.objectStore("takes"));
    await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
    return request.result;
  } catch {
    update({ takesAreStored: false });
  }
}

export async function loadTakes() {
  const kept = (await stored((store) => store.getAll())) ?? [];
  update({ takes: [...kept, ...state.takes] });
}

export async function removeTakes(unwanted) {
  await Promise.all(unwanted.map(({ path }) => stored((store) => store.delete(path))));
  update({ takes: state.takes.filter((take) => !unwanted.includes(take)) });
}

async function film(stream) {
  const recorder = new MediaRecorder(stream), chunks = [];
  recorder.ondataavailable = ({ data }) => chunks.push(data);
  await new Promise((resolve) => {
    recorder.onstop = resolve;
    recorder.start();
    setTimeout(() => recorder.stop(), TAKE_MS);
  });
  return new Blob(chunks, { type: chunks[0]?.type });
}

export async function record(name) {
  // A label becomes a folder's name and a cell of a sheet.
  const label = name.trim().toLowerCase().replace(/\s+/g, "_");
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*$/u.test(label)) throw new Error("Give a label of letters, digits, _ and -.");
  const { source, mirrored, rotate } = state;
  if (source.kind !== "camera") throw new Error("Turn on the camera first.");
  const checkCamera = () => {
    if (state.source !== source) throw new Error("The camera went off, so that take was not kept.");
  };
  try {
    for (let left = COUNT_FROM; left; left--) {
      update({ recording: left });
      await pause(COUNT_MS);
      checkCamera();
    }
    update({ recording: "recording" });
    const blob = await film(source.stream);
    checkCamera();
    const path = `${label}/${Date.now()}.${blob.type.includes("mp4") ? "mp4" : "webm"}`;
    const take = { path, label, mirrored, rotate, blob };
    await stored((store) => store.put(take));
    update({ takes: [...state.takes, take] });
  } finally {
    update({ recording: "" });
  }
}

export async function download() {
  const rows = state.takes.map(({ path, label, mirrored, rotate }) => `${path},${label},${mirrored},${rotate}\n`);
  const sheet = { path: "clips.csv", blob: new Blob(["path,label,mirrored,rotate\n", ...rows]) };
  element("a", { href: URL.createObjectURL(await zip([sheet, ...state.takes])), download: "my-clips.zip" }).click();
}
