"""`hustings explain`."""

from pathlib import Path

import click

from . import _options


@click.command("explain")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@click.option("--model", type=_options.FILE, required=True, help="The model file.")
@click.option(
    "--top", type=click.IntRange(min=1), default=15, show_default=True, help="Terms to show."
)
@click.option("--json", "as_json", is_flag=True, help="Print every term, as JSON.")
def command(texts: tuple[str, ...], model: Path, top: int, as_json: bool) -> None:
    """Score a TEXT, and show the terms that moved it.

    Several texts are read as one author's posts. `-` reads a post from each line of standard
    input.
    """
    import json

    import pyarrow as pa

    from ...models.model import Model
    from ...schemas.errors import InputError
    from ._tables import print_table, say

    frozen = Model.load(model)
    try:
        if texts == ("-",):
            texts = tuple(click.get_binary_stream("stdin").read().decode("utf-8-sig").splitlines())
        found = frozen.explain(*texts)
    except UnicodeError:
        raise InputError("The text is not UTF-8. Convert it, and try again.") from None
    if as_json:
        click.echo(json.dumps(found._asdict() | {"terms": [t._asdict() for t in found.terms]}))
        return
    if found.ideology is None or found.se is None:
        click.echo("No score: the text holds no term of the lexicon.")
        return
    margin = 1.96 * found.se
    say(
        f"Ideology {found.ideology:+.2f} (95% interval {found.ideology - margin:+.2f} to "
        f"{found.ideology + margin:+.2f}), closest to {found.closest_party}. Left is negative."
    )
    rows = [term._asdict() for term in found.terms[:top]]
    if rest := found.terms[top:]:
        uses, moved = sum(term.uses for term in rest), sum(term.moved for term in rest)
        rows.append({"term": f"({len(rest)} more)", "uses": uses, "moved": moved})
    print_table(pa.Table.from_pylist(rows), floats="z.3f")
