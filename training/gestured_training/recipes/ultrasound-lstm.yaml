description: Ten digit gestures from four A-mode ultrasound channels, by an LSTM.
model: {family: ultrasound-lstm}
input:
  channels: [grey]
  height: 4
  width: 960
  frames: 40
  fps: 20
  probe: {centre_mhz: 5, bandwidth_mhz: 3, sampling_mhz: 20}
classes: 10
augment: {probability: 0, gamma: 0.1, trim: 0.05}
optimiser: {kind: adam, rate: 0.001, final_rate: 0, warm_up: 0.1, epochs: 30}
