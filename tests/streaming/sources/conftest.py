import pytest


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Writes a file and returns its path. It lasts for a module, so Hypothesis can use it."""
    folder = tmp_path_factory.mktemp("inputs")

    def save(data, name="posts"):
        path = folder / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save
