"""Finding hands and following them, with the networks of Google's MediaPipe Hands."""
