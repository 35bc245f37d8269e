"""Fit a model from files or tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..models.ideology.network import Network
from ..models.ideology.network_fit import fit_network, link_table
from ..models.ideology.order import Order
from ..models.ideology.roster import Roster, account_keys
from ..models.ideology.text_fit import fit_text
from ..models.model import Model
from ..models.text import Analyzer
from ..models.topics import fit_topics
from ..schemas.arrays import Array
from ..schemas.errors import SettingsError
from ..schemas.settings import Settings
from ..schemas.settings.text import TextSettings
from .destinations import check_destination, check_model_destination, check_page_ending
from .fit_inputs import given, read_corpus, read_follows, read_roster, read_seeds, require_english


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
    roster, names = read_roster(politicians, accounts, order, settings)
    answers, labels = read_seeds(seeds, analyzer.settings.language, settings)
    party = np.array([name or "" for name in roster.party])

    network = lexicon = tokens = None
    if follows is not None:
        network, roster = _fit_follows(follows, roster, party, settings)
    if given(posts):
        corpus = read_corpus(posts, roster, analyzer, settings)
        if language is None and settings.text == TextSettings():
            require_english(corpus.tokens)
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
