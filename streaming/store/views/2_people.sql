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

CREATE OR REPLACE MACRO internal.moment(minute) AS make_timestamptz(minute::BIGINT * 60000000);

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

CREATE OR REPLACE MACRO internal.on_platform(number, wanted) AS
wanted IS NULL
OR number = (
    SELECT min(known.platform) FROM internal.platforms AS known WHERE lower(name) = lower(wanted)
);

CREATE OR REPLACE MACRO internal.within_minutes(number, since, until) AS
number >= coalesce(internal.minute_number(since), -2147483648)
AND number < coalesce(internal.minute_number(until), 2147483647);

-- A post's row once for each tracker that it matches.
CREATE OR REPLACE MACRO internal.tracked_posts(since, until) AS TABLE
SELECT tracker, posts.*
FROM internal.matches JOIN internal.posts USING (serial)
WHERE internal.within_minutes(minute, since, until) AND internal.within(created_at, since, until);

-- Here and below, with `tracked` a tracker takes the place of the topic.
CREATE OR REPLACE MACRO internal.citizen_posts(
    since, until, sample, only_on := NULL, tracked := false, areas_too := false
) AS TABLE
SELECT created_at, topic, again, author, copied, serial, politician, chosen.platform
FROM (
    FROM internal.under_topics('internal.posts', areas_too)
    WHERE NOT tracked
    UNION ALL BY NAME
    SELECT * EXCLUDE (tracker) REPLACE (tracker AS topic)
    FROM internal.tracked_posts(since, until)
    WHERE tracked
) AS chosen
WHERE politician < 0 AND internal.within(created_at, since, until)
    AND author <= internal.last_sampled(sample) AND internal.on_platform(platform, only_on);

-- See models/ideology/groups.py. Until a run of today's format has stored the numbers, a score is
-- taken at its word.
CREATE OR REPLACE VIEW internal.correction AS
SELECT unnest(from_json(
    coalesce(any_value(value), '{"ceiling": 1, "half_terms": 0, "half_links": 0,
        "network_share": 0, "sharpness": 1e9, "network_sharpness": 1e9, "doubt": 0}'),
    '{"ceiling": "DOUBLE", "half_terms": "DOUBLE", "half_links": "DOUBLE", "doubt": "DOUBLE",
        "network_share": "DOUBLE", "sharpness": "DOUBLE", "network_sharpness": "DOUBLE"}'
))
FROM internal.facts
WHERE name = 'correction';

CREATE OR REPLACE MACRO internal.reliability(terms, correction) AS
correction.ceiling * terms / (terms + correction.half_terms);

-- A log, as `internal.citizens` is. A score with too little evidence is null. `estimate` is the
-- score without its pull towards zero, and `odds` are the log odds of being right of zero.
CREATE OR REPLACE VIEW internal.scores AS
SELECT
    commit, author,
    CASE WHEN internal.counted(terms, links) THEN coalesce(blend, ideology) END AS score,
    coalesce(blend_se, se) AS error,
    coalesce(blend, ideology) / CASE
        WHEN links = 0 THEN internal.reliability(terms, correction)
        WHEN terms = 0 THEN links / (links + half_links)
        ELSE network_share * links / (links + half_links)
            + (1 - network_share) * internal.reliability(terms, correction)
    END AS estimate,
    if(links = 0, sharpness, network_sharpness) * coalesce(blend / blend_se, ideology / se) AS odds
FROM internal.citizens, internal.correction;

CREATE OR REPLACE MACRO internal.axis_number(wanted) AS
coalesce(
    list_position(
        list_transform(internal.fact('axes')::JSON[], lambda axis: lower(axis ->> 'name')),
        lower(wanted)
    ),
    error('The model has no further axis of that name. The view `axes` lists them.')
);

-- Here and below, `along` names a further axis, to take the place of left and right.
CREATE OR REPLACE MACRO internal.scores_along(along) AS TABLE
FROM internal.scores WHERE along IS NULL
UNION ALL
SELECT
    commit, author, if(internal.counted(terms, 0), axes[number], NULL), axes_se[number],
    axes[number] / axes_reliability[number], 1.7 * axes[number] / axes_se[number]
FROM internal.citizens, (SELECT internal.axis_number(along::VARCHAR) AS number)
WHERE along IS NOT NULL;

-- Sums per window, topic and quarter-unit bin of the scale. `bin` is null for too little evidence.
-- `posters` names a table with a row for each person in each window and topic.
CREATE OR REPLACE MACRO internal.binned(posters) AS TABLE
SELECT
    start, topic,
    CASE WHEN score IS NOT NULL THEN greatest(-12, least(11, floor(score * 4))) END::TINYINT AS bin,
    count(*) FILTER (author <> internal.no_one()) AS authors,
    sum(posts)::BIGINT AS posts,
    sum(estimate) AS sum_x,
    sum(estimate * estimate) AS sum_xx,
    sum(error * error) AS sum_error,
    sum(posts * estimate) AS sum_posts_x,
    sum(posts::DOUBLE * posts) AS sum_posts_posts,
    sum(lean) AS sum_lean,
    sum(lean * lean) AS sum_lean_lean,
    sum(posts * lean) AS sum_posts_lean,
    sum(posts * lean * lean) AS sum_posts_lean_lean
FROM (SELECT *, tanh(odds / 2) AS lean FROM query_table(posters))
GROUP BY ALL;

-- Those sums, for the posts whose rows are stored. Someone who only pasted has no say.
CREATE OR REPLACE MACRO internal.people(
    minutes, since, until, by_topic, sample, only_on := NULL, tracked := false,
    along := NULL
) AS TABLE
WITH activity AS (
    SELECT
        internal.window_start(created_at, minutes, since) AS start,
        CASE WHEN by_topic THEN topic END AS topic,
        author,
        count(*) AS posts,
        bool_or(NOT copied) AS wrote
    FROM internal.citizen_posts(
        since, until, sample, only_on := only_on, tracked := tracked, areas_too := by_topic
    )
    GROUP BY ALL
), latest AS (
    SELECT author, true AS wrote, unnest(arg_max(
        {'score': score, 'error': error, 'estimate': estimate, 'odds': odds}, commit
    ))
    FROM internal.scores_along(along)
    SEMI JOIN activity USING (author)
    WHERE author <= internal.last_sampled(sample)
    GROUP BY author
), scored AS (
    FROM activity LEFT JOIN (FROM latest WHERE score IS NOT NULL) USING (author, wrote)
)
FROM internal.binned('scored');

-- The widest sealed windows that fit whole into those asked for.
CREATE OR REPLACE MACRO internal.sealed_width(width_minutes, since, until) AS (
    SELECT max(rung.minutes) FROM internal.sealed AS rung
    WHERE internal.within(rung.start, since, until)
        AND width_minutes % rung.minutes = 0
        AND coalesce(internal.minute_number(since), 0) % rung.minutes = 0
        AND coalesce(internal.minute_number(until), 0) % rung.minutes = 0
);

CREATE OR REPLACE MACRO internal.sealed_parts(width_minutes, since, until, by_topic, tracked, along)
AS TABLE
SELECT
    hash(commit, sealed.start, sealed.topic) AS part,
    1::DOUBLE AS share,
    internal.window_start(sealed.start, width_minutes, since) AS start,
    coalesce(topics.current, sealed.topic) AS topic,
    sealed.* EXCLUDE (commit, minutes, start, topic, axis) REPLACE (  -- format 1 sealed no corrections
        coalesce(sum_lean, authors * sign(bin + 0.5)) AS sum_lean,
        coalesce(sum_lean_lean, authors) AS sum_lean_lean,
        coalesce(sum_posts_lean, posts * sign(bin + 0.5)) AS sum_posts_lean,
        coalesce(sum_posts_lean_lean, posts) AS sum_posts_lean_lean
    )
FROM internal.sealed
LEFT JOIN internal.topics USING (topic)
WHERE (sealed.topic IS NOT NULL) = by_topic AND internal.within(sealed.start, since, until)
    AND (coalesce(sealed.topic, 0) < -1) = tracked
    AND sealed.axis IS NOT DISTINCT FROM lower(along::VARCHAR)
    AND minutes = internal.sealed_width(width_minutes, since, until);

-- The table of sums that `stored` names, and the windows that were sealed, which do not tell
-- platforms apart. One person may be in several parts of a window. A few latecomers join the main
-- part all the same, since counting some of them twice changes little.
CREATE OR REPLACE MACRO internal.with_sealed(
    stored, width_minutes, since, until, by_topic, sample, tracked := false, only_on := NULL,
    along := NULL
) AS TABLE
WITH separate AS MATERIALIZED (
    SELECT 0::UBIGINT AS part, sample::DOUBLE AS share, * FROM query_table(stored)
    UNION ALL BY NAME
    FROM internal.sealed_parts(width_minutes, since, until, by_topic, tracked, along)
    WHERE only_on IS NULL
), sizes AS (
    SELECT start, topic, part, share, sum(authors) / share AS people
    FROM separate
    WHERE start IN (SELECT start FROM separate WHERE part <> 0)
    GROUP BY start, topic, part, share
), main AS (
    SELECT start, topic, arg_max({'part': part, 'share': share}, people) AS largest
    FROM sizes
    GROUP BY ALL
    HAVING count(*) > 1 AND max(people) > 1 AND sum(people) - max(people) <= greatest(1, max(people) / 20)
)
SELECT separate.* REPLACE (
    coalesce(largest.part, part) AS part, coalesce(largest.share, share) AS share
)
FROM separate
LEFT JOIN main ON main.start = separate.start AND main.topic IS NOT DISTINCT FROM separate.topic;

CREATE OR REPLACE MACRO internal.parts(
    width_minutes, since, until, by_topic, sample, only_on := NULL, tracked := false,
    along := NULL
) AS TABLE
WITH stored_sums AS (
    FROM internal.people(
        width_minutes, since, until, by_topic, sample, only_on := only_on, tracked := tracked,
        along := along
    )
)
FROM internal.with_sealed(
    'stored_sums', width_minutes, since, until, by_topic, sample, tracked := tracked,
    only_on := only_on, along := along
);

CREATE OR REPLACE MACRO internal.as_share(tilt) AS
CASE WHEN tilt IS NOT NULL THEN greatest(0, least(1, (1 + tilt) / 2)) END;

-- The spread between people already holds their measurement error, except by luck in a tiny group.
-- A person's posts all share one score, so the per-post error grows with Kish's design effect.
-- Parts may share people, so they give no per-person figure. Their per-post errors are averaged,
-- which is an upper bound however much they overlap.
-- `tilt` is the right share less the left. Its variance has three terms: who happened to post,
-- whose side was misread, and what the lexicon may have wrong about everybody alike.
CREATE OR REPLACE MACRO internal.leanings(parts) AS TABLE
WITH sums AS (
    SELECT
        start, topic, part, share,
        sum(authors) AS everyone,
        sum(posts) AS all_posts,
        sum(authors) FILTER (bin IS NOT NULL) AS n,
        sum(posts) FILTER (bin IS NOT NULL) AS k,
        sum(COLUMNS('^sum_(posts_)?(lean|lean_lean)$')) FILTER (bin IS NOT NULL),
        sum(sum_x) AS x,
        sum(sum_xx) AS xx,
        sum(sum_error) AS error,
        sum(sum_posts_x) AS kx,
        sum(sum_posts_posts) FILTER (bin IS NOT NULL) AS kk
    FROM query_table(parts)
    GROUP BY ALL
), spreads AS (
    SELECT
        sums.*,
        CASE WHEN n > 1 THEN greatest((xx - x * x / n) / (n - 1), error / n) ELSE error + 1 END
            AS variance,
        sum_lean / nullif(sum_lean_lean, 0) AS tilt,
        1.96 * sqrt(
            (1 - (least(abs(tilt), 1) * n / (n + 4)) ** 2) / n
            + (1 / sum_lean_lean - 1 / n)
            + (doubt / 2 * (n / sum_lean_lean - 1)) ** 2
        ) AS reach
    FROM sums, internal.correction
)
SELECT
    start, topic,
    count(*) = 1 AS whole,
    min(share) < 1 AS sampled,
    sum(all_posts) AS all_posts,
    round(sum(everyone / share))::BIGINT AS authors,
    CASE WHEN whole THEN coalesce(round(sum(n / share)), 0)::BIGINT END AS scored_authors,
    coalesce(round(sum(k / share)), 0)::BIGINT AS scored_posts,
    CASE WHEN whole THEN sum(x) / sum(n) END AS ideology,
    CASE WHEN whole THEN sqrt(sum(variance / n)) END AS se,
    sum(kx / share) / sum(k / share) AS ideology_per_post,
    sum(sqrt(variance * kk) / share) / sum(k / share) AS se_per_post,
    CASE WHEN whole THEN internal.as_share(-sum(tilt)) END AS left_share,
    CASE WHEN whole THEN internal.as_share(sum(least(tilt, 1) - reach)) END AS right_share_low,
    CASE WHEN whole THEN internal.as_share(sum(greatest(tilt, -1) + reach)) END AS right_share_high,
    internal.as_share(-sum(sum_posts_lean / share) / nullif(sum(sum_posts_lean_lean / share), 0))
        AS left_share_per_post
FROM spreads
GROUP BY start, topic;

CREATE OR REPLACE MACRO internal.distribution(parts) AS TABLE
SELECT
    start, nullif(topic, -1) AS topic, bin / 4 AS low, (bin + 1) / 4 AS high,
    CASE WHEN min(min(part)) OVER same = max(max(part)) OVER same
        THEN round(sum(authors / sums.share))::BIGINT
    END AS authors,
    round(sum(posts / sums.share))::BIGINT AS posts,
    CASE WHEN min(min(part)) OVER same = max(max(part)) OVER same
        THEN sum(authors) / sum(sum(authors)) OVER same
    END AS share
FROM query_table(parts) AS sums
WHERE bin IS NOT NULL
GROUP BY start, topic, bin
WINDOW same AS (PARTITION BY start, topic);
