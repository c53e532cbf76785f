description: Thirteen gestures, from each person's movement and tracked hand, seen
  by a camera that faces them. It was trained mostly on rendered people, so measure
  it on your own camera.
model:
  family: hands
  motion:
    family: handformer
    widths:
    - 32
    - 64
    - 64
    - 96
    depths:
    - 1
    - 1
    - 1
    - 0
    mixers:
    - pool
    - pool
    - spatial
    - temporal
    spatial_attention: true
    temporal_attention: true
    attention_widths:
    - 16
    - 16
    mlp_ratio: 2
    stem_kernel: 6
    stem_stride: 4
    activation: relu
    time_filters: 1
    token: map
    dropout: 0.1
  width: 128
  hidden: 160
  dilations:
  - 1
  - 2
  - 4
  - 8
  - 8
input:
  channels:
  - flow
  - difference
  width: 384
  height: 288
  frames: 48
  fps: 12.0
  fit: shrink
  patch: 48
  probe: null
classes: 14
mirror_pairs: []
symmetric_labels:
- swipe_up
- swipe_down
- wave
- push
- zoom_in
- zoom_out
- thumb_up
- thumb_down
- stop
average_mirror: true
none_bias: 1.0
spotter:
  threshold: 0.8
  label_thresholds:
    circle_clockwise: 0.85
    circle_counterclockwise: 0.85
  confirm_steps: 1
  sustained:
  - wave
  held:
  - stop
  - thumb_up
  - thumb_down
  dwell_s: 0.5
  turning:
  - circle_clockwise
  - circle_counterclockwise
augment:
  probability: 0.8
  shift: 0.1
  stretch: 0.1
  perspective: 0.05
  degrees: 15.0
  zoom: 0.2
  gamma: 0.3
  noise: 0.0
  speed: 0.15
  trim: 0.12
windows:
  sliding: 0.0
  offsets:
  - 0
  repeats: 1
render:
  scenes: 17000
  gestures: true
  hand_loss: 2.5
  per_epoch: 12000
  tracked: 0.3
  skeletons: 190000
optimiser:
  kind: soap
  rate: 0.004
  final_rate: 0.0
  warm_up: 0.04
  weight_decay: 0.1
  epochs: 24
  batch_size: 16
  label_smoothing: 0.01
  bf16: true
validation: 0.2
protocol: null
compress_cache: false
seed: 0
trained_on: []
