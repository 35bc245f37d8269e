SELECT *, posts / sum(posts) OVER (PARTITION BY start, topic) AS share_of_posts
FROM internal.distribution('parts')
ORDER BY start, topic, low
