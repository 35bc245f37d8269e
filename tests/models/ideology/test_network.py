import numpy as np
import pandas as pd
import pytest
from hustings.models.ideology.network_fit import link_table
from hustings.schemas.errors import FitError
from hustings.services.fitting import fit

from tests.models.ideology import simulated
from tests.reference import reference

TABLE, TRUTH = simulated.parliament(Left=(-1, 12), Centre=(0, 12), Right=(1, 12))
PUBLIC = simulated.public()
FOLLOWS = simulated.follows(PUBLIC, TRUTH)


def from_follows(follows=FOLLOWS, table=TABLE, order="Left,Centre,Right"):
    return fit(None, table, order, follows=follows, seeds="none")


def test_follows_alone_place_politicians_and_citizens():
    model = from_follows()
    positions = model.roster.network
    assert model.lexicon is None
    assert np.corrcoef(positions, list(TRUTH.values()))[0, 1] > 0.97
    assert (positions.mean(), positions.std()) == pytest.approx((0, 1))
    assert [party.name for party in model.roster.parties()] == ["Left", "Centre", "Right"]

    edges = pd.DataFrame(FOLLOWS)
    rows = pd.Index(PUBLIC).get_indexer(edges.follower)
    links = link_table(rows, pd.Index(TRUTH).get_indexer(edges.followed), (400, 36))
    _, citizens, _ = model.network.place(links)
    assert pd.Series(citizens).corr(pd.Series(list(PUBLIC.values()))) > 0.85


def test_the_order_turns_the_axis():
    backward = from_follows(order="Right,Centre,Left").roster.network
    assert backward == pytest.approx(-from_follows().roster.network)


def test_repeated_rows_and_their_order_do_not_matter():
    shouted = [{name: f"@{value.upper()}" for name, value in row.items()} for row in FOLLOWS[:500]]
    assert from_follows(FOLLOWS[::-1] + shouted).fingerprint == from_follows().fingerprint


def test_a_stronger_divide_than_left_and_right_is_passed_over():
    region = {name: number % 2 for people in (PUBLIC, TRUTH) for number, name in enumerate(people)}
    local = [
        row
        for number, row in enumerate(FOLLOWS)
        if region[row["follower"]] == region[row["followed"]] or number % 31 == 0
    ]
    assert np.corrcoef(from_follows(local).roster.network, list(TRUTH.values()))[0, 1] > 0.9


def test_camps_that_share_no_follower_get_finite_positions():
    table, truth = simulated.parliament()
    follows = [
        {"follower": f"{name[0]}{fan}", "followed": name} for name in truth for fan in range(5)
    ]
    roster = from_follows(follows, table, "Left,Right").roster
    assert roster.network == pytest.approx([-1] * 15 + [1] * 15)
    assert (roster.network_se > 0).all()


def test_a_politician_without_followers_is_placed_by_whom_they_follow():
    table = [*TABLE, {"author": "newcomer", "party": None}, {"author": "silent", "party": None}]
    own = [{"follower": "newcomer", "followed": f"left{number}"} for number in range(5)]
    model = from_follows(FOLLOWS + own, table)
    assert model.roster.network[-2] < -0.5
    assert model.politicians_table()["network"][-1].as_py() is None
    assert model.network.placed[-3:].tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("follows", "reason"),
    [
        ([{"follower": "ann", "followed": "stranger"}], "follows a listed politician"),
        ([{"follower": "left0", "followed": "left0"}], "too few follows"),
        (FOLLOWS[:5], "too few follows"),
        ([row for row in FOLLOWS if "left" in row["followed"]], "two parties"),
        ([{"follower": str(n), "followed": m} for n in range(9) for m in TRUTH], "do not separate"),
    ],
)
def test_follows_that_say_nothing_are_refused(follows, reason):
    with pytest.raises(FitError, match=reason):
        from_follows(follows)


def test_the_blend_is_equation_three_or_whichever_estimate_there_is():
    text, network = np.array([[1, 1, np.nan, np.nan], [-1, np.nan, -1, np.nan]])
    blend, se = from_follows().blend(text, abs(text) * 0.5, network, abs(network) * 0.1)
    assert blend == pytest.approx([0.14 - 0.86, 1, -1, np.nan], nan_ok=True)
    assert se == pytest.approx([np.hypot(0.07, 0.086), 0.5, 0.1, np.nan], nan_ok=True)


def test_barberas_positions_are_recovered():
    folder = reference("data/us2012")
    model = from_follows(folder / "follows.csv.gz", folder / "politicians.csv", "D,R")
    both = model.politicians_table().to_pandas().merge(pd.read_csv(folder / "reference.csv"))
    assert both.network.count() == 176
    assert both.network.corr(both.reference) >= 0.98


def test_a_far_right_with_its_own_followers_takes_neither_the_axis_nor_its_zero():
    folder = reference("data/fr2019")
    left, right = ["LFI", "FDG", "EELV", "PS"], ["UDI", "LR", "FN"]
    follows = pd.read_csv(folder / "follows.csv.gz", nrows=300_000)
    blocs = dict.fromkeys(left, 0) | dict.fromkeys(right, 1)
    for order in ([*left, "LRM", "MODEM", *right], blocs):
        table = from_follows(follows, folder / "politicians.csv", order).roster.table().to_pandas()
        on_right = (table.dropna(subset="network").network > 0).groupby(table.party).mean()
        assert on_right[left].max() <= 0.2 and on_right[right].min() >= 0.8
