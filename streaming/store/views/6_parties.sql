-- Whom people sound like. docs/axes.md describes the columns.

CREATE OR REPLACE VIEW axes AS
SELECT axis ->> 'name' AS axis, axis ->> '$.poles[0]' AS low, axis ->> '$.poles[1]' AS high
FROM (SELECT unnest(internal.fact('axes')::JSON[]) AS axis);

-- With only two parties, each is a side.
CREATE OR REPLACE VIEW internal.two_parties AS
SELECT name AS party, sign(position - avg(position) OVER ()) AS side
FROM internal.parties
WHERE position IS NOT NULL
QUALIFY count(*) OVER () = 2;

CREATE OR REPLACE VIEW citizen_parties AS
SELECT coalesce(names.name, internal.pseudonym(author)) AS author, party, probability
FROM (
    SELECT
        author, unnest(internal.estimated_parties()) AS party,
        unnest(party_chances)::DOUBLE AS probability
    FROM internal.latest_citizens
    WHERE party_chances IS NOT NULL
    UNION ALL
    SELECT author, party, (1 + side * tanh(odds / 2)) / 2
    FROM (SELECT author, arg_max_null(odds, commit) AS odds FROM internal.scores GROUP BY author),
        internal.two_parties
    WHERE odds IS NOT NULL
)
LEFT JOIN internal.names USING (author);

-- A person adds `v` to a party, and `w` to all parties together. See `PartyOdds.votes`.
-- `speakers` names a table with each window's `start` and `author`.
CREATE OR REPLACE MACRO internal.party_sums(speakers) AS TABLE
WITH latest AS (
    SELECT author, arg_max_null(if(internal.counted(terms, 0), party_votes, NULL), commit) AS votes
    FROM internal.citizens SEMI JOIN query_table(speakers) USING (author)
    GROUP BY author
)
SELECT
    start, party, count(*) AS authors, sum(v) AS sum_v, sum(w) AS sum_w, sum(v * v) AS sum_vv,
    sum(v * w) AS sum_vw, sum(w * w) AS sum_ww
FROM (
    SELECT
        start, unnest(internal.estimated_parties()) AS party, unnest(votes)::DOUBLE AS v,
        list_sum(votes) AS w
    FROM query_table(speakers) JOIN latest USING (author)
    WHERE votes IS NOT NULL
)
GROUP BY ALL;

CREATE OR REPLACE MACRO internal.stored_party_sums(minutes, since, until, sample, only_on) AS TABLE
WITH in_windows AS (
    SELECT DISTINCT internal.window_start(created_at, minutes, since) AS start, author
    FROM internal.citizen_posts(since, until, sample, only_on := only_on)
    WHERE NOT copied AND len(internal.estimated_parties()) > 0
)
SELECT sample::DOUBLE AS sampled, * FROM internal.party_sums('in_windows');

CREATE OR REPLACE MACRO internal.sealed_party_sums(width_minutes, since, until) AS TABLE
SELECT
    1::DOUBLE AS sampled, internal.window_start(sealed.start, width_minutes, since) AS start,
    sealed.* EXCLUDE (commit, minutes, start)
FROM internal.sealed_parties AS sealed
WHERE internal.within(sealed.start, since, until)
    AND minutes = internal.sealed_width(width_minutes, since, until);

-- The interval covers who happened to post, who was misread, and the error of the correction,
-- which grows as people's words tell less. A window that was sealed in parts has none.
CREATE OR REPLACE MACRO internal.party_shares(sums) AS TABLE
WITH ratios AS (
    SELECT
        start, party, if(count(*) = 1, sum(authors), NULL) AS n, min(sampled) AS sampled,
        max(authors) AS largest_part,
        sum(sum_v / parts.sampled) / sum(sum_w / parts.sampled) AS ratio,
        1.96 * sqrt(
            greatest(sum(sum_vv) - 2 * ratio * sum(sum_vw) + ratio ** 2 * sum(sum_ww), 0)
                / sum(sum_w) ** 2
            + 1 / n ** 2 + 0.02 ** 2 * greatest(n / sum(sum_w) - 1, 0)
        ) AS reach
    FROM query_table(sums) AS parts
    GROUP BY start, party
), shares AS (
    SELECT *, greatest(ratio, 0) / sum(greatest(ratio, 0)) OVER (PARTITION BY start) AS share
    FROM ratios
)
SELECT
    start, party, round(n / sampled)::BIGINT AS scored_authors, share,
    if(n IS NULL, NULL, greatest(share - reach, 0)) AS share_low,
    if(n IS NULL, NULL, least(share + reach, 1)) AS share_high, largest_part
FROM shares;

CREATE OR REPLACE MACRO party_windows(
    width, since := NULL, until := NULL, sample := 1, platform := NULL
) AS TABLE
WITH party_parts AS (
    FROM internal.stored_party_sums(internal.minutes_in(width), since, until, sample, platform)
    UNION ALL BY NAME
    FROM internal.sealed_party_sums(internal.minutes_in(width), since, until) WHERE platform IS NULL
)
SELECT * EXCLUDE (largest_part) FROM internal.party_shares('party_parts')
UNION ALL
SELECT
    start, party, scored_authors, if(side > 0, right_share, left_share),
    if(side > 0, right_share_low, 1 - right_share_high),
    if(side > 0, right_share_high, 1 - right_share_low)
FROM windows(width, since := since, until := until, sample := sample, platform := platform),
    internal.two_parties
WHERE right_share IS NOT NULL
ORDER BY start, party;

-- See `Network.score`.
CREATE OR REPLACE MACRO internal.network_axis(number) AS TABLE
SELECT
    author,
    sum(weights[politician + 1]) / (count(weights[politician + 1]) + any_value(variance)) AS position
FROM (SELECT DISTINCT author, politician FROM internal.links), (
    SELECT (axis -> 'weights')::DOUBLE[] AS weights, (axis -> 'variance')::DOUBLE AS variance
    FROM (SELECT internal.fact('network_axes') -> number AS axis)
)
GROUP BY author;
