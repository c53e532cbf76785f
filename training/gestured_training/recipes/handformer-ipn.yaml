extends: handformer-jester
description: HandFormer at the paper's size, for IPN Hand's continuous recordings.
classes: 14
spotter: {sustained: [point_one_finger, point_two_fingers]}
windows: {sliding: 0.5}
