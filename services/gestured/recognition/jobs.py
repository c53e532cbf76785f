"""Work that needs a network, written as generators that yield their calls.

A job does not know who runs it, so many streams' jobs can share each call to the engine.
"""

import time
from collections import defaultdict
from collections.abc import Generator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from gestured.cards import Card
from gestured.engines import Engine, Tensor
from gestured.stages import stages_of


class Call(NamedTuple):
    card: Card
    stage: str
    batch: Tensor


type Job[T] = Generator[Call, Tensor, T]


def encode(card: Card, frames: Tensor) -> Job[Tensor]:
    """What the head takes for these prepared frames."""
    if card.feature_shape is None:
        return frames
    return (yield Call(card, "encoder", frames))


def stack_windows(windows: Sequence[Sequence[Tensor]]) -> Tensor:
    """As `np.array` would, but several times faster for many small, contiguous rows."""
    row = windows[0][0]
    data = bytearray().join(map(memoryview, chain(*windows)))
    return np.frombuffer(data, row.dtype).reshape(len(windows), -1, *row.shape)


def _answer(engine: Engine, calls: Sequence[Call]) -> list[Tensor]:
    """Answer calls to one stage of one release, in as few batches as it allows."""
    card, stage, rows = calls[0]
    if len(calls) > 1:
        rows = np.concatenate([call.batch for call in calls])
    elif len(rows) == 1:  # the usual call of a lone stream
        return [engine.run(card, stage, rows)]
    size = stages_of(card)[stage].max_batch
    parts = [engine.run(card, stage, rows[at : at + size]) for at in range(0, len(rows), size)]
    output = parts[0] if len(parts) == 1 else np.concatenate(parts)
    answers, at = [], 0
    for call in calls:
        answers.append(output[at : at + len(call.batch)])
        at += len(call.batch)
    return answers


def run_together[T](
    engine: Engine, jobs: Sequence[Job[T]], seconds: list[float] | None = None
) -> list[T | Exception]:
    """Run jobs in step, batching their calls. One job's failure is only that job's result.

    The time that each spends outside the engine is added to its entry in `seconds`.
    """
    results: dict[int, T | Exception] = {}
    replies: dict[int, Tensor | None] = dict.fromkeys(range(len(jobs)))
    while replies:
        groups: defaultdict[tuple[str, int, str], dict[int, Call]] = defaultdict(dict)
        for index, reply in replies.items():
            started = time.perf_counter()
            try:
                call = next(jobs[index]) if reply is None else jobs[index].send(reply)
                groups[call.card.name, call.card.version, call.stage][index] = call
            except StopIteration as finished:
                results[index] = finished.value
            except Exception as error:
                results[index] = error
            if seconds:
                seconds[index] += time.perf_counter() - started
        replies = {}
        for calls in groups.values():
            try:
                replies.update(zip(calls, _answer(engine, list(calls.values())), strict=True))
            except Exception as error:
                for index in calls:
                    jobs[index].close()
                    results[index] = error
    return [results[index] for index in range(len(jobs))]


def run[T](engine: Engine, job: Job[T]) -> T:
    try:
        call = next(job)
        while True:
            call = job.send(_answer(engine, [call])[0])
    except StopIteration as finished:
        result: T = finished.value
        return result
    finally:
        job.close()
