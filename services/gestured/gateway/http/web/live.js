// Sends a playing video's frames to the recogniser, at the model's rate and near its size.

const MAX_UNSENT_BYTES = 64 * 1024;
const RETRY_MS = 1000, SILENT_FRAMES = 36;

const base64url = (text) => btoa(text).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

function snapshot(video, canvas, { width, height, patch }) {
  // A tracker's size is all that it uses. Other models scale by averaging, and gain from more.
  const spare = Math.min(video.videoWidth / width, video.videoHeight / height);
  const scale = Math.min(1, (patch ? 1 : 2) / spare);
  canvas.width = Math.round(video.videoWidth * scale);
  canvas.height = Math.round(video.videoHeight * scale);
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(video, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.85));
}

// Until `signal` aborts. Times count from `since`. `onMessage` also gets `{ lost: true }`.
export function recognise(video, card, { key, mirrored, rotate, since, signal }, onMessage) {
  const url = new URL("v1/recognize", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const canvas = document.createElement("canvas");
  const config = { model: card.name, version: card.version, mirrored, rotate };
  let socket, retry, unanswered;

  function connect() {
    unanswered = 0;
    socket = new WebSocket(url, ["gestured.v1", ...(key ? [`bearer.${base64url(key)}`] : [])]);
    socket.onopen = () => socket.send(JSON.stringify({ ...config, probabilities: true, hands: Boolean(card.input.patch) }));
    socket.onmessage = ({ data }) => {
      unanswered = 0;
      onMessage(JSON.parse(data));
    };
    socket.onclose = ({ code }) => {
      if (code < 4000) onMessage({ lost: true });
      retry = setTimeout(connect, RETRY_MS);
    };
  }

  const timer = setInterval(async () => {
    if (!video.videoWidth) return;
    if (++unanswered === SILENT_FRAMES) onMessage({ lost: true });
    if (socket.readyState !== WebSocket.OPEN || socket.bufferedAmount > MAX_UNSENT_BYTES) return;
    const time = new DataView(new ArrayBuffer(8));
    time.setBigInt64(0, BigInt(Math.round((performance.now() - since) * 1000)), true);
    const jpeg = await snapshot(video, canvas, card.input);
    if (socket.readyState === WebSocket.OPEN) socket.send(new Blob([time, jpeg]));
  }, 1000 / card.input.fps);

  connect();
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    clearTimeout(retry);
    socket.onopen = socket.onclose = socket.onmessage = null;
    socket.close();
  });
}
