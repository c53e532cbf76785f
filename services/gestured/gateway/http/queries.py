"""A query string that could be misread is refused. Each route's model refuses unknown names."""

from collections import Counter

from fastapi import Request

from gestured.errors import InvalidRequestError

LISTS = {"labels"}


async def refuse_repeats(request: Request) -> None:
    """FastAPI would take the last of two different values."""
    for name, count in Counter(name for name, _ in set(request.query_params.multi_items())).items():
        if count > 1 and name not in LISTS:
            raise InvalidRequestError(f"The query gives {name[:80]} more than once.")
