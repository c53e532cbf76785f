"""Classifying clips and spotting gestures in streams. No sockets and no clocks."""
