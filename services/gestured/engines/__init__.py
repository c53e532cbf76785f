"""Where the networks run: in this process, or on Triton."""

from typing import Any, Protocol

from numpy.typing import NDArray

from gestured.cards import Card
from gestured.repository import Release

Tensor = NDArray[Any]


class Engine(Protocol):
    """Every method blocks, and may be called from many threads."""

    def list_releases(self) -> dict[Release, Card | str]:
        """Each release's card or, if it cannot be served, the reason."""

    def run(self, card: Card, stage: str, batch: Tensor) -> Tensor:
        """Run one stage of a release on at most its `max_batch` rows."""

    def close(self) -> None: ...
