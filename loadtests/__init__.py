"""Load tests and benchmarks. They send traffic only where they are told, by default loopback."""
