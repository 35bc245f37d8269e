-- Format 1 took any dates, and the dashboard could not show some.
UPDATE internal.gaps SET
    started_at = least(greatest(started_at, 'epoch'), now()),
    ended_at = least(greatest(ended_at, started_at, 'epoch'), now())
WHERE started_at < 'epoch' OR ended_at < started_at OR ended_at > now() + INTERVAL 24 HOUR;
