extends: handformer-jester
description: HandFormer at the paper's size, for NVGesture's colour video and its optical flow.
input: {channels: [rgb, flow], frames: 35, fps: 13}
classes: 25
# Its classes are numbered, so their names do not say which are mirror images.
symmetric_labels: []
