"""From bytes to model input. Training, evaluation and every transport share this path."""
