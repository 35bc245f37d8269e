"""`hustings fit`."""

from pathlib import Path
from typing import Any

import click

from . import _options
from ._input import file_options


@click.command("fit")
@click.argument("posts", nargs=-1)
@click.option("--politicians", type=_options.FILE, required=True, help="A table of author,party.")
@click.option(
    "--order",
    required=True,
    metavar="PARTY,...",
    help="Parties from left to right: D,R, or with positions, Linke=-3,SPD=-1.5,CDU=1.",
)
@click.option("--out", type=_options.FILE, required=True, help="The model file to write.")
@click.option("--language", metavar="CODE", help="The posts' language; en by default.")
@click.option(
    "--method",
    type=click.Choice(["guided", "paper"]),
    help="Tie the axis to the parties (the default), or follow the published recipes.",
)
@click.option(
    "--seeds",
    metavar="FILE|none",
    help="A table of text,topic that defines the known topics; a starter set by default.",
)
@click.option("--follows", type=_options.FILE, help="A table of follower,followed.")
@click.option(
    "--accounts", type=_options.FILE, help="A table of handle,author: politicians' other accounts."
)
@click.option("--report", type=_options.FILE, help="Also write the fit report as an HTML page.")
@_options.config
@file_options
def command(
    posts: tuple[str, ...], config: Path | None, input: dict[str, Any], **options: Any
) -> None:
    """Learn left and right from politicians, and freeze a model.

    It learns from their POSTS, from --follows, or from both.
    """
    from rich.console import Console

    from ...models.ideology import summary
    from ...schemas.settings import Settings
    from ..fitting import fit
    from ._tables import print_table, say

    settings = Settings.load(config).updated(input=input)
    with Console(stderr=True).status("Fitting (the first run also compiles)"):
        model = fit(list(posts), settings=settings, **options)

    say(*summary.findings(model.roster, model.lexicon), "")
    print_table(summary.party_table(model.roster), floats="z.2f")
    say("")
    if lexicon := model.lexicon:
        for name, side in (("Left", -1), ("Right", 1)):
            terms = (lexicon.terms[term] for term in summary.partisan_terms(lexicon, side, 12))
            say(f"{name}: {', '.join(terms)}")
    known = len(model.topics.labels) if model.topics else 0
    written = " and ".join(str(path) for path in (options["out"], options["report"]) if path)
    say(f"Wrote {written}: model {model.fingerprint}, {known} known topics.")
