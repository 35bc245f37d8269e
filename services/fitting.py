"""Fit a model from files or tables."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..models.ideology.counting import Corpus
from ..models.ideology.network import Network
from ..models.ideology.network_fit import fit_network, link_table
from ..models.ideology.order import Order, party_positions
from ..models.ideology.roster import Roster, account_keys
from ..models.ideology.text_fit import fit_text
from ..models.model import Model
from ..models.text import Analyzer
from ..models.text.stemming import frozen
from ..models.text.tokens import Tokens
from ..models.topics import fit_topics, starter_seeds
from ..schemas.arrays import Array, Indices
from ..schemas.errors import FitError, InputError, SettingsError
from ..schemas.settings import Settings
from ..schemas.settings.text import TextSettings
from ..streaming.sources import read_posts, read_table
from .destinations import check_destination, check_model_destination, check_page_ending

log = logging.getLogger(__name__)

OTHER_LANGUAGES = {"de": "German", "es": "Spanish", "fr": "French"}
FOREIGN_SHARE = 0.25  # a language's stop words make up over a third of its own posts


def fit(
    posts: Any,
    politicians: Any,
    order: Order,
    *,
    seeds: Any = None,
    follows: Any = None,
    accounts: Any = None,
    language: str | None = None,
    method: str | None = None,
    settings: Settings | None = None,
    out: Path | str | None = None,
    report: Path | str | None = None,
) -> Model:
    """Learn a model, and save it if `out` is given. Each input is a path or a table in memory.

    Args:
        posts: The politicians' posts, or `None` to fit from follows alone.
        politicians: `author, party`, and optionally `name` and `handle`.
        order: Parties from left to right: `"D,R"`, a list, or a mapping to positions.
        seeds: `text, topic`; `None` for the starter seeds, and `"none"` for no known topics.
        follows: `follower, followed`.
        accounts: `handle, author`: further accounts of the same politicians.
        language: The posts' language, such as `"de"`.
        method: `"guided"` or `"paper"`.
        report: Where to write the fit report, a self-contained HTML page.
    """
    settings = (settings or Settings()).updated(
        text={"language": language}, ideology={"method": method}
    )
    if not given(posts) and follows is None:
        raise SettingsError("There is nothing to fit. Give politicians' posts, --follows, or both.")
    inputs = (posts, politicians, seeds, follows, accounts)
    check_model_destination(out, *inputs)
    check_destination(report, out, *inputs)
    check_page_ending(report)
    analyzer = Analyzer(settings.text)
    roster, names = _read_roster(politicians, accounts, order, settings)
    answers, labels = _read_seeds(seeds, analyzer.settings.language, settings)
    party = np.array([name or "" for name in roster.party])

    network = lexicon = tokens = None
    if follows is not None:
        network, roster = _fit_follows(follows, roster, party, settings)
    if given(posts):
        corpus = _read_corpus(posts, roster, analyzer, settings)
        if language is None and settings.text == TextSettings():
            _require_english(corpus.tokens)
        text = fit_text(corpus, party, roster.party_position, settings.ideology)
        lexicon, tokens = text.lexicon, corpus.tokens
        roster = replace(
            roster,
            ideology=text.ideology,
            se=text.se,
            left_out=text.left_out,
            guides=text.guides,
            posts=corpus.sums(),
        )
    topics = fit_topics(
        answers, labels, tokens, analyzer, names, settings.topics, settings.ideology.method
    )
    model = Model(
        analyzer.settings,
        roster,
        lexicon,
        network,
        topics,
        settings.ideology.network_share,
        settings.ideology.method,
    )
    if out is not None:
        model.save(out)
    if report is not None:
        from .ideology_pages import write_fit_page

        write_fit_page(model, Path(report))
    return model


def given(posts: Any) -> bool:
    """The command line says "no posts" with an empty list."""
    return bool(posts) if isinstance(posts, list | tuple) else posts is not None


def read_follows(follows: Any, roster: Roster, settings: Settings) -> tuple[pa.Array, Indices]:
    """Each follower of a politician, and that politician."""
    table = read_table(follows, ("follower", "followed"), settings=settings.input).drop_null()
    followed = roster.find(table["followed"])
    if not (followed >= 0).any():
        raise FitError(
            "No one in the follows table follows a listed politician. Its `followed` column must "
            "hold the ids or handles of --politicians."
        )
    kept = (followed >= 0) & (roster.find(table["follower"]) != followed)  # not oneself
    return roster.canonical(table["follower"]).filter(kept), followed[kept]


def _fit_follows(
    follows: Any, roster: Roster, party: Array, settings: Settings
) -> tuple[Network, Roster]:
    followers, followed = read_follows(follows, roster, settings)
    distinct, numbers = np.unique(account_keys(followers), return_inverse=True)
    links = link_table(numbers, followed, (len(distinct), len(roster)))
    fit = fit_network(links, party, roster.party_position, settings.ideology)

    # A politician whom no one follows is placed as a citizen is, by whom they follow.
    own = roster.find(followers)
    own_links = link_table(own[own >= 0], followed[own >= 0], (len(roster), len(roster)))
    _, *as_citizens = fit.network.place(own_links)
    positions, se = np.where(fit.network.placed, [fit.positions, fit.se], as_citizens)
    return fit.network, replace(roster, network=positions, network_se=se)


def _read_roster(
    politicians: Any, accounts: Any, order: Order, settings: Settings
) -> tuple[Roster, list[str]]:
    """The roster without positions, and the names of its people and parties."""
    listed = read_table(politicians, ("author", "party"), ("name", "handle"), settings.input)
    if listed["author"].null_count or not len(listed):
        raise InputError("The politicians table is empty or has gaps. Give every row an `author`.")
    further = listed.select(["handle", "author"])
    if accounts is not None:
        table = read_table(accounts, ("handle", "author"), settings=settings.input)
        further = pa.concat_tables([further, table])
    roster = Roster.listing(
        zip(listed["author"].to_pylist(), listed["party"].to_pylist(), strict=True),
        zip(*further.drop_null().to_pydict().values(), strict=True),
    )
    parties = sorted({party for party in roster.party if party})
    names = pc.coalesce(listed["name"], listed["handle"], listed["author"]).unique().to_pylist()
    return replace(roster, order=party_positions(order, parties)), names + parties


def _read_seeds(seeds: Any, language: str, settings: Settings) -> tuple[list[str], list[str]]:
    if seeds is None:
        return starter_seeds(language) or ([], [])
    if isinstance(seeds, str | Path) and str(seeds).lower() == "none":
        return [], []
    table = read_table(seeds, ("text", "topic"), settings=settings.input)
    complete = table.drop_null()
    if not len(complete):
        raise InputError("No seed has both a `text` and a `topic`. Fill them, or use --seeds none.")
    if len(complete) < len(table):
        log.warning(
            "%d seeds lack a text or a topic, and were left out.", len(table) - len(complete)
        )
    return complete["text"].to_pylist(), complete["topic"].to_pylist()


def _read_corpus(posts: Any, roster: Roster, analyzer: Analyzer, settings: Settings) -> Corpus:
    table = read_posts(posts, settings.input)
    authors = roster.find(table["author"])
    authors = np.where(authors >= 0, authors, roster.find(table["handle"]))
    listed = authors >= 0
    if not listed.any():
        raise FitError(
            f"None of the {len(table):,} posts is by a listed politician. The `author` column of "
            f"--politicians (such as {roster.authors[0]!r}) must hold the posts' ids or handles."
        )
    if not listed.all():
        log.warning("%d posts are not by listed politicians, and were left out.", (~listed).sum())
    return Corpus(analyzer.analyze(table["text"].filter(listed)), authors[listed], len(roster))


def _require_english(tokens: Tokens) -> None:
    """Read as English, other languages still fit, but on their stop words and the wrong topics."""
    uses = np.bincount(tokens.stems, minlength=len(tokens.words))
    found = {}
    for code in OTHER_LANGUAGES:
        stop_words = pa.array(frozen(TextSettings(language=code)).stop_words, pa.string())
        found[code] = uses[np.asarray(pc.is_in(tokens.words, stop_words))].sum()
    code = max(found, key=found.__getitem__)
    if found[code] > FOREIGN_SHARE * uses.sum():
        raise FitError(
            f"The posts look {OTHER_LANGUAGES[code]}, and the default language is English. Give "
            f"--language {code}, or --language en if they are English."
        )
