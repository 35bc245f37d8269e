-- One row for each post, citizen, politician or topic. docs/database.md describes the columns.

CREATE OR REPLACE MACRO internal.fact(wanted) AS
(SELECT value FROM internal.facts WHERE name = wanted);

-- The author of posts that have none. They count for topics, and for no person.
CREATE OR REPLACE MACRO internal.no_one() AS 18446744073709551615::UBIGINT;

CREATE OR REPLACE MACRO internal.pseudonym(author) AS
printf('%016x', nullif(author, internal.no_one()));

CREATE OR REPLACE MACRO internal.role_name(role) AS ['public', 'audience', 'politician'][role + 1];

CREATE OR REPLACE VIEW internal.latest_citizens AS
SELECT author, arg_max_null(COLUMNS(* EXCLUDE (author)), commit)
FROM internal.citizens
GROUP BY author;

-- Enough evidence to count in the aggregates.
CREATE OR REPLACE MACRO internal.counted(terms, links) AS
terms >= internal.fact('min_terms')::INTEGER OR links >= internal.fact('min_links')::INTEGER;

CREATE OR REPLACE VIEW politicians AS
SELECT author, party, ideology, se, network FROM internal.politicians WHERE listed ORDER BY politician;

CREATE OR REPLACE VIEW parties AS
SELECT name AS party, position FROM internal.parties WHERE position IS NOT NULL ORDER BY position;

-- The stretch of the scale that is closer to each party than to any other.
CREATE OR REPLACE VIEW internal.territories AS
SELECT
    name AS party,
    coalesce((position + lag(position) OVER (ORDER BY position)) / 2, '-inf') AS border
FROM internal.parties
WHERE position IS NOT NULL;

CREATE OR REPLACE MACRO internal.estimated_parties() AS
internal.fact('estimated_parties')::VARCHAR[];

CREATE OR REPLACE VIEW internal.described_citizens AS
SELECT
    citizen.author AS key, axes, axes_se,
    coalesce(names.name, internal.pseudonym(citizen.author)) AS author,
    posts, terms, ideology, se,
    links, network, network_se,
    coalesce(blend, ideology) AS blend,
    coalesce(blend_se, se) AS blend_se,
    coalesce(
        internal.estimated_parties()[citizen.party + 1],
        (SELECT list(party ORDER BY border) FROM internal.territories)[
            len(list_filter(
                (SELECT list(border) FROM internal.territories),
                lambda border: border <= coalesce(blend, ideology)
            ))
        ]
    ) AS closest_party,
    internal.counted(terms, links) AS counted,
    internal.fact('edition')::INTEGER AS edition
FROM internal.latest_citizens AS citizen
LEFT JOIN internal.names USING (author);

-- `name_axes` adds the columns of a model's further axes to this.
CREATE OR REPLACE VIEW citizens AS
SELECT * EXCLUDE (key, axes, axes_se) FROM internal.described_citizens;

CREATE OR REPLACE VIEW internal.named_topics AS
SELECT
    coalesce(renamed.label, topics.label) AS topic_label,
    topics.* EXCLUDE (label, joined, joined_at)
        REPLACE (coalesce(merged_into, joined) AS merged_into, coalesce(merged_at, joined_at) AS merged_at)
FROM internal.topics
LEFT JOIN (
    SELECT topic, arg_max(label, edit) AS label FROM internal.edits
    WHERE action = 'rename' AND NOT undone
    GROUP BY topic
) AS renamed USING (topic);

CREATE OR REPLACE VIEW edits AS
SELECT
    edit, made_at, action, edits.topic, coalesce(edits.label, own.topic_label) AS topic_label,
    other AS merged_into, heir.topic_label AS merged_into_label, undone
FROM internal.edits
JOIN internal.named_topics AS own USING (topic)
LEFT JOIN internal.named_topics AS heir ON heir.topic = other
ORDER BY edit;

-- The posts of a hidden story go back to their areas.
CREATE OR REPLACE MACRO internal.shown(topic, area, hidden) AS if(hidden AND area >= 0, area, topic);

-- From the id that a post was given to the topic that it belongs to now.
CREATE OR REPLACE VIEW internal.successors AS
SELECT given.topic AS assigned, present.topic, present.topic_label, present.known
FROM internal.topics AS given
JOIN internal.named_topics AS present ON present.topic = given.current;

-- The rows of a table of posts or sums, each under the topic that it belongs to now. With
-- `areas_too`, those of a story come `again` under their area, so that no story takes from it.
CREATE OR REPLACE MACRO internal.under_topics(source, areas_too) AS TABLE
SELECT
    given.* REPLACE (coalesce(internal.shown(topics.current, given.area, hidden), -1) AS topic),
    false AS again
FROM query_table(source) AS given LEFT JOIN internal.topics USING (topic)
UNION ALL
SELECT given.* REPLACE (areas.current AS topic), true
FROM query_table(source) AS given
JOIN internal.topics AS stories ON stories.topic = given.topic
JOIN internal.topics AS areas ON areas.topic = given.area
WHERE areas_too AND given.area <> given.topic AND areas.current <> stories.current
    AND NOT stories.hidden;

-- An area's corrected posts are `weight` times those of each area `given`, plus the same of all
-- posts (-1).
CREATE OR REPLACE VIEW internal.area_weights AS
WITH merged AS (
    SELECT
        areas.current AS area, coalesce(sources.current, -1) AS given,
        sum(weight) / count(DISTINCT corrections.given) AS weight
    FROM internal.corrections
    JOIN internal.topics AS areas ON areas.topic = corrections.area
    LEFT JOIN internal.topics AS sources ON sources.topic = corrections.given
    GROUP BY 1, 2
)
SELECT
    area, given,
    weight - if(given < 0, 0, sum(weight) FILTER (given < 0) OVER (PARTITION BY area)) AS weight
FROM merged;

CREATE OR REPLACE VIEW merged_topics AS
SELECT topic, current AS merged_into, merged_at FROM internal.named_topics
WHERE topic <> current AND NOT hidden;

CREATE OR REPLACE VIEW posts AS
SELECT
    coalesce(post.id, internal.pseudonym(post.key)) AS id,
    coalesce(politicians.author, names.name, internal.pseudonym(post.author)) AS author,
    post.created_at, successors.topic, successors.topic_label, successors.known,
    CASE WHEN post.topic >= 0 THEN post.probability END AS probability,
    post.terms, post.ideology,
    internal.role_name(post.role) AS role,
    parties.name AS party,
    platforms.name AS platform,
    post.serial,
    post.copied,
    areas.topic_label AS area,
    internal.fact('edition')::INTEGER AS edition
FROM internal.posts AS post
LEFT JOIN internal.topics AS given ON given.topic = post.topic
LEFT JOIN internal.successors
    ON successors.assigned = internal.shown(post.topic, post.area, given.hidden)
LEFT JOIN internal.successors AS areas ON areas.assigned = post.area
LEFT JOIN internal.politicians ON politicians.politician = post.politician
LEFT JOIN internal.names ON names.author = post.author
LEFT JOIN internal.parties ON parties.party = post.party
LEFT JOIN internal.platforms ON platforms.platform = post.platform;

CREATE OR REPLACE VIEW ingest AS
SELECT outcome, nullif(reason, '') AS reason, sum(count)::BIGINT AS count
FROM internal.ingest
GROUP BY outcome, reason
ORDER BY outcome <> 'kept', outcome, count DESC, reason;

CREATE OR REPLACE VIEW rejects AS FROM internal.rejects;

CREATE OR REPLACE VIEW gaps AS FROM internal.gaps;

-- Of all pairs of a left and a right politician's latest posts, the share that stand in that order.
CREATE OR REPLACE MACRO internal.post_agreement() AS (
    WITH latest AS (
        SELECT ideology, position > 0 AS on_right
        FROM internal.posts JOIN internal.parties USING (party)
        WHERE politician >= 0 AND ideology IS NOT NULL AND position IS NOT NULL
        ORDER BY serial DESC LIMIT 2000
    ), ranked AS (
        SELECT on_right, row_number() OVER (ORDER BY ideology) AS rank FROM latest
    )
    SELECT (avg(rank) FILTER (on_right) - avg(rank) FILTER (NOT on_right)) / count(*) + 0.5
    FROM ranked
);

CREATE OR REPLACE VIEW editions AS
SELECT * REPLACE (
    if(edition = internal.fact('edition')::INTEGER, internal.post_agreement(), post_agreement)
        AS post_agreement
)
FROM internal.editions
ORDER BY edition;
