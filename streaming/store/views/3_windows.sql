-- Rolling aggregates, for any width of window. docs/database.md describes the columns.

CREATE OR REPLACE MACRO volume(width, since := NULL, until := NULL) AS TABLE
SELECT
    start, successors.topic, successors.topic_label, successors.known,
    internal.role_name(role) AS role,
    parties.name AS party,
    platforms.name AS platform,
    sum(COLUMNS('^(posts|covered|copies|excess|foreign_posts|words|terms)$'))::BIGINT,
    areas.topic_label AS area
FROM (
    SELECT
        internal.window_start(minute, internal.minutes_in(width), since) AS start,
        internal.shown(topic, area, hidden) AS assigned, area AS assigned_area, role, party, platform,
        sum(COLUMNS('^(posts|covered|copies|excess|foreign_posts|words|terms)$'))
    FROM internal.minutes LEFT JOIN internal.topics USING (topic)
    WHERE internal.within(minute, since, until)
    GROUP BY ALL
)
LEFT JOIN internal.successors USING (assigned)
LEFT JOIN internal.successors AS areas ON areas.assigned = assigned_area
LEFT JOIN internal.parties USING (party)
LEFT JOIN internal.platforms USING (platform)
GROUP BY ALL
HAVING sum(posts) > 0;

-- The areas that hold a tenth of a story's posts, or more.
CREATE OR REPLACE MACRO internal.story_areas(since, until) AS TABLE
WITH parts AS (
    SELECT stories.current AS topic, areas.current AS area, sum(posts) AS posts
    FROM (
        SELECT topic, area, sum(posts) AS posts FROM internal.minutes
        WHERE topic <> area AND internal.within(minute, since, until)
        GROUP BY topic, area
    ) AS sums
    JOIN internal.topics AS stories USING (topic)
    LEFT JOIN internal.topics AS areas ON areas.topic = sums.area
    WHERE NOT stories.hidden
    GROUP BY ALL
), wholes AS (
    SELECT topic, nullif(sum(posts), 0) AS whole FROM parts
    SEMI JOIN (FROM internal.topics WHERE NOT known) USING (topic)
    GROUP BY topic
)
SELECT parts.topic, areas.topic_label AS label, posts / whole AS share
FROM parts JOIN wholes USING (topic) JOIN internal.named_topics AS areas ON areas.topic = parts.area
WHERE share >= 0.1;

CREATE OR REPLACE VIEW topics AS
SELECT
    named.topic, topic_label, known, coalesce(sizes.posts, 0)::BIGINT AS posts, top_words,
    born_at, retired, areas,
    CASE WHEN known THEN coalesce(with_stories, 0) END::BIGINT AS area_posts
FROM internal.named_topics AS named
LEFT JOIN (
    SELECT topic, sum(posts) FILTER (NOT again) AS posts, sum(posts) AS with_stories
    FROM internal.under_topics('internal.minutes', true)
    GROUP BY ALL
) AS sizes USING (topic)
LEFT JOIN (
    SELECT
        topic,
        string_agg(printf('%s %.0f%%', label, 100 * share), ', ' ORDER BY share DESC, label) AS areas
    FROM internal.story_areas(NULL, NULL)
    GROUP BY topic
) USING (topic)
WHERE named.topic = named.current
ORDER BY coalesce(sizes.posts, 0) DESC, topic;

CREATE OR REPLACE MACRO internal.summary(
    width, since, until, by_topic, sample, only_on, tracked := false, along := NULL
) AS TABLE
WITH counts AS (
    SELECT
        internal.window_start(minute, internal.minutes_in(width), since) AS start,
        CASE WHEN by_topic THEN topic END AS topic,
        sum(posts)::BIGINT AS all_roles,
        coalesce(sum(posts) FILTER (role < 2), 0)::BIGINT AS citizen_posts,
        coalesce(sum(posts) FILTER (role = 2), 0)::BIGINT AS politician_posts,
        sum(foreign_posts)::BIGINT AS foreign_posts,
        sum(copies) / sum(posts) AS copy_share,
        sum(covered) / sum(posts) AS coverage,
        sum(terms) / nullif(sum(words), 0) AS terms_per_word
    FROM (
        FROM internal.under_topics('internal.minutes', by_topic)
        WHERE NOT tracked
        UNION ALL BY NAME
        SELECT tracker AS topic, * FROM internal.tracker_minutes WHERE tracked
    )
    WHERE internal.within(minute, since, until) AND internal.on_platform(platform, only_on)
    GROUP BY ALL
    HAVING sum(posts) > 0
), window_parts AS (
    FROM internal.parts(
        internal.minutes_in(width), since, until, by_topic, sample, only_on := only_on,
        tracked := tracked, along := along
    )
)
SELECT
    counts.start, counts.topic, all_roles AS posts, citizen_posts, politician_posts,
    -- Distinct people cannot be added up from parts, nor counted from rows that were lost.
    CASE
        WHEN citizen_posts = 0 THEN 0
        WHEN whole AND (sampled OR all_posts = citizen_posts) THEN authors
    END AS authors,
    CASE WHEN citizen_posts = 0 THEN 0 ELSE scored_authors END AS scored_authors,
    coalesce(scored_posts, 0) AS scored_posts,
    ideology, se, ideology_per_post, se_per_post, left_share, 1 - left_share AS right_share,
    left_share_per_post, coverage, terms_per_word, foreign_posts,
    right_share_low, right_share_high, copy_share, internal.fact('edition')::INTEGER AS edition
FROM counts
LEFT JOIN internal.leanings('window_parts') AS leanings
    ON leanings.start = counts.start AND leanings.topic IS NOT DISTINCT FROM counts.topic;

CREATE OR REPLACE MACRO windows(
    width, since := NULL, until := NULL, sample := 1, platform := NULL, axis := NULL
) AS TABLE
SELECT * EXCLUDE (topic)
FROM internal.summary(width, since, until, false, sample, platform, along := axis)
ORDER BY start;

-- Shares of the posts that have a topic, less each citizen's `excess`.
-- An area's are corrected, if a sample has been checked.
CREATE OR REPLACE MACRO internal.salience(width, since, until, only_on) AS TABLE
WITH counts AS (
    SELECT
        internal.window_start(minute, internal.minutes_in(width), since) AS start, topic, again,
        coalesce(sum(posts - excess) FILTER (role < 2), 0) AS citizens,
        coalesce(sum(posts) FILTER (role = 2), 0) AS politicians
    FROM internal.under_topics('internal.minutes', true)
    WHERE internal.within(minute, since, until) AND internal.on_platform(platform, only_on)
    GROUP BY ALL
), sizes AS (
    SELECT start, topic, sum(citizens) AS citizens, sum(politicians) AS politicians
    FROM (
        FROM counts WHERE topic >= 0
        UNION ALL SELECT * REPLACE (-1 AS topic) FROM counts WHERE NOT again
    )
    GROUP BY ALL
), corrected AS (
    SELECT
        start, area AS topic,
        sum(weight * citizens) AS citizens, sum(weight * politicians) AS politicians
    FROM sizes JOIN internal.area_weights ON given = sizes.topic
    GROUP BY start, area
), totals AS (
    SELECT start, nullif(sum(citizens), 0) AS citizens, nullif(sum(politicians), 0) AS politicians
    FROM counts WHERE topic >= 0 AND NOT again
    GROUP BY ALL
)
SELECT
    start, topic,
    least(greatest(coalesce(corrected.citizens, sizes.citizens), 0), totals.citizens)
        / totals.citizens AS citizen_salience,
    least(greatest(coalesce(corrected.politicians, sizes.politicians), 0), totals.politicians)
        / totals.politicians AS politician_salience
FROM sizes JOIN totals USING (start) LEFT JOIN corrected USING (start, topic);

CREATE OR REPLACE MACRO topic_windows(
    width, since := NULL, until := NULL, sample := 1, platform := NULL, axis := NULL
) AS TABLE
SELECT
    start, topic, topic_label, known, citizen_salience, politician_salience,
    summary.* EXCLUDE (start, topic)
FROM internal.summary(width, since, until, true, sample, platform, along := axis) AS summary
JOIN internal.salience(width, since, until, platform) USING (start, topic)
JOIN internal.named_topics USING (topic)
ORDER BY start, topic;

CREATE OR REPLACE MACRO ideology_distribution(
    width, since := NULL, until := NULL, sample := 1, by_topic := false, platform := NULL,
    axis := NULL
) AS TABLE
WITH window_parts AS (
    FROM internal.parts(
        internal.minutes_in(width), since, until, by_topic, sample, only_on := platform,
        along := axis
    )
)
FROM internal.distribution('window_parts')
ORDER BY start, topic, low;

CREATE OR REPLACE VIEW minutes AS FROM windows('1 minute');

CREATE OR REPLACE VIEW topic_minutes AS FROM topic_windows('1 minute');
