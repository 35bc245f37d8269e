"""Real data for tests and benchmarks. It is not part of the project, and may be absent."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = Path(os.environ.get("HUSTINGS_REFERENCE", ROOT.parent / "shared"))


def reference(name):
    """The path of a reference file, such as `data/us2020/politicians.csv`.

    Without it the test is skipped, or fails in CI if the rest of the folder is there.
    """
    path = REFERENCE / name
    if not path.exists():
        required = REFERENCE.is_dir() and os.environ.get("HUSTINGS_REQUIRE_ALL") == "1"
        give_up = pytest.fail if required else pytest.skip
        give_up(f"{name} is absent: point HUSTINGS_REFERENCE at the reference data")
    return path
