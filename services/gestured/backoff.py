"""How long to wait before trying again."""

import random
from collections.abc import Iterator

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 4


def pauses() -> Iterator[float]:
    """Doubling, with jitter so that callers who failed together do not come back together."""
    pause = FIRST_PAUSE_S
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, LONGEST_PAUSE_S)
