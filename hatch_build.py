"""Puts the hand tracker's networks into the package as it is built."""

import os
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TrackerHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, str(Path(self.root) / "services"))
        from gestured.errors import UnavailableError
        from gestured.tracking import weights

        offline = os.environ.get("GESTURED_TRACKER_SOURCE")
        try:
            if not weights.is_complete(weights.PACKAGED):
                weights.install(weights.PACKAGED, Path(offline) if offline else None)
        except UnavailableError as error:
            self.app.display_warning(f"{error} The hands model needs it: {weights.HOW_TO_GET}.")
        build_data["artifacts"].append(f"/{weights.PACKAGED.relative_to(self.root).as_posix()}/")
