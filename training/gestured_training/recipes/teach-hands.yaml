# Laid over the recipe of the model named by `--from`, for `--replace`, if that tracks hands.
description: Fine-tuned on the user's own clips.
none_bias: 0
render: {scenes: 200, skeletons: 4000, tracked: 0.3, per_epoch: 200}
optimiser: {rate: 0.0005, warm_up: 0.1, epochs: 16, batch_size: 16}
