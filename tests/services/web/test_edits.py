"""Topics, edited through the API."""

from tests.streaming.test_stories import STORIES, night


def test_an_editor_merges_renames_and_undoes(site):
    site = site(night())

    def labels():
        return {topic["label"]: topic["topic"] for topic in site.figures("topics")}

    blackout, ferry = map(labels().get, STORIES)
    edits = [
        ({"action": "merge", "topic": ferry}, 422),
        ({"action": "rename", "topic": ferry, "label": "Health"}, 422),
        ({"action": "merge", "topic": ferry, "into": blackout}, 200),
        ({"action": "rename", "topic": ferry, "label": "Both"}, 200),
    ]
    for edit, status in edits:
        assert site.post("/api/edits", json=edit).status_code == status
    assert labels().keys() == {"Both", "Health", "Schools", "No clear topic"}
    assert [site.delete(f"/api/edits/{edit}").json()["edit"] for edit in (1, "last")] == [1, 2]
    assert labels().keys() >= {*STORIES}


def test_areas_and_stories_can_be_listed_apart(site):
    site = site(night())
    for kind, labels in (("areas", {"Health", "Schools"}), ("stories", {*STORIES})):
        activity = site.figures("activity", kind=kind)
        topics = {topic["topic"]: topic["label"] for topic in activity["topics"]}
        assert {topics[id] for id in activity["largest"]} == labels
