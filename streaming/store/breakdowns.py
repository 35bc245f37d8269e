"""What counts of posts and of words are broken down by.

Each is a column of numbers in `posts`, `minutes` and `words`. Its query gives each number a name.
"""

BREAKDOWNS = {
    "topic": "SELECT topic, topic_label FROM internal.named_topics",
    "area": "SELECT assigned, topic_label AS area FROM internal.successors",
    "role": "SELECT range, internal.role_name(range) AS role FROM range(3)",
    "party": "SELECT party AS number, name AS party FROM internal.parties",
    "platform": "SELECT platform AS number, name AS platform FROM internal.platforms",
}
