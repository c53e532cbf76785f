extends: handformer-compact
description: An MME-P3D that trains on two cores.
model:
  family: mme-p3d
  widths: [16, 32, 48]
  stem_stride: 4
  blocks: 2
  pooled_side: 1
  dense: [96]
  dropout: 0.1
