"""Recognise dynamic hand gestures in clips and live streams."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["Classification", "Event", "GesturedError", "Recogniser", "classify", "detect"]

if TYPE_CHECKING:
    from gestured.answers import Classification
    from gestured.errors import GesturedError
    from gestured.library import Recogniser, classify, detect
    from gestured.store import Event
else:
    _HOMES = {"Classification": "answers", "Event": "store", "GesturedError": "errors"}

    def __getattr__(name: str) -> object:
        """OpenCV, FFmpeg and ONNX Runtime are imported only when they are needed."""
        if name not in __all__:
            raise AttributeError(f"module 'gestured' has no attribute {name!r}")
        return getattr(import_module(f"gestured.{_HOMES.get(name, 'library')}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
