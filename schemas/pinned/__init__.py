"""All that leans on a library's private parts.

`pyproject.toml` pins each of these libraries. Before raising a pin, run `tests/schemas/pinned/` and
`tests/streaming/kafka/`.
"""
