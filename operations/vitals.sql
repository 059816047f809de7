-- name: vitals
-- Every part reads an index of what is unfinished, never the finished tasks.
WITH owed AS (
    SELECT task, acked, head, created_at FROM push_configs WHERE due_at IS NOT NULL
    UNION ALL SELECT task, acked, head, created_at FROM push_configs WHERE holder IS NOT NULL
    UNION ALL SELECT task, acked, head, created_at FROM push_configs WHERE breaker IS NOT NULL
)
SELECT now(),
    (SELECT count(*) FROM tasks WHERE due_at IS NOT NULL),
    (SELECT count(*) FROM tasks WHERE holder IS NOT NULL),
    (SELECT count(*) FROM tasks WHERE phase = 'unapproved'),
    backlog.*,
    (SELECT count(*) FROM push_configs WHERE (state <> 'active' OR attempts > 0 OR breaker IS NOT NULL) AND state = 'dead'),
    (SELECT count(*) FROM dead_letters),
    (SELECT count(*) FROM breakers)
FROM (
    SELECT coalesce(sum(head - acked), 0)::bigint,
        coalesce(now() - min(greatest(created_at, (SELECT at FROM events WHERE task = owed.task AND seq = acked + 1))), '0')
    FROM owed
) backlog

-- name: workers
SELECT process, skills, draining, fault, started_at, seen_at, delivered, failed
FROM workers WHERE seen_at > now() - $1::interval ORDER BY started_at
