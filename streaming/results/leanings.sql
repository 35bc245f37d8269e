-- 95% intervals for the sums in `parts`; Wilson's for the share. `n` people were looked at.
SELECT
    start,
    topic,
    scored_authors AS people,
    scored_posts,
    ideology,
    ideology - 1.96 * se AS low,
    ideology + 1.96 * se AS high,
    left_share,
    centre - reach AS left_share_low,
    centre + reach AS left_share_high,
    ideology_per_post,
    ideology_per_post - 1.96 * se_per_post AS low_per_post,
    ideology_per_post + 1.96 * se_per_post AS high_per_post,
    left_share_per_post
FROM (
    SELECT
        *,
        if(sampled, {sample}, 1) AS seen,  -- a sealed window was not sampled
        scored_authors * seen AS n,
        (left_share * n + 1.92) / (n + 3.84) AS centre,
        1.96 * sqrt(greatest(left_share * (1 - left_share), 0) * n + 0.96) / (n + 3.84) AS reach
    FROM internal.leanings('parts')
    WHERE coalesce(scored_authors, scored_posts) * seen >= {fewest}
)
ORDER BY ALL
