# Laid over the recipe of the model named by `--from`, for `--replace`.
description: Fine-tuned on the user's own clips.
none_bias: 0
augment: {probability: 0.8, shift: 0.1, zoom: 0.2}
windows: {sliding: 0.25, repeats: 4}
render: {scenes: 120, gestures: false, per_epoch: 40, hand_loss: 1}
optimiser: {rate: 0.0015, warm_up: 0.1, epochs: 26, batch_size: 8}
validation: 0.2
