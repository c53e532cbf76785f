"""Checking a Triton's own backends against what each release gave at export."""

from collections.abc import Iterator
from contextlib import closing

from gestured.engines.triton import TritonEngine
from gestured.errors import UnavailableError
from gestured.reference import Reference
from gestured.repository import REFERENCE_PARAMETER, Release, served_parts

KINDS = ("AUTO", "GPU", "CPU", "MODEL")


def verify_releases(address: str) -> Iterator[tuple[Release, str | None, list[str]]]:
    """Each release, what is wrong with it if anything, and its instances."""
    with closing(TritonEngine(address)) as engine:
        for release, card in sorted(engine.survey().items()):
            if isinstance(card, str):
                yield release, card, []
                continue
            configs = {part: engine.config(release.part(part)) for part in served_parts(card)}
            instances = [
                f"{part}: {group.count} x {config.default_model_filename} on "
                + (", ".join(f"GPU {gpu}" for gpu in group.gpus) or KINDS[group.kind])
                for part, config in configs.items()
                for group in config.instance_group
            ]
            saved = configs["head"].parameters[REFERENCE_PARAMETER].string_value
            try:
                fault = Reference.model_validate_json(saved).disagreement(
                    Reference.measure(engine, card)
                )
            except UnavailableError as error:
                fault = error.detail
            yield release, fault, instances
