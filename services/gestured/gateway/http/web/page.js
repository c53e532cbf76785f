import { recognise } from "./live.js";
import { zip } from "./zip.js";

const $ = (id) => document.getElementById(id);
const video = $("video");
const MAX_EVENTS_SHOWN = 8;
const recordings = [];
let cards = [], camera = null, stopRecognising = () => {}, lastClip = null, unsaved = false;

const card = () => cards.find(({ name }) => name === $("model").value);
const percent = (value) => `${Math.round(value * 100)}%`;
// Labels are users' text, so they only ever go into the page as text.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function report(text = "") {
  $("problem").textContent = text;
  $("problem").hidden = !text;
}

const reporting = (action) => async (...args) => {
  report();
  try {
    await action(...args);
  } catch (error) {
    report(error.message);
  }
};

async function call(path, options = {}) {
  const key = $("key").value;
  const response = await fetch(path, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} });
  if (response.status === 401) {
    $("key-field").hidden = false;
    throw new Error("Enter a valid API key.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function showProbabilities(labels, values = []) {
  const top = Math.max(...values);
  $("bars").replaceChildren(...labels.map((label, index) => {
    const value = values[index] ?? 0;
    const row = element("div", { className: value === top ? "top" : "" });
    row.append(
      element("span", { textContent: label }),
      element("progress", { value, ariaLabel: label }),
      element("span", { textContent: percent(value) }),
    );
    return row;
  }));
}

function showEvent({ label, confidence, end_s }) {
  $("events").prepend(element("li", { textContent: `${label}, ${percent(confidence)}, at ${end_s.toFixed(1)} s` }));
  $("events").children[MAX_EVENTS_SHOWN]?.remove();
}

async function classify(file) {
  turnOffCamera();
  lastClip = file;
  URL.revokeObjectURL(video.src);
  video.src = URL.createObjectURL(file);
  $("hint").hidden = true;
  video.play().catch(() => {}); // the service reads many files that a browser cannot play
  const query = new URLSearchParams({ model: $("model").value, mirrored: $("mirrored").checked });
  const post = (route) => call(`v1/${route}?${query}`, { method: "POST", body: file });
  $("events").replaceChildren();
  showProbabilities(card()?.labels ?? []);
  const { probabilities } = await post("classify");
  showProbabilities(Object.keys(probabilities), Object.values(probabilities));
  if (card().none_label) (await post("detect")).events.forEach(showEvent);
}

function listen() {
  stopRecognising();
  let labels = [];
  const settings = { key: $("key").value, mirrored: $("mirrored").checked };
  stopRecognising = recognise(video, card(), settings, ({ started, probabilities, event, error }) => {
    if (started) labels = started.model.labels;
    if (started || error) report(error?.detail);
    if (probabilities) showProbabilities(labels, probabilities.values);
    if (event) showEvent(event);
  });
}

function showCamera() {
  video.srcObject = camera;
  $("camera").textContent = camera ? "Turn off camera" : "Turn on camera";
  $("record").disabled = !camera;
  $("hint").hidden = Boolean(camera);
  // People expect to see themselves as in a mirror. What is sent is not flipped.
  video.classList.toggle("as-mirror", Boolean(camera) && !$("mirrored").checked);
}

function turnOffCamera() {
  stopRecognising();
  camera?.getTracks().forEach((track) => track.stop());
  camera = null;
  showCamera();
}

async function turnOnCamera() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the camera only on HTTPS or localhost.");
  if (!card()) throw new Error("No model is available.");
  camera = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480 } });
  lastClip = null;
  video.removeAttribute("src");
  $("events").replaceChildren();
  showCamera();
  await video.play();
  listen();
}

async function refresh() {
  showProbabilities(card()?.labels ?? []);
  if (camera) {
    showCamera();
    listen();
  } else if (lastClip) await classify(lastClip);
}

async function loadModels() {
  const listing = await call("v1/models");
  cards = listing.models;
  $("model").replaceChildren(...cards.map(({ name }) => new Option(name, name, false, name === listing.default)));
  await refresh();
}

async function record() {
  // A label becomes a folder's name and a cell of a sheet.
  const label = $("label").value.trim().toLowerCase().replace(/\s+/g, "_");
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*$/u.test(label)) throw new Error("Give a label of letters, digits, _ and -.");
  const recorder = new MediaRecorder(camera), chunks = [], mirrored = $("mirrored").checked;
  recorder.ondataavailable = ({ data }) => chunks.push(data);
  $("record").disabled = true;
  $("stage").classList.add("recording");
  await new Promise((resolve) => {
    recorder.onstop = resolve;
    recorder.start();
    setTimeout(() => recorder.stop(), (1000 * card().input.frames) / card().input.fps);
  });
  $("stage").classList.remove("recording");
  $("record").disabled = !camera;
  if (!camera) throw new Error("The camera went off, so that clip was not kept.");
  const path = `${label}/${Date.now()}.${recorder.mimeType.includes("mp4") ? "mp4" : "webm"}`;
  recordings.push({ path, label, mirrored, blob: new Blob(chunks) });
  unsaved = true;
  $("download").disabled = false;
  const groups = Map.groupBy(recordings, (clip) => clip.label);
  $("recorded").textContent = [...groups].map(([name, clips]) => `${name}: ${clips.length}`).join(", ");
}

async function download() {
  const rows = recordings.map(({ path, label, mirrored }) => `${path},${label},${mirrored}\n`);
  const sheet = { path: "clips.csv", blob: new Blob(["path,label,mirrored\n", ...rows]) };
  element("a", { href: URL.createObjectURL(await zip([sheet, ...recordings])), download: "my-clips.zip" }).click();
  unsaved = false;
}

$("camera").onclick = reporting(() => (camera ? turnOffCamera() : turnOnCamera()));
$("choose").onclick = () => $("file").click();
$("file").onchange = reporting(({ target }) => target.files[0] && classify(target.files[0]));
$("model").onchange = $("mirrored").onchange = reporting(refresh);
$("key").onchange = reporting(loadModels);
$("record").onclick = reporting(record);
$("download").onclick = reporting(download);
document.ondragover = (event) => event.preventDefault();
document.ondrop = reporting((event) => {
  event.preventDefault();
  return event.dataTransfer.files[0] && classify(event.dataTransfer.files[0]);
});
window.onbeforeunload = (event) => {
  if (unsaved) event.preventDefault();
};
reporting(loadModels)();
