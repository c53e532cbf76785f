// How each built-in gesture is made, in words and as a small hand that gestures.css moves.

import { shape } from "./dom.js";

const WORDS = new Map(Object.entries({
  none: "Anything else",
  swipe_left: "Sweep a hand to your left",
  swipe_right: "Sweep a hand to your right",
  swipe_up: "Sweep a hand upward",
  swipe_down: "Sweep a hand downward",
  wave: "Rock an open hand from side to side",
  push: "Push a palm toward the camera",
  zoom_in: "Open your hand, or a pinch",
  zoom_out: "Close your hand, or pinch",
  thumb_up: "Hold a thumb up for a second",
  thumb_down: "Hold a thumb down for a second",
  stop: "Raise a palm, and hold it",
  circle_clockwise: "Draw circles, the way a clock goes",
  circle_counterclockwise: "Draw circles the other way",
}));
const FINGERTIPS = [[-7, -14], [-2.3, -17], [2.4, -15.5], [7, -11]];

export const wordsFor = (label) => WORDS.get(label) ?? "As it was taught";

export function animationOf(label) {
  const fingers = FINGERTIPS.map(([x, y]) => shape("path", { class: "finger", d: `M${x * 0.85} 0L${x} ${y}` }));
  const palm = shape("rect", { x: -8, y: -4, width: 16, height: 17, rx: 6 });
  const thumb = shape("path", { class: "thumb", d: "M-5 8L-14 -1" });
  const hand = shape("g", { class: "hand" }, palm, thumb, shape("g", { class: "fingers" }, ...fingers));
  const kind = WORDS.has(label) ? label : "taught";
  return shape("svg", { class: "gesture", "data-kind": kind, viewBox: "-30 -27 60 52", "aria-hidden": true }, hand);
}
