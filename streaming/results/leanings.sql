-- 95% intervals for the sums in `parts`.
SELECT
    start,
    topic,
    scored_authors AS people,
    scored_posts,
    ideology,
    ideology - 1.96 * se AS low,
    ideology + 1.96 * se AS high,
    left_share,
    1 - right_share_high AS left_share_low,
    1 - right_share_low AS left_share_high,
    ideology_per_post,
    ideology_per_post - 1.96 * se_per_post AS low_per_post,
    ideology_per_post + 1.96 * se_per_post AS high_per_post,
    left_share_per_post
FROM (
    SELECT
        *,
        if(sampled, {sample}, 1) AS seen  -- a sealed window was not sampled
    FROM internal.leanings('parts')
    WHERE coalesce(scored_authors, scored_posts) * seen >= {fewest}
)
ORDER BY ALL
