"""Training a model that tracks hands. It learns from sequences, with an answer at each step."""
