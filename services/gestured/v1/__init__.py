"""Generated from proto/gestured/v1 by `make proto`."""
