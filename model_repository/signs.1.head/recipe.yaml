description: Eight emergency words of Indian Sign Language, filmed close up in one
  room.
model:
  family: handformer
  widths:
  - 16
  - 32
  - 48
  - 64
  depths:
  - 1
  - 2
  - 4
  - 1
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
  stem_kernel: 7
  stem_stride: 4
  activation: relu
  time_filters: 2
  token: mean
  dropout: 0.1
input:
  channels:
  - grey
  - difference
  width: 128
  height: 128
  frames: 12
  fps: 5.0
  fit: stretch
  probe: null
classes: 9
mirror_pairs: []
symmetric_labels: all
average_mirror: true
none_bias: 0.0
spotter:
  threshold: 0.8
  confirm_steps: 2
  sustained:
  - accident
  - call
  - doctor
  - help
  - hot
  - lose
  - pain
  - thief
augment:
  probability: 0.9
  shift: 0.12
  stretch: 0.1
  perspective: 0.05
  degrees: 18.0
  zoom: 0.2
  gamma: 0.4
  noise: 4.0
  speed: 0.15
  trim: 0.12
windows:
  sliding: 0.1
  offsets:
  - 0
  repeats: 2
render:
  scenes: 300
  gestures: false
  hand_loss: 0.0
  per_epoch: 40
optimiser:
  kind: adamw
  rate: 0.003
  final_rate: 0.0
  warm_up: 0.1
  weight_decay: 0.05
  epochs: 65
  batch_size: 16
  label_smoothing: 0.05
validation: 0.16
protocol: null
compress_cache: false
seed: 0
trained_on:
- name: Indian Sign Language emergency words, V. Adithya and R. Rajesh, Mendeley Data,
    DOI 10.17632/2vfdm42337.1
  licence: CC BY 4.0, as other users of the data report
- name: intel-iot-devkit/sample-videos, as none
  licence: CC BY 4.0
- name: XUranus/AirGesture, as none
  licence: MIT, © 2026 XUranus
- name: Rendered everyday movement, as none
  licence: Apache-2.0
