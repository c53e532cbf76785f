"""Seeded video of drawn people who gesture, or do anything else. Free of torch."""

REVISION = 4
"""Raise this when what is drawn changes, so that cached scenes are drawn again."""
