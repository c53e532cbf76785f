// The video, with what is drawn over it.

import { $, percent, shape } from "./dom.js";
import { card, state, watch } from "./state.js";

const FINGERS = [1, 5, 9, 13, 17].map((first) => [0, first, first + 1, first + 2, first + 3]);
const KNUCKLES = [5, 9, 13, 17];
const HINTS = {
  none: "Turn on the camera and make a gesture, or drop a clip here.",
  opening: "Waiting for the camera…",
};
const video = $("video");

function showSource({ source }) {
  video.removeAttribute("src");
  video.srcObject = source.stream ?? null;
  if (source.url) video.src = source.url;
  $("hint").textContent = HINTS[source.kind] ?? "";
  $("camera").textContent = source.kind === "camera" ? "Turn off camera" : "Turn on camera";
  $("camera").ariaDisabled = source.kind === "opening";
  if (!HINTS[source.kind]) video.play().catch(() => {});
}

function showOrientation({ source, mirrored, rotate }) {
  // People expect to see themselves as in a mirror. What is sent is not flipped.
  $("picture").classList.toggle("as-mirror", source.kind === "camera" && !mirrored);
  video.dataset.rotate = rotate;
}

function showHands({ hands, rotate }) {
  const sides = [video.videoWidth, video.videoHeight];
  const [width, height] = rotate % 180 ? sides.reverse() : sides;
  $("hands").setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("hands").replaceChildren(...hands.flatMap(({ points }) => {
    const at = points.map(({ x, y }) => [x * width, y * height]);
    const bones = [...FINGERS, KNUCKLES].map((chain) => `M${chain.map((point) => at[point]).join("L")}`);
    const joints = at.map((point) => `M${point}h0`);
    return [shape("path", { d: bones.join("") }), shape("path", { class: "joints", d: joints.join("") })];
  }));
}

function statusOf({ source, busy, probabilities }) {
  const [top] = Object.entries(probabilities).sort(([, one], [, other]) => other - one);
  if (busy) return `Working on ${source.file?.name}…`;
  if (!top) return "";
  if (source.kind === "clip") return `${top[0]}, ${percent(top[1])}`;
  if (!card()?.input.patch) return "Watching";
  return state.hands.length ? "Hand in view" : "Raise a hand";
}

function flash({ source, events }) {
  $("flash").getAnimations().forEach((animation) => animation.cancel());
  if (source.kind !== "camera" || !events.length) return;
  $("flash").textContent = events.at(-1).label;
  $("flash").animate({ opacity: [1, 1, 1, 0] }, 1300);
}

export function showStage() {
  video.onerror = () => ($("hint").textContent = "This browser cannot play that file, but the service may read it.");
  watch(({ source }) => [source], showSource);
  watch(({ source, mirrored, rotate }) => [source, mirrored, rotate], showOrientation);
  watch(({ hands }) => [hands], showHands);
  watch(({ events }) => [events], flash);
  watch(() => [statusOf(state), state.busy], () => {
    $("status").textContent = statusOf(state);
    $("status").classList.toggle("busy", state.busy);
  });
  watch(({ recording }) => [recording], ({ recording }) => {
    $("countdown").textContent = recording === "recording" ? "Go" : recording;
    $("stage").classList.toggle("recording", recording === "recording");
    if (recording) $("stage").scrollIntoView({ block: "nearest" });
  });
}
