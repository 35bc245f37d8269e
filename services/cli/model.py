"""The commands that make and examine a model."""

from pathlib import Path
from typing import Any

import click

from . import _options


def _by_name(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [entry.partition(":") for entry in given]
    found = {name.strip(): value for name, colon, value in pairs if colon}
    if len(found) < len(pairs):
        raise click.BadParameter("start each with the name of a different axis, and a colon.")
    return found


@click.command("fit")
@click.argument("posts", nargs=-1)
@click.option("--politicians", type=_options.FILE, required=True, help="A table of author,party.")
@click.option(
    "--order",
    metavar="PARTY,...",
    help="Parties from left to right: D,R, or with positions, Linke=-3,SPD=-1.5,CDU=1.",
)
@click.option(
    "--axis",
    "axes",
    multiple=True,
    metavar="NAME:ORDER",
    callback=_by_name,
    help="A further axis, with its own order: identity:PLQ,CAQ,QS,PQ. Repeatable.",
)
@click.option(
    "--poles",
    multiple=True,
    metavar="NAME:LOW,HIGH",
    callback=_by_name,
    help="What to call an axis's ends: identity:federalist,sovereigntist. Repeatable.",
)
@click.option("--dimensions", default=1, help="How many axes --method paper finds, unguided.")
@click.option("--out", type=_options.FILE, required=True, help="The model file to write.")
@click.option(
    "--language", metavar="CODE,...", help="The posts' language, en by default, or several: en,fr."
)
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
@_options.files
def fit_command(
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

    say(*summary.findings(model.roster, model.lexicon, model.spectrum), "")
    print_table(summary.party_table(model.roster, model.axes), floats="z.2f")
    say("")
    if lexicon := model.lexicon:
        for name, side in (("Left", -1), ("Right", 1)):
            terms = (lexicon.terms[term] for term in summary.partisan_terms(lexicon, side, 12))
            say(f"{name}: {', '.join(terms)}")
    known = len(model.topics.labels) if model.topics else 0
    written = " and ".join(str(path) for path in (options["out"], options["report"]) if path)
    say(f"Wrote {written}: model {model.fingerprint}, {known} known topics.")


@click.command("explain")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@click.option("--model", type=_options.FILE, required=True, help="The model file.")
@click.option(
    "--top", type=click.IntRange(min=1), default=15, show_default=True, help="Terms to show."
)
@click.option("--json", "as_json", is_flag=True, help="Print every term, as JSON.")
def explain_command(texts: tuple[str, ...], model: Path, top: int, as_json: bool) -> None:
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
    if found.parties:
        likeliest = sorted(found.parties.items(), key=lambda party: -party[1])
        say(f"Sounds like: {', '.join(f'{name} {chance:.0%}' for name, chance in likeliest)}.")
    for axis in frozen.axes if found.axes else ():
        (position, se), (low, high) = found.axes[axis.name], axis.poles
        say(f"{axis.name} {position:+.2f} ± {1.96 * se:.2f}, from {low} (negative) to {high}.")
    rows = [term._asdict() for term in found.terms[:top]]
    if rest := found.terms[top:]:
        uses, moved = sum(term.uses for term in rest), sum(term.moved for term in rest)
        rows.append({"term": f"({len(rest)} more)", "uses": uses, "moved": moved})
    print_table(pa.Table.from_pylist(rows), floats="z.3f")


@click.command("scores")
@click.argument("posts", nargs=-1, required=True)
@click.option("--model", type=_options.FILE, required=True, help="The model file.")
@click.option("--width", default="1 month", show_default=True, help="Of a period, as in '2 weeks'.")
@click.option("--out", type=_options.FILE, required=True, help="A .csv, .jsonl or .parquet file.")
@_options.config
@_options.files
def scores_command(
    posts: tuple[str, ...], config: Path | None, input: dict[str, Any], **options: Any
) -> None:
    """Score each author of the POSTS in each period, and test for change."""
    from ...schemas.settings import Settings
    from ..trends import author_scores

    settings = Settings.load(config).updated(input=input)
    table = author_scores(list(posts), settings=settings, **options)
    click.echo(f"Wrote {len(table):,} rows to {options['out']}.", err=True)


@click.command("validate")
@click.argument("posts", nargs=-1)
@click.option("--model", type=_options.FILE, required=True, help="The model file.")
@click.option(
    "--reference",
    type=_options.FILE,
    required=True,
    help="A table of author,reference (a position) or author,party, optionally with group; or "
    "one of text,topic.",
)
@click.option("--column", metavar="NAME", help="The reference's column, if it has another name.")
@click.option("--axis", metavar="NAME", help="Check a further axis, in place of left and right.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="LABEL=PARTY",
    callback=lambda _, __, given: dict(pair.partition("=")[::2] for pair in given),
    help="A label of the reference that the model spells otherwise: Republican=R. Repeatable.",
)
@click.option("--follows", type=_options.FILE, help="A table of follower,followed.")
@click.option(
    "--sample",
    type=click.IntRange(min=0),
    default=1000,
    show_default=True,
    help="The most people on whom the Wordfish baselines run.",
)
@click.option("--out", type=_options.FILE, help="Write the table as .csv, .jsonl or .parquet.")
@click.option("--report", type=_options.FILE, help="Write the table and figures as an HTML page.")
@click.option(
    "--save-blend",
    type=_options.FILE,
    metavar="MODEL",
    help="Write a copy of the model that blends with the cross-validated λ.",
)
@click.option(
    "--save-calibrated",
    type=_options.FILE,
    metavar="MODEL",
    help="Write a copy of the model that corrects its areas' shares by this random sample.",
)
@_options.config
@_options.files
def validate_command(
    posts: tuple[str, ...],
    out: Path | None,
    report: Path | None,
    save_blend: Path | None,
    save_calibrated: Path | None,
    config: Path | None,
    input: dict[str, Any],
    **options: Any,
) -> None:
    """Check a model against known positions or parties, or against coded posts.

    POSTS are by the people of --reference. The model's own politicians need none.
    """
    from ...schemas.errors import InputError
    from ...schemas.settings import Settings
    from ...streaming.export import write_table
    from ..destinations import (
        check_destination,
        check_model_destination,
        check_page_ending,
        check_table_destination,
    )
    from ..validating import validate
    from ..validating_areas import AreaValidation
    from ._tables import print_table, say

    inputs = (posts, config, *options.values())
    check_destination(out, *inputs)
    if out:
        check_table_destination(out, None)
    check_destination(report, *inputs)
    check_page_ending(report)
    copy = save_blend or save_calibrated
    check_model_destination(copy, out, report, *inputs)
    settings = Settings.load(config).updated(input=input)
    result = validate(posts=list(posts), settings=settings, **options)
    print_table(result.table(), floats="z.3f")
    if isinstance(result, AreaValidation):
        say("", "The commonest confusions:")
        print_table(result.confusions()[:10])
        revised, unsuited = result.calibrated_model, save_blend
    else:
        revised, unsuited = result.blended_model, save_calibrated
    say("", *result.notes)
    if unsuited:
        raise InputError("--save-blend needs a reference of people; --save-calibrated, of posts.")
    model = revised() if copy else None  # it may be refused
    if out:
        write_table(result.table(), out)
    if model and copy:
        model.save(copy)
    if report:
        result.write_report(report)
