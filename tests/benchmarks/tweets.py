"""The real posts and the model that several benchmarks start from."""

import gzip

from hustings.services import run
from msgspec import json

from tests.benchmarks.processes import fit_congress
from tests.reference import reference

TINY = 100  # posts


def read(name):
    return json.Decoder().decode_lines(gzip.decompress(reference(name).read_bytes()))


def write(path, posts):
    path.write_bytes(json.Encoder().encode_lines(posts))
    return path


def prepared(folder):
    """A model of Congress and the public's posts, once the kernels are compiled."""
    public, model = read("data/us2020/public.jsonl.gz"), folder / "us.model"
    fit_congress(model)
    run(public[:TINY], folder / "compiles", model)
    return model, public
