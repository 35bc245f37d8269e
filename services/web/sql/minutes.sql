SELECT internal.minute_number(minute) AS minute, posts
FROM (SELECT minute, sum(posts)::BIGINT AS posts FROM internal.minutes GROUP BY minute)
WHERE posts > 0
ORDER BY minute
