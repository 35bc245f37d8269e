import shutil
import subprocess
import zipfile

import pytest

from tests.reference import ROOT

FOLDERS = ("schemas", "models", "streaming", "services")


@pytest.mark.skipif(not shutil.which("uv"), reason="building the wheel needs uv")
def test_the_wheel_holds_every_source_file_under_one_name(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    sources = {path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(["uv", "build", "--quiet", "--wheel"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {f"hustings/{path.as_posix()}" for path in sources}
