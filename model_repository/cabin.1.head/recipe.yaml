description: Swipes, a wave and a push, seen by a camera that faces the performer.
  It sees motion only. It was trained mostly on rendered people, so a product needs
  fine-tuning on its own camera.
model:
  family: handformer
  widths:
  - 16
  - 32
  - 48
  - 96
  depths:
  - 1
  - 1
  - 2
  - 2
  mixers:
  - pool
  - spatial
  - spatial
  - temporal
  spatial_attention: true
  temporal_attention: true
  attention_widths:
  - 8
  - 16
  mlp_ratio: 2
  stem_kernel: 8
  stem_stride: 6
  activation: relu
  time_filters: 4
  token: map
  dropout: 0.1
input:
  channels:
  - flow
  - difference
  width: 96
  height: 72
  frames: 30
  fps: 12.0
  fit: stretch
  probe: null
classes: 7
mirror_pairs: []
symmetric_labels:
- swipe_up
- swipe_down
- wave
- push
average_mirror: true
none_bias: 0.3
spotter:
  threshold: 0.7
  label_thresholds:
    swipe_down: 0.85
  confirm_steps: 2
  sustained:
  - wave
augment:
  probability: 0.6
  shift: 0.08
  stretch: 0.1
  perspective: 0.05
  degrees: 12.0
  zoom: 0.15
  gamma: 0.3
  noise: 2.5
  speed: 0.2
  trim: 0.12
windows:
  sliding: 0.5
  offsets:
  - 0
  - 2
  - 4
  - 6
  - 8
  repeats: 3
render:
  scenes: 9000
  gestures: true
  hand_loss: 6.0
  per_epoch: 3000
optimiser:
  kind: adamw
  rate: 0.003
  final_rate: 0.0
  warm_up: 0.04
  weight_decay: 0.05
  epochs: 38
  batch_size: 16
  label_smoothing: 0.03
validation: 0.2
protocol: null
compress_cache: false
seed: 0
trained_on:
- name: Rendered people
  licence: Apache-2.0
- name: 'XUranus/AirGesture: one person''s swipes and waves'
  licence: MIT, © 2026 XUranus
- name: intel-iot-devkit/sample-videos, as none and as backdrops
  licence: CC BY 4.0
- name: Indian Sign Language emergency words, V. Adithya and R. Rajesh, Mendeley Data,
    DOI 10.17632/2vfdm42337.1, as none
  licence: CC BY 4.0, as other users of the data report
