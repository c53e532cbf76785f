"""Recognise dynamic hand gestures in clips and live streams."""

__version__ = "0.1.0"
