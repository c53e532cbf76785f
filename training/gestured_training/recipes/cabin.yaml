extends: handformer-compact
description: >-
  Swipes, a wave and a push, seen by a camera that faces the performer. It sees motion only. It was
  trained mostly on rendered people, so a product needs fine-tuning on its own camera.
model:
  widths: [16, 32, 48, 96]
  depths: [1, 1, 2, 2]
  stem_kernel: 8
  stem_stride: 6
  time_filters: 4
input: {channels: [flow, difference], width: 96, height: 72, frames: 30, fps: 12}
classes: 7
symmetric_labels: [swipe_up, swipe_down, wave, push]
average_mirror: true
none_bias: 0.3
# A hand that is only being lowered looks much like swipe_down.
spotter: {threshold: 0.7, label_thresholds: {swipe_down: 0.85}, sustained: [wave]}
augment: {probability: 0.6, shift: 0.08, degrees: 12, zoom: 0.15, noise: 2.5, speed: 0.2}
windows: {sliding: 0.5, offsets: [0, 2, 4, 6, 8], repeats: 3}
render: {scenes: 9000, gestures: true, per_epoch: 3000, hand_loss: 6}
optimiser: {epochs: 38, warm_up: 0.04, label_smoothing: 0.03}
