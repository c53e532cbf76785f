"""What each threshold costs in missed gestures and false events, and choosing between them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field

from gestured.cards import Card, SpotterSettings
from gestured.recognition.spotter import thresholds
from gestured_training.continuous import Watched, mistakes_in

TRIED = (0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 1.0)


class Cost(BaseModel):
    threshold: float | None = Field(description="For every label; null for the model's own.")
    gestures: int
    seconds: float
    missed: dict[str, int]
    false_events: dict[str, int]
    false_events_an_hour: float


def cost_of(threshold: float | None, watched: Sequence[Watched]) -> Cost:
    mistakes = [mistake for one in watched for mistake in mistakes_in(one)]
    missed, false = (
        Counter(m.label for m in mistakes if m.kind == kind) for kind in ("missed", "false")
    )
    seconds = sum(one.seconds for one in watched)
    return Cost(
        threshold=threshold,
        gestures=sum(len(one.gestures) for one in watched),
        seconds=seconds,
        missed=missed,
        false_events=false,
        false_events_an_hour=false.total() / seconds * 3600,
    )


def choose(card: Card, costs: Sequence[Cost], false_an_hour: float) -> SpotterSettings:
    """The thresholds with the fewest misses within that rate, or else the fewest false events.

    A threshold moves only as far as the video gives reason to.
    """
    own = dict(zip(card.labels, thresholds(card, None), strict=True))
    # For each total of false events: the fewest misses, how far thresholds moved, and where to.
    best: dict[int, tuple[int, float, Mapping[str, float]]] = {0: (0, 0, {})}
    for label in sorted(set(card.labels) - card.idle_labels):
        extended = [
            (
                false + cost.false_events.get(label, 0),
                missed + cost.missed.get(label, 0),
                moved + abs((cost.threshold or own[label]) - own[label]),
                {**chosen, label: cost.threshold} if cost.threshold else chosen,
            )
            for false, (missed, moved, chosen) in best.items()
            for cost in costs
        ]
        best = {}
        for false, missed, moved, chosen in sorted(extended, key=lambda option: option[:3]):
            best.setdefault(false, (missed, moved, chosen))
    allowed = max(min(best), false_an_hour * costs[0].seconds / 3600)
    false = min((n for n in best if n <= allowed), key=lambda n: (best[n][0], n, best[n][1]))
    chosen = {label: value for label, value in best[false][2].items() if value != own[label]}
    return card.spotter.model_copy(
        update={"label_thresholds": card.spotter.label_thresholds | chosen}
    )
