-- Rolling aggregates, for any width of window. docs/database.md describes the columns.

CREATE OR REPLACE MACRO volume(width, since := NULL, until := NULL) AS TABLE
SELECT
    start, successors.topic, topic_label, known,
    internal.role_name(role) AS role,
    parties.name AS party,
    platforms.name AS platform,
    sum(COLUMNS('^(posts|covered|copies|foreign_posts|words|terms)$'))::BIGINT
FROM (
    SELECT
        internal.window_start(minute, internal.minutes_in(width), since) AS start,
        topic AS assigned, role, party, platform,
        sum(COLUMNS('^(posts|covered|copies|foreign_posts|words|terms)$'))
    FROM internal.minutes
    WHERE internal.within(minute, since, until)
    GROUP BY ALL
)
LEFT JOIN internal.successors USING (assigned)
LEFT JOIN internal.parties USING (party)
LEFT JOIN internal.platforms USING (platform)
GROUP BY ALL
HAVING sum(posts) > 0;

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
        SELECT minutes.* REPLACE (coalesce(topics.current, -1) AS topic)
        FROM internal.minutes LEFT JOIN internal.topics USING (topic)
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

CREATE OR REPLACE MACRO topic_windows(
    width, since := NULL, until := NULL, sample := 1, platform := NULL, axis := NULL
) AS TABLE
SELECT
    start, topic, topic_label, known,
    citizen_posts / nullif(sum(citizen_posts) OVER (PARTITION BY start), 0) AS citizen_salience,
    politician_posts / nullif(sum(politician_posts) OVER (PARTITION BY start), 0) AS politician_salience,
    summary.* EXCLUDE (start, topic)
FROM internal.summary(width, since, until, true, sample, platform, along := axis) AS summary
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
