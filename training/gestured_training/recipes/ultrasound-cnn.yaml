extends: ultrasound-lstm
description: Ten digit gestures from four A-mode ultrasound channels, by a CNN.
model: {family: ultrasound-cnn}
optimiser: {rate: 0.00001, final_rate: 0.00001, warm_up: 0}
