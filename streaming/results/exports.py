"""The tables that `export` writes."""

MODEL_EXPORTS = ("politicians", "terms")

PERSONAL_EXPORTS = ("citizens", "citizen-parties", "posts", "rejects")

# A `?` is the width of a window.
DATABASE_EXPORTS = {
    "citizens": "FROM citizens ORDER BY author",
    "posts": "SELECT * EXCLUDE (serial) FROM posts ORDER BY serial",
    "topics": "FROM topics",
    "ingest": "FROM ingest",
    "rejects": "FROM rejects",
    "alerts": "FROM alerts",
    "gaps": "FROM gaps",
    "editions": "FROM editions",
    "windows": "FROM windows(?)",
    "topic-windows": "FROM topic_windows(?)",
    "trackers": "FROM trackers",
    "tracker-windows": "FROM tracker_windows(?)",
    "tracker-topics": "FROM tracker_topics()",
    "share-of-voice": "FROM share_of_voice(?)",
    "party-windows": "FROM party_windows(?)",
    "citizen-parties": "FROM citizen_parties ORDER BY author, party",
    "distribution": "SELECT * EXCLUDE (topic) FROM ideology_distribution(?)",
    "volume": "FROM volume(?) ORDER BY ALL",
}
