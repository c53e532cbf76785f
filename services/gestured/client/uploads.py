"""Sending files to a gateway over HTTP, which takes larger ones than gRPC."""

import ssl
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import httpx

from gestured.answers import Classification
from gestured.errors import GesturedError, UnavailableError
from gestured.inputs.names import IMAGE_SUFFIXES, with_suffix
from gestured.store import Event

ATTEMPTS = 10
"""While the gateway says that it is busy."""


@contextmanager
def _body(path: Path) -> Iterator[IO[bytes]]:
    with TemporaryFile() if path.is_dir() else path.open("rb") as file:
        if path.is_dir():
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                for name in with_suffix((child.name for child in path.iterdir()), IMAGE_SUFFIXES):
                    archive.write(path / name, name)
        yield file


class Uploader:
    def __init__(self, server: str, api_key: str | None, authority: Path | None) -> None:
        self._base = server if "://" in server else f"http://{server}"
        self._client = httpx.Client(
            base_url=self._base,
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            verify=self._base.startswith("https") and ssl.create_default_context(cafile=authority),
            timeout=httpx.Timeout(600, connect=10),
        )

    def _post(self, route: str, path: Path, options: dict[str, Any]) -> Any:
        query = {name: value for name, value in options.items() if value}
        if "crop" in query:
            query["crop"] = ",".join(map(str, query["crop"]))
        try:
            with _body(path) as file:
                for attempts_left in reversed(range(ATTEMPTS)):
                    file.seek(0)
                    response = self._client.post(route, content=file, params=query)
                    pause = response.headers.get("retry-after", "")
                    if not (attempts_left and pause.isdecimal()):
                        break
                    time.sleep(int(pause))
            if response.headers.get("content-type") == "application/problem+json":
                problem = GesturedError(response.json()["detail"], response.json()["code"])
                problem.http_status = response.status_code
                raise problem
            return response.raise_for_status().json()
        except httpx.HTTPError as error:
            raise UnavailableError(f"{self._base} did not answer: {error}") from error

    def classify(self, path: Path, **options: Any) -> Classification:
        return Classification.model_validate(self._post("/v1/classify", path, options))

    def detect(self, path: Path, **options: Any) -> list[Event]:
        return list(map(Event.model_validate, self._post("/v1/detect", path, options)["events"]))
