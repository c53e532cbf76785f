"""Checking a Triton's own backends against what each release gave at export."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from gestured.engines.triton import TritonEngine
from gestured.errors import GesturedError
from gestured.reference import Reference
from gestured.repository import HALF_GRAPH, REFERENCE_PARAMETER, Release, triton_model
from gestured.repository.configs import BACKENDS, HEURISTIC, SEARCH_PARAMETER
from gestured.stages import HEAD, stages_of

KINDS = ("AUTO", "GPU", "CPU", "MODEL")


def _misplaced(configs: Mapping[str, Any], needs_gpu: bool) -> str | None:
    """What would make it slow, though it gives the right answers."""
    for stage, config in configs.items():
        on_gpu = all(KINDS[group.kind] == "GPU" for group in config.instance_group)
        if not on_gpu and (needs_gpu or config.default_model_filename == HALF_GRAPH):
            return f"its {stage} runs on the CPU. Check NVIDIA's driver and container toolkit"
        is_tuned = config.parameters[SEARCH_PARAMETER].string_value == HEURISTIC
        if on_gpu and config.backend == BACKENDS["onnx"] and not is_tuned:
            return f"its {stage} has an older, slower config. Run `gestured upgrade`"
    return None


def verify_releases(
    address: str, needs_gpu: bool = False
) -> Iterator[tuple[Release, str | None, list[str]]]:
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
            faults = filter(None, (fault, _misplaced(configs, needs_gpu)))
            yield release, "; ".join(faults) or None, instances
