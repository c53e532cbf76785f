"""Progress and remarks go to standard error, and results to standard output."""

from rich.console import Console

# Labels and paths are users' text, so square brackets in them must not be read as styles.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results = Console(markup=False, highlight=False, emoji=False)
