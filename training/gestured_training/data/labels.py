"""A model's labels, and what a mirror does to them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from gestured_training.data.recordings import NONE
from gestured_training.recipe import Recipe

OPPOSITES = {
    "left": "right",
    "right": "left",
    "clockwise": "counterclockwise",
    "counterclockwise": "clockwise",
    "anticlockwise": "clockwise",
}
_DIRECTION = re.compile(f"(?<![a-z])({'|'.join(OPPOSITES)})(?![a-z])")


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    mirrors: dict[str, str]
    """A label's meaning in a mirror. Clips of a label that is missing here are never flipped."""

    @classmethod
    def of(cls, found: Iterable[str], recipe: Recipe) -> Self:
        names = tuple(sorted(set(found), key=lambda name: (name != NONE, name)))
        symmetric = names if recipe.symmetric_labels == "all" else (NONE, *recipe.symmetric_labels)
        sided = {*filter(_DIRECTION.search, names), *sum(recipe.mirror_pairs, ())}
        mirrors = {name: name for name in symmetric if name in names and name not in sided}
        named = [(name, _DIRECTION.sub(lambda m: OPPOSITES[m[0]], name)) for name in names]
        for one, other in (*named, *recipe.mirror_pairs):
            if one != other and one in names and other in names:
                mirrors |= {one: other, other: one}
        return cls(names, {} if recipe.input.probe else mirrors)

    @property
    def none(self) -> str | None:
        return NONE if NONE in self.names else None

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        return tuple((one, other) for one, other in self.mirrors.items() if one < other)

    @property
    def permutation(self) -> list[int] | None:
        """Each class's mirror image, if every class has one."""
        if len(self.mirrors) < len(self.names):
            return None
        return [self.names.index(self.mirrors[name]) for name in self.names]
