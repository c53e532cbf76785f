description: MME-P3D at the paper's size, for six classes of ChaLearn 2013.
model: {family: mme-p3d}
input: {channels: [rgb], width: 112, height: 112, frames: 16, fps: 8}
classes: 6
protocol: six-classes
symmetric_labels: all
optimiser: {kind: sgd, rate: 0.001, final_rate: 0, epochs: 30, batch_size: 8}
validation: 0.1
