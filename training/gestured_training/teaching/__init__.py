"""Adding gestures to a model, in seconds, without changing what it knows."""
