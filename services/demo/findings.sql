-- The database knows citizens only by pseudonym, but no two simulated posts share a time.
CREATE TABLE streamed AS
SELECT
    posts.*, topic_label, known, born_at,
    post_truth.role, candidate, post_truth.topic AS true_topic, post_truth.ideology AS true_ideology
FROM posts
JOIN post_truth USING (created_at)
LEFT JOIN topics ON topics.topic = posts.topic;

CREATE VIEW placed AS
SELECT role, left_out AS ideology, truth.ideology AS true_ideology
FROM politicians JOIN truth USING (author)
UNION ALL
SELECT role, ideology, true_ideology
FROM citizens JOIN (SELECT DISTINCT author, role, true_ideology FROM streamed) USING (author)
WHERE counted;

CREATE MACRO placement(whose) AS TABLE
SELECT count(*), corr(ideology, true_ideology), avg((ideology * true_ideology > 0)::INTEGER)
FROM placed
WHERE role = whose;

CREATE MACRO accuracy(chatter, unseeded) AS TABLE
SELECT
    avg((area IS NOT DISTINCT FROM true_topic)::INTEGER)
        FILTER (NOT list_contains(unseeded, true_topic)),
    avg((area IS NULL)::INTEGER) FILTER (true_topic = chatter)
FROM streamed;

CREATE MACRO story(name) AS TABLE
WITH told AS (SELECT count(*) AS posts, min(created_at) AS broke FROM streamed WHERE true_topic = name)
SELECT
    topic_label,
    greatest(born_at, min(created_at) FILTER (true_topic = name)) - broke,
    avg((true_topic = name)::INTEGER) AS precision,
    count(*) FILTER (true_topic = name) / told.posts AS recall
FROM streamed, told
WHERE born_at IS NOT NULL
GROUP BY topic, topic_label, born_at, broke, told.posts
HAVING precision > 0.5
ORDER BY recall DESC
LIMIT 1;

CREATE MACRO true_mean(since, until) AS (
    SELECT avg(true_ideology)
    FROM (
        SELECT DISTINCT author, true_ideology
        FROM streamed
        WHERE role = 'citizen' AND created_at >= since AND created_at < until
    )
);

CREATE MACRO true_voice(name) AS (SELECT avg((candidate = name)::INTEGER) FROM streamed);

CREATE MACRO true_right(name) AS (
    SELECT avg((true_ideology > 0)::INTEGER)
    FROM (SELECT DISTINCT author, true_ideology FROM streamed WHERE true_topic = name)
);
