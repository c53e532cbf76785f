// What is being watched: nothing, the camera or a clip.

import { state, update } from "./state.js";

const CAMERA_FAULTS = {
  NotAllowedError: "The camera is blocked. Allow it in the browser's settings for this site, and try again.",
  NotFoundError: "There is no camera. Plug one in, and try again.",
  NotReadableError: "Another program is using the camera. Close it, and try again.",
};

const release = (stream) => stream?.getTracks().forEach((track) => track.stop());

function use(source) {
  release(state.source.stream);
  URL.revokeObjectURL(state.source.url);
  update({ source, events: [] });
}

export const turnOff = () => use({ kind: "none" });
export const openClip = (file) => use({ kind: "clip", file, url: URL.createObjectURL(file) });

export async function openCamera() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the camera only on HTTPS or localhost.");
  const opening = { kind: "opening" };
  use(opening);
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480 } });
  } catch (error) {
    if (state.source !== opening) return;
    turnOff();
    throw new Error(CAMERA_FAULTS[error.name] ?? `The camera did not start: ${error.message}`);
  }
  // Something else may have been chosen while the browser asked.
  if (state.source !== opening) return release(stream);
  stream.getVideoTracks()[0].onended = () => {
    turnOff();
    update({ problem: "The camera was disconnected. Plug it in, and turn it on again." });
  };
  use({ kind: "camera", stream, since: performance.now() });
}
