"""From a finished run to a verified release in a Triton repository."""
