"""Checking a Triton's own backends against what each release gave at export."""

from collections.abc import Iterator
from contextlib import closing

from gestured.engines.triton import TritonEngine
from gestured.errors import GesturedError
from gestured.reference import Reference
from gestured.repository import REFERENCE_PARAMETER, Release, triton_model
from gestured.stages import HEAD, stages_of

KINDS = ("AUTO", "GPU", "CPU", "MODEL")


def verify_releases(address: str) -> Iterator[tuple[Release, str | None, list[str]]]:
    """Each release, what is wrong with it if anything, and its instances."""
    with closing(TritonEngine(address)) as engine:
        for release, card in sorted(engine.list_releases().items()):
            if isinstance(card, str):
                yield release, card, []
                continue
            configs = {stage: engine.config(triton_model(card, stage)) for stage in stages_of(card)}
            instances = [
                f"{stage}: {group.count} x {config.default_model_filename} on "
                + (", ".join(f"GPU {gpu}" for gpu in group.gpus) or KINDS[group.kind])
                for stage, config in configs.items()
                for group in config.instance_group
            ]
            saved = configs[HEAD].parameters[REFERENCE_PARAMETER].string_value
            try:
                fault = Reference.model_validate_json(saved).disagreement(
                    Reference.measure(engine, card)
                )
            except GesturedError as error:
                fault = error.detail
            yield release, fault, instances
