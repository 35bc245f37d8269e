import subprocess
import sys

KERNEL = """
from hustings.models.compiled.kernels import bare
from constants import STEP
from helpers import scaled

@bare
def result():
    return scaled(STEP)
"""
HELPER = """
from hustings.models.compiled.kernels import inline

@inline
def scaled(value):
    return value * {}
"""


def test_a_cached_kernel_follows_the_helpers_and_constants_of_other_files(tmp_path):
    def result(step, factor):
        (tmp_path / "constants.py").write_text(f"STEP = {step}")
        (tmp_path / "helpers.py").write_text(HELPER.format(factor))
        report = "from loop import result; print(result(), result.stats.cache_hits.total())"
        printed = subprocess.check_output([sys.executable, "-Bc", report], cwd=tmp_path)
        return [*map(int, printed.split())]

    (tmp_path / "loop.py").write_text(KERNEL)
    assert [result(1, 2), result(1, 2)] == [[2, 0], [2, 1]]
    assert [result(3, 2), result(3, 5)] == [[6, 0], [15, 0]]
