"""What a card says that a model was trained on."""

from collections.abc import Iterable

from gestured.cards import Card, Source
from gestured_training.data.recordings import Recording
from gestured_training.recipe import Recipe

NO_LICENCE = "Not stated"
OWN_CLIPS = Source(name="The trainer's own clips", licence=NO_LICENCE)
RENDERED = Source(name="Rendered people", licence="Apache-2.0")
TRACKER = Source(name="Hand landmarks from MediaPipe Hands, by Google", licence="Apache-2.0")


def credits_for(
    recipe: Recipe, recordings: Iterable[Recording], base: Card | None
) -> tuple[Source, ...]:
    """The model that it started from, then everything that this run saw."""
    inherited = base.trained_on if base else ()
    stated = [source for source in recipe.trained_on if source not in inherited]
    sources = [*inherited, *stated]
    if recipe.render.scenes:
        sources.append(RENDERED)
    if recipe.input.patch:
        sources.append(TRACKER)
    for recording in recordings:
        if recording.source or not stated:
            sources.append(recording.source or OWN_CLIPS)
    return tuple(dict.fromkeys(sources))
