"""From folders and label sheets to batches of windows."""
