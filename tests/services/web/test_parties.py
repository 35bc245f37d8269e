import pytest
from hustings.services import query
from hustings.services.control import listening

from tests.models.ideology import simulated
from tests.support import stream

_, PLACES = simulated.followers_of({"Red": 20, "Rose": 80, "Teal": 20, "Blue": 30}, "of")
POSTS = [
    post | {"platform": "x" if post["author"].startswith("ofRose") else "y"}
    for post in simulated.posts_on_map(PLACES, each=4)
]


def test_shares_are_the_databases_and_follow_the_view(site):
    served = site(POSTS, model=simulated.two_axes)
    found = served.figures("parties")
    with listening(served.scorer):
        expected = query(
            "SELECT party, share FROM party_windows('1 day')", served.scorer.store.path
        )
    assert {row["party"]: row["share"] for row in found["shares"]} == pytest.approx(
        dict(zip(*expected.to_pydict().values(), strict=True))
    )
    narrowed = served.figures("parties", platform="x")
    assert narrowed["people"] == 80 and narrowed["shares"][0]["share"] > 0.9
    assert sum(cell["share"] for cell in narrowed["maps"]["identity"] if cell["y"] >= 0) > 0.9
    assert len(served.table("parties")) == 4 and served.table("map")[0]["Axis"] == "identity"


def test_a_few_people_are_not_shown(site):
    found = site(POSTS[: 4 * 9], model=simulated.two_axes).figures("parties")
    assert (found["shares"], found["maps"]) == ([], {"identity": []})


def test_two_parties_have_neither(site):
    served = site(stream(300))
    assert not served.figures("status")["estimates_parties"] and not served.table("parties")


@pytest.mark.browser
def test_the_page_draws_the_parties_on_the_map(site, page):
    from playwright.sync_api import expect

    page.goto(site(POSTS, model=simulated.two_axes).url)
    expect(page.locator("#map svg")).to_contain_text("↑ sovereigntist")
    expect(page.locator("#map svg")).to_contain_text("Rose")
    expect(page.locator("#parties p")).to_contain_text("not how they vote")
