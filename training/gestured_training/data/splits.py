"""Who is trained on and who is held out."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gestured.errors import InvalidRequestError
from gestured_training.data.recordings import Recording


def _hold_out(count: int, share: float, rng: np.random.Generator) -> list[int]:
    """At least one, and never all."""
    return [int(i) for i in rng.permutation(count)[: min(count - 1, max(1, round(count * share)))]]


def named_splits(recordings: Sequence[Recording], test_people: Collection[str]) -> list[Recording]:
    """Whoever is held out in one clip is held out in all."""
    if unknown := set(test_people) - {r.person for r in recordings}:
        raise InvalidRequestError(f"The data has no person {', '.join(sorted(unknown))}.")
    named = {r.person: r.split for r in recordings if r.person and r.split not in (None, "train")}
    return [
        replace(
            r, split="test" if r.person in test_people else r.split or named.get(r.person or "")
        )
        for r in recordings
    ]


def assign_splits(
    recordings: Sequence[Recording], share: float, seed: int, test_people: Collection[str] = ()
) -> list[Recording]:
    """Keep the splits that the data names, and choose a validation split if it names none.

    A person is never on both sides. Clips of unknown people, or of one person, split by class.
    """
    recordings = named_splits(recordings, test_people)
    free = [r for r in recordings if r.split in (None, "train")]
    held: set[Recording] = set()
    if all(r.split != "validation" for r in recordings):
        rng = np.random.default_rng(seed)
        people = sorted({r.person for r in free if r.person})
        if len(people) > 1:
            chosen = {people[i] for i in _hold_out(len(people), share, rng)}
            held = {r for r in free if r.person in chosen}
            free = [r for r in free if not r.person]
        by_class = defaultdict(list)
        for recording in free:
            by_class[recording.label].append(recording)
        for group in by_class.values():
            held |= {group[i] for i in _hold_out(len(group), share, rng)}
    return [replace(r, split="validation" if r in held else r.split or "train") for r in recordings]
