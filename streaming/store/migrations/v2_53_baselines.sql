-- Stories and copies are found afresh from here on, and no alert may compare them across that.
INSERT INTO internal.facts
SELECT 'format_1_until', value->'$[0]' FROM old.facts WHERE name = 'clock'
UNION ALL SELECT 'format_1_posts', value FROM old.facts WHERE name = 'posts';
