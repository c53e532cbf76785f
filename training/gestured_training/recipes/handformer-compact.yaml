description: A HandFormer that trains on two cores.
model:
  family: handformer
  widths: [16, 32, 48, 96]
  depths: [1, 2, 2, 2]
  attention_widths: [8, 16]
  mlp_ratio: 2
input: {channels: [grey, difference], width: 96, height: 96, frames: 10, fps: 4}
optimiser:
  kind: adamw
  rate: 0.003
  final_rate: 0
  warm_up: 0.1
  weight_decay: 0.05
  label_smoothing: 0.05
  epochs: 100
