"""The JSON Schemas of the public Kafka topics.

`python -m hustings.schemas.published docs/schemas` writes them afresh.
"""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from .alerts import Alert
from .post import Notice, Post
from .results import Rejection, Retraction, Score

RECORDS: dict[str, Any] = {
    "posts": Post | Notice,
    "scores": Score | Retraction,
    "rejects": Rejection,
    "alerts": Alert,
}


def json_schema(topic: str) -> dict[str, Any]:
    """What one record of a topic looks like.

    >>> json_schema("rejects")["required"]
    ['place', 'reason', 'content']
    """
    mode: Any = "validation" if topic == "posts" else "serialization"
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | TypeAdapter(RECORDS[topic]).json_schema(mode=mode)


if __name__ == "__main__":
    for name in RECORDS:
        text = json.dumps(json_schema(name), indent=2, ensure_ascii=False)
        Path(sys.argv[1], f"{name}.json").write_text(text + "\n", "utf-8")
