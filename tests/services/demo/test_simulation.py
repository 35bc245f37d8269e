import pytest
from hustings.services.demo import Scenario, Shift, Surge, simulate

SHORT = Scenario(minutes=20, story_at=10, shift=None)


def citizens_posts(scenario):
    posts = simulate(scenario).post_truth.to_pandas().query("role == 'citizen'")
    return posts.assign(minute=(posts.created_at - scenario.start).dt.total_seconds() // 60)


def test_a_seed_fixes_the_election():
    assert simulate(SHORT) == simulate(SHORT)
    assert simulate(Scenario(seed=1, minutes=20)).posts["text"] != simulate(SHORT).posts["text"]


def test_one_model_suits_every_scenario_with_its_seed():
    night, day = simulate(SHORT), simulate(Scenario.steady_day(minutes=5, citizens=100))
    assert night.speeches["text"] == day.speeches["text"]
    assert (night.seeds, night.follows) == (day.seeds, day.follows)


def test_posts_are_ordered_distinct_and_plainly_simulated():
    election = simulate(SHORT)
    posts = election.posts.to_pandas()
    assert posts.created_at.is_monotonic_increasing and posts.created_at.is_unique
    assert posts.id.is_unique and posts.author.str.startswith("sim_").all()
    assert posts.platform.nunique() == 2
    addressed = {
        *posts.reply_to.dropna(),
        *posts.repost_of.dropna(),
        *posts.mentions.explode().dropna(),
    }
    assert len(addressed) > 40 and addressed <= set(election.politicians["author"].to_pylist())


def test_the_story_is_unknown_until_it_breaks():
    election = simulate(SHORT)
    posts = election.posts.to_pandas()
    assert posts.created_at[posts.text.str.contains("Eastmere")].min() >= SHORT.time(10)
    for table in (election.speeches, election.seeds):
        assert "Eastmere" not in " ".join(table["text"].to_pylist())


def test_a_steady_day_has_a_rhythm():
    hourly = citizens_posts(Scenario.steady_day(posts_per_minute=30)).eval("minute // 60")
    counts = hourly.value_counts()
    assert len(counts) == 24 and counts[17] > 4 * counts[5]


def test_a_surge_and_a_shift_have_their_stated_sizes():
    planted = {"surge": Surge("Health", at=30, factor=5), "shift": Shift(30, 0.4, "Economy")}
    posts = citizens_posts(
        Scenario.steady_day(minutes=60, rhythm="flat", posts_per_minute=1000, **planted)
    )
    before, after = (
        half.groupby("topic").ideology for _, half in posts.groupby(posts.minute >= 30)
    )
    growth, movement = after.size() / before.size(), after.mean() - before.mean()
    assert growth.pop("Health") == pytest.approx(5, rel=0.06)
    assert movement.pop("Economy") == pytest.approx(0.4, abs=0.08)
    assert (growth - 1).abs().max() < 0.12 and movement.abs().max() < 0.1
