"""`gestured watch`: cameras in, gestures out, unattended. The only part that dials out."""
