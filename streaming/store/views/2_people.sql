-- Figures about the people who posted in a window. Each person stands at their present score.

CREATE OR REPLACE MACRO internal.minutes_in(width) AS
CASE
    WHEN month(width::INTERVAL) <> 0 OR year(width::INTERVAL) <> 0
        THEN error('Months differ in length. Give the width in days.')
    WHEN epoch(width::INTERVAL) >= 60 AND epoch(width::INTERVAL) % 60 = 0
        THEN (epoch(width::INTERVAL) / 60)::BIGINT
    ELSE error('A window is a whole number of minutes wide, such as ''5 minutes''.')
END;

-- Whole numbers, because DuckDB's own date functions consult a calendar for every row.
CREATE OR REPLACE MACRO internal.minute_number(moment) AS
floor(epoch_us(moment::TIMESTAMPTZ) / 6e7)::BIGINT;

CREATE OR REPLACE MACRO internal.moment(minute) AS make_timestamptz(minute * 60000000);

-- Windows are counted from `since`, or else from 1970.
CREATE OR REPLACE MACRO internal.window_start(moment, minutes, since) AS
internal.moment(
    floor((epoch_us(moment) - coalesce(internal.minute_number(since), 0) * 60000000) / (minutes * 6e7))::BIGINT
    * minutes + coalesce(internal.minute_number(since), 0)
);

CREATE OR REPLACE MACRO internal.within(moment, since, until) AS
moment >= coalesce(internal.moment(internal.minute_number(since)), '-infinity')
AND moment < coalesce(internal.moment(internal.minute_number(until)), 'infinity');

-- Authors' keys are uniform, so those up to a bound are a random sample of people.
CREATE OR REPLACE MACRO internal.last_sampled(sample) AS
CASE
    WHEN sample = 1 THEN 18446744073709551615::UBIGINT
    WHEN sample > 0 AND sample < 1 THEN try_cast(sample * 2 ** 64 AS UBIGINT)
    ELSE error('A sample is a share of the people, above 0 and at most 1.')
END;

-- Sums per window, topic and quarter-unit bin of the scale. `bin` is null for too little evidence.
CREATE OR REPLACE MACRO internal.people(minutes, since, until, by_topic, sample) AS TABLE
WITH activity AS (
    SELECT
        internal.window_start(created_at, minutes, since) AS start,
        CASE WHEN by_topic THEN coalesce(topics.current, -1) END AS topic,
        author,
        count(*) AS posts
    FROM internal.posts
    LEFT JOIN internal.topics USING (topic)
    WHERE politician < 0 AND internal.within(created_at, since, until)
        AND author <= internal.last_sampled(sample)
    GROUP BY ALL
), scores AS (
    SELECT author, unnest(arg_max({
        'x': coalesce(blend, ideology),
        'error': coalesce(blend_se, se),
        'counted': internal.counted(terms, links)
    }, commit))
    FROM internal.citizens
    SEMI JOIN activity USING (author)
    WHERE author <= internal.last_sampled(sample)
    GROUP BY author
)
SELECT
    start, topic,
    CASE WHEN x IS NOT NULL THEN greatest(-12, least(11, floor(x * 4))) END::TINYINT AS bin,
    count(*) AS authors,
    sum(posts)::BIGINT AS posts,
    sum(x) AS sum_x,
    sum(x * x) AS sum_xx,
    sum(error * error) AS sum_error,
    sum(posts * x) AS sum_posts_x,
    sum(posts::DOUBLE * posts) AS sum_posts_posts
FROM activity
LEFT JOIN (FROM scores WHERE counted) USING (author)
GROUP BY ALL;

-- The same, with the windows that were sealed. One person may be in several parts of a window.
CREATE OR REPLACE MACRO internal.parts(width_minutes, since, until, by_topic, sample) AS TABLE
SELECT 0::UBIGINT AS part, sample::DOUBLE AS share, *
FROM internal.people(width_minutes, since, until, by_topic, sample)
UNION ALL BY NAME
SELECT
    hash(commit, sealed.start, sealed.topic) AS part,
    1::DOUBLE AS share,
    internal.window_start(sealed.start, width_minutes, since) AS start,
    coalesce(topics.current, sealed.topic) AS topic,
    sealed.* EXCLUDE (commit, minutes, start, topic)
FROM internal.sealed
LEFT JOIN internal.topics USING (topic)
WHERE (sealed.topic IS NOT NULL) = by_topic AND internal.within(sealed.start, since, until)
    AND minutes = list_max(list_filter([1, 5, 15, 30, 60, 1440], lambda rung:
        width_minutes % rung = 0
        AND coalesce(internal.minute_number(since), 0) % rung = 0
        AND coalesce(internal.minute_number(until), 0) % rung = 0
    ));

-- The spread between people already holds their measurement error, except by luck in a tiny group.
-- A person's posts all share one score, so the per-post error grows with Kish's design effect.
-- Parts may share people, so they give no per-person figure. Their per-post errors are averaged,
-- which is an upper bound however much they overlap.
CREATE OR REPLACE MACRO internal.leanings(width_minutes, since, until, by_topic, sample) AS TABLE
WITH sums AS (
    SELECT
        start, topic, part, share,
        sum(authors) AS everyone,
        sum(posts) AS all_posts,
        sum(authors) FILTER (bin IS NOT NULL) AS n,
        sum(posts) FILTER (bin IS NOT NULL) AS k,
        sum(authors) FILTER (bin < 0) AS on_left,
        sum(sum_x) AS x,
        sum(sum_xx) AS xx,
        sum(sum_error) AS error,
        sum(sum_posts_x) AS kx,
        sum(sum_posts_posts) FILTER (bin IS NOT NULL) AS kk
    FROM internal.parts(width_minutes, since, until, by_topic, sample)
    GROUP BY ALL
), spreads AS (
    SELECT *, CASE WHEN n > 1 THEN greatest((xx - x * x / n) / (n - 1), error / n) ELSE error + 1 END AS variance
    FROM sums
)
SELECT
    start, topic,
    count(*) = 1 AS whole,
    min(share) < 1 AS sampled,
    sum(all_posts) AS all_posts,
    round(sum(everyone / share))::BIGINT AS authors,
    coalesce(round(sum(n / share)), 0)::BIGINT AS scored_authors,
    coalesce(round(sum(k / share)), 0)::BIGINT AS scored_posts,
    CASE WHEN whole THEN sum(x) / sum(n) END AS ideology,
    CASE WHEN whole THEN sqrt(sum(variance / n)) END AS se,
    sum(kx / share) / sum(k / share) AS ideology_per_post,
    sum(sqrt(variance * kk) / share) / sum(k / share) AS se_per_post,
    CASE WHEN whole THEN sum(coalesce(on_left, 0)) / sum(n) END AS left_share
FROM spreads
GROUP BY start, topic;
