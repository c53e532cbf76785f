// A head unit, written from gestured.proto alone. ffmpeg stands in for its camera.
//
//   npm install    # with Node.js 26
//   node head-unit.mjs localhost:50051 'van 7' -re -i ../../samples/swipe_left.mp4
//   node head-unit.mjs localhost:50051 'van 7' -f v4l2 -i /dev/video0
import { spawn } from "node:child_process";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const [address, name, ...input] = process.argv.slice(2);
const WIDTH = 320, HEIGHT = 240, FPS = 12, FRAME_BYTES = (WIDTH * HEIGHT * 3) / 2, STALE_S = 1.5;
const { UNAVAILABLE, RESOURCE_EXHAUSTED, DEADLINE_EXCEEDED, INTERNAL, CANCELLED, NOT_FOUND } = grpc.status;

const proto = `${import.meta.dirname}/../../proto/gestured/v1/gestured.proto`;
const { GestureService } = grpc.loadPackageDefinition(loader.loadSync(proto, { longs: Number })).gestured.v1;
const service = new GestureService(address, grpc.credentials.createInsecure(), {
  "grpc.keepalive_time_ms": 5000,
  "grpc.keepalive_timeout_ms": 3000,
  "grpc.max_reconnect_backoff_ms": 2000,
  "grpc.enable_retries": 0, // a retry would send old frames again
});
const metadata = new grpc.Metadata();
if (process.env.GESTURED_API_KEY) metadata.set("authorization", `Bearer ${process.env.GESTURED_API_KEY}`);

let sending = null; // the call, while it can take frames
let resume = null; // where to go on from after a break
let frames = 0, pauseMs = 100, cameraEnded = false;

function connect() {
  const call = service.recognize(metadata);
  call.write({ configuration: { name, encoding: "ENCODING_NV12", resume } });
  call.on("data", ({ started, event, gap, skipped }) => {
    if (started) {
      resume ??= { streamId: started.streamId, lastSequence: 0 };
      [sending, pauseMs] = [call, 100];
      if (cameraEnded) call.end();
    } else if (event) {
      resume.lastSequence = event.sequence;
      if (!event.replayed && frames / FPS - event.endS < STALE_S) console.log(event.label);
    } else if (gap) {
      resume.lastSequence = gap.last;
    } else if (skipped) {
      console.error(skipped.reason);
    }
  });
  call.on("error", (error) => {
    sending = null;
    const expired = error.code === NOT_FOUND && resume;
    const passing = [UNAVAILABLE, RESOURCE_EXHAUSTED, DEADLINE_EXCEEDED, INTERNAL, CANCELLED].includes(error.code);
    if (cameraEnded || !(expired || passing)) throw error;
    if (expired) resume = null;
    setTimeout(connect, pauseMs * (0.5 + Math.random() / 2));
    pauseMs = Math.min(2 * pauseMs, 5000);
  });
}

const output = ["-vf", `fps=${FPS},scale=${WIDTH}:${HEIGHT}`, "-pix_fmt", "nv12", "-f", "rawvideo", "-"];
const camera = spawn("ffmpeg", ["-v", "error", ...input, ...output], { stdio: ["ignore", "pipe", "inherit"] });
camera.stdout.on("readable", () => {
  for (let data; (data = camera.stdout.read(FRAME_BYTES))?.length === FRAME_BYTES; frames++) {
    const frame = { timeUs: Math.round((frames * 1e6) / FPS), data, width: WIDTH, height: HEIGHT };
    // A frame that cannot go now is dropped: a backlog would turn into late commands.
    if (sending && sending.writableLength < FPS / 2) sending.write({ frame });
  }
});
camera.stdout.on("end", () => {
  cameraEnded = true;
  sending?.end();
});
connect();
