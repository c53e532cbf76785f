description: HandFormer at the paper's size, for Jester.
model: {family: handformer, widths: [16, 24, 48, 576]}
input: {channels: [rgb], width: 224, height: 224, frames: 30, fps: 12}
classes: 27
symmetric_labels: all
compress_cache: true
optimiser: {kind: adam, rate: 0.0005, final_rate: 0.0002, epochs: 100, batch_size: 16}
