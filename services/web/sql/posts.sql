SELECT internal.minute_number(created_at) AS minute, topic, author
FROM internal.citizen_posts({since}, {until}, {sample})
