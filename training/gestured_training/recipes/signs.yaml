extends: handformer-compact
description: Eight emergency words of Indian Sign Language, filmed close up in one room.
model:
  widths: [16, 32, 48, 64]
  depths: [1, 2, 4, 1]
  time_filters: 2
  token: mean
input: {width: 128, height: 128, frames: 12, fps: 5}
classes: 9
symmetric_labels: all
average_mirror: true
spotter:
  sustained: [accident, call, doctor, help, hot, lose, pain, thief]
augment: {probability: 0.9, shift: 0.12, degrees: 18, gamma: 0.4, noise: 4}
windows: {sliding: 0.1, repeats: 2}
render: {scenes: 300, per_epoch: 40}
optimiser: {epochs: 65}
validation: 0.16
