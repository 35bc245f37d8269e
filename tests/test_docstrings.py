import doctest
import importlib.resources
import pkgutil

import pytest


def modules():
    for folder in ("schemas", "models", "streaming", "services"):
        package = importlib.import_module(f"hustings.{folder}")
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            yield found.name


def test_examples_in_docstrings_hold():
    results = {name: doctest.testmod(importlib.import_module(name)) for name in modules()}
    assert [name for name, result in results.items() if result.failed] == []
    assert sum(result.attempted for result in results.values()) > 20


@pytest.mark.parametrize("folder", ["schemas", "models", "streaming", "services"])
def test_each_folder_is_typed_and_installed_under_one_name(folder):
    package = importlib.import_module(f"hustings.{folder}")
    assert (importlib.resources.files(package) / "py.typed").is_file()
