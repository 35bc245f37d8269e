-- Trackers' figures. docs/trackers.md describes the columns.

CREATE OR REPLACE VIEW trackers AS
SELECT
    name AS tracker, query, reading, tracker_group,
    coalesce(began, (SELECT min(minute) FROM internal.minutes)) AS since,
    coalesce(sizes.posts, 0)::BIGINT AS posts
FROM internal.trackers AS saved
LEFT JOIN (
    SELECT tracker, sum(posts) AS posts FROM internal.tracker_minutes GROUP BY ALL
) AS sizes USING (tracker)
ORDER BY saved.tracker DESC;

CREATE OR REPLACE VIEW tracker_posts AS
SELECT name AS tracker, posts.*
FROM internal.matches JOIN internal.trackers USING (tracker) JOIN posts USING (serial);

-- All posts in each window, from each moment at which a tracker began. That may lie within it.
CREATE OR REPLACE MACRO internal.since_trackers(width, since, until, only_on) AS TABLE
SELECT
    internal.window_start(minute, internal.minutes_in(width), since) AS start, began,
    sum(posts) AS posts
FROM (
    SELECT minute, sum(posts) AS posts FROM internal.minutes
    WHERE internal.within(minute, since, until) AND internal.on_platform(platform, only_on)
    GROUP BY ALL
), (SELECT DISTINCT began FROM internal.trackers)
WHERE minute >= coalesce(began, '-infinity')
GROUP BY ALL;

CREATE OR REPLACE MACRO tracker_windows(
    width, since := NULL, until := NULL, sample := 1, platform := NULL, axis := NULL
) AS TABLE
SELECT
    summary.start, saved.name AS tracker, summary.posts / stream.posts AS stream_share,
    summary.* EXCLUDE (start, topic)
FROM internal.summary(
    width, since, until, true, sample, platform, tracked := true, along := axis
) AS summary
JOIN internal.trackers AS saved ON saved.tracker = summary.topic
JOIN internal.since_trackers(width, since, until, platform) AS stream
    ON stream.start = summary.start AND stream.began IS NOT DISTINCT FROM saved.began
ORDER BY summary.start, saved.tracker DESC;

-- A group is compared only from the time that all its trackers cover.
CREATE OR REPLACE MACRO share_of_voice(
    width, since := NULL, until := NULL, among := NULL, platform := NULL
) AS TABLE
WITH rivals AS (
    SELECT tracker, name, CASE WHEN among IS NULL THEN tracker_group END AS rivalry,
        max(began) OVER (PARTITION BY rivalry) AS all_began
    FROM internal.trackers
    WHERE if(among IS NULL, tracker_group IS NOT NULL,
        list_contains(list_transform(among::VARCHAR[], lambda given: lower(given)), lower(name)))
), counts AS (
    SELECT
        internal.window_start(minute, internal.minutes_in(width), since) AS start, rivalry, tracker,
        sum(posts) AS posts
    FROM internal.tracker_minutes AS sums JOIN rivals USING (tracker)
    WHERE internal.within(minute, since, until) AND minute >= coalesce(all_began, '-infinity')
        AND internal.on_platform(sums.platform, platform)
    GROUP BY ALL
), totals AS (
    SELECT start, rivalry, sum(posts) AS posts FROM counts GROUP BY ALL HAVING sum(posts) > 0
)
SELECT
    totals.start, totals.rivalry AS tracker_group, name AS tracker,
    coalesce(counts.posts, 0)::BIGINT AS posts, coalesce(counts.posts, 0) / totals.posts AS share
FROM totals
JOIN rivals ON rivals.rivalry IS NOT DISTINCT FROM totals.rivalry
LEFT JOIN counts ON counts.start = totals.start AND counts.tracker = rivals.tracker
ORDER BY totals.start, totals.rivalry, rivals.tracker DESC;

CREATE OR REPLACE MACRO tracker_topics(since := NULL, until := NULL) AS TABLE
WITH matched_posts AS (
    SELECT tracker, topic, area FROM internal.tracked_posts(since, until)
), counts AS (
    SELECT tracker, topic, count(*) AS posts, count(*) FILTER (NOT again) AS own
    FROM internal.under_topics('matched_posts', true)
    GROUP BY ALL
), shares AS (
    SELECT *, posts / sum(own) OVER (PARTITION BY tracker) AS share FROM counts
)
SELECT saved.name AS tracker, topic, topic_label, known, posts, share
FROM shares JOIN internal.trackers AS saved USING (tracker) JOIN internal.named_topics USING (topic)
WHERE known OR born_at IS NOT NULL
ORDER BY saved.tracker DESC, posts DESC, topic;
