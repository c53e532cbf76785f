// Sends a playing video's frames to the recogniser, at the model's rate and near its size.

const MAX_UNSENT_BYTES = 64 * 1024;
const RETRY_MS = 1000;

const base64url = (text) =>
  btoa(String.fromCharCode(...new TextEncoder().encode(text)))
    .replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

// Returns a function that stops it.
export function recognise(video, card, { key, mirrored }, onMessage) {
  const url = new URL("v1/recognize", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const canvas = document.createElement("canvas");
  let socket, retry;

  function connect() {
    socket = new WebSocket(url, ["gestured.v1", ...(key ? [`bearer.${base64url(key)}`] : [])]);
    socket.onopen = () => socket.send(JSON.stringify({ model: card.name, mirrored, probabilities: true }));
    socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
    socket.onclose = ({ code }) => {
      if (code < 4000) onMessage({ error: { detail: "The connection was lost. Trying again." } });
      retry = setTimeout(connect, RETRY_MS);
    };
  }

  const timer = setInterval(() => {
    if (socket.readyState !== WebSocket.OPEN || socket.bufferedAmount > MAX_UNSENT_BYTES || !video.videoWidth) return;
    const spare = Math.min(video.videoWidth / card.input.width, video.videoHeight / card.input.height);
    const scale = Math.min(1, 2 / spare);
    canvas.width = Math.round(video.videoWidth * scale);
    canvas.height = Math.round(video.videoHeight * scale);
    const context = canvas.getContext("2d");
    context.imageSmoothingQuality = "high";
    context.drawImage(video, 0, 0, canvas.width, canvas.height);
    const time = new DataView(new ArrayBuffer(8));
    time.setBigInt64(0, BigInt(Math.round(performance.now() * 1000)), true);
    canvas.toBlob((jpeg) => {
      if (socket.readyState === WebSocket.OPEN) socket.send(new Blob([time, jpeg]));
    }, "image/jpeg", 0.85);
  }, 1000 / card.input.fps);

  connect();
  return () => {
    clearInterval(timer);
    clearTimeout(retry);
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}
