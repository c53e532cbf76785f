"""What teaching found, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gestured_training.data.recordings import NONE
from gestured_training.report import headline
from gestured_training.teaching.lessons import Outcome
from gestured_training.teaching.teach import Result

MOST_TAKES_NAMED, ALIKE_SHARE = 20, 0.3


def _change(outcomes: Sequence[Outcome]) -> str:
    before = sum(o.before == o.example.label for o in outcomes) / len(outcomes)
    after = sum(o.after == o.example.label for o in outcomes) / len(outcomes)
    return (
        f"{before:.1%} right before and {after:.1%} now ({100 * (after - before):+.1f} points), "
        f"on {len(outcomes)} rendered scenes"
    )


def _kept(result: Result) -> Iterator[str]:
    rehearsed = [outcome for outcome in result.outcomes if not outcome.example.clip]
    if gestures := [outcome for outcome in rehearsed if outcome.example.label != NONE]:
        yield f"Built-in gestures: {_change(gestures)}."
    if others := [outcome for outcome in rehearsed if outcome.example.label == NONE]:
        fired = sum(outcome.fires for outcome in others)
        yield f"Other movement: {_change(others)}; a taught gesture would fire in {fired}."
    if unseen := set(result.kept) - {outcome.example.label for outcome in result.outcomes}:
        yield f"Kept, but there are no examples to measure them on: {', '.join(sorted(unseen))}."


def _confusions(outcomes: Sequence[Outcome]) -> Iterator[str]:
    counts = Counter((o.example.label, bool(o.example.clip)) for o in outcomes)
    errors = Counter(
        (o.example.label, bool(o.example.clip), o.after)
        for o in outcomes
        if o.after not in (o.example.label, o.before)
    )
    for (label, is_own, answer), count in errors.most_common():
        if count > 1 and label != NONE:
            total = f"{counts[label, is_own]} {'takes' if is_own else 'rendered scenes'}"
            yield f"{label} is confused with {answer}, in {count} of {total}."
    alike = Counter((o.example.label, o.before) for o in outcomes if o.example.clip)
    for (label, built_in), count in alike.most_common():
        if built_in not in (label, NONE) and count >= ALIKE_SHARE * counts[label, True]:
            yield (
                f"{label} is much like the built-in {built_in}, and may take its place when you "
                f"make that. If you do not need {built_in}, add --drop {built_in}."
            )


def _doubtful(takes: Sequence[Outcome]) -> Iterator[str]:
    doubtful = [o for o in takes if o.example.name and o.after != o.example.label]
    if doubtful:
        yield "Check these takes, which may be mislabelled:"
    for example, _, answer, _ in doubtful[:MOST_TAKES_NAMED]:
        looks = "is unlike the others" if answer == NONE else f"looks like {answer}"
        yield f"  {example.name}: labelled {example.label}, but {looks}"
    if len(doubtful) > MOST_TAKES_NAMED:
        yield f"  and {len(doubtful) - MOST_TAKES_NAMED} more"


def describe(result: Result) -> Iterator[str]:
    for name, scores in result.scores.items():
        if not name.startswith("rehearsed"):
            yield f"Held-out accuracy on {name}: {headline(scores)}"
    takes = [outcome for outcome in result.outcomes if outcome.example.clip]
    gestures = [outcome for outcome in takes if outcome.example.label != NONE]
    clear = sum(outcome.fires for outcome in gestures)
    yield f"Clear enough for an event in a stream: {clear} of {len(gestures)} takes."
    yield from _kept(result)
    yield from _confusions(result.outcomes)
    yield from _doubtful(takes)
