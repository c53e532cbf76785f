description: >-
  Thirteen gestures, from each person's movement and tracked hand, seen by a camera that faces them.
  It was trained mostly on rendered people, so measure it on your own camera.
model:
  family: hands
  motion:
    family: handformer
    widths: [32, 64, 64, 96]
    depths: [1, 1, 1, 0]
    mixers: [pool, pool, spatial, temporal]
    attention_widths: [16, 16]
    mlp_ratio: 2
    stem_kernel: 6
    stem_stride: 4
    time_filters: 1
input: {channels: [flow, difference], width: 384, height: 288, fit: shrink, patch: 48, frames: 48, fps: 12}
classes: 14
symmetric_labels: [swipe_up, swipe_down, wave, push, zoom_in, zoom_out, thumb_up, thumb_down, stop]
average_mirror: true
none_bias: 1.0
spotter:
  threshold: 0.8
  label_thresholds: {circle_clockwise: 0.85, circle_counterclockwise: 0.85}
  confirm_steps: 1
  sustained: [wave]
  held: [stop, thumb_up, thumb_down]
  turning: [circle_clockwise, circle_counterclockwise]
render: {scenes: 17000, skeletons: 190000, tracked: 0.3, gestures: true, per_epoch: 12000, hand_loss: 2.5}
optimiser:
  kind: soap
  rate: 0.004
  final_rate: 0
  warm_up: 0.04
  weight_decay: 0.1
  label_smoothing: 0.01
  batch_size: 16
  epochs: 24
  bf16: true
