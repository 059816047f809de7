-- name: claim
-- The commit of this claim is the record that a run has started: an action
-- that is not idempotent is never started without it, nor again after it.
-- A small first message comes along, which saves its run a round trip.
WITH due AS MATERIALIZED (
    SELECT g.item, t.key AS task, t.due_at AS since
    FROM unnest($2::text[], $3::text[], $4::timestamptz[], $5::int[]) WITH ORDINALITY AS g (skill, principal, since, room, item),
    LATERAL (
        SELECT key, due_at FROM tasks
        WHERE skill = g.skill AND principal = g.principal AND due_at BETWEEN g.since AND now()
        ORDER BY due_at LIMIT g.room
        FOR UPDATE SKIP LOCKED
    ) t
    WHERE EXISTS (SELECT FROM workers WHERE id = $1)
)
UPDATE tasks
SET phase = 'running', holder = $1, fence = fence + 1, writes = 0, due_at = NULL, report_hash = NULL,
    attempt = attempt + 1,
    run_seq = CASE attempt WHEN 0 THEN last_seq ELSE run_seq END,
    started_at = CASE attempt WHEN 0 THEN now() ELSE started_at END
FROM due
WHERE key = ANY (ARRAY[due.task])
RETURNING {head}, due.item, due.since, now() - started_at,
    (SELECT ARRAY[body, request] FROM events WHERE task = key AND seq = 1 AND turn_seq = 1 AND bytes <= $6)

-- name: waiting
-- Steps from lane to lane, so a long backlog costs one index probe.
WITH RECURSIVE lanes AS (
    (SELECT principal, skill, due_at FROM tasks WHERE due_at IS NOT NULL ORDER BY skill, principal, due_at LIMIT 1)
    UNION ALL
    SELECT next.* FROM lanes, LATERAL (
        SELECT principal, skill, due_at FROM tasks
        WHERE due_at IS NOT NULL AND (skill, principal, due_at) > (lanes.skill, lanes.principal, 'infinity')
        ORDER BY skill, principal, due_at LIMIT 1
    ) next
)
SELECT principal, skill, due_at FROM lanes WHERE due_at <= now()

-- name: unclaim
-- This run never started, so it does not count. Without the fence, a statement
-- that arrives late could take back a later run that has.
UPDATE tasks SET phase = 'queued', holder = NULL, fence = fence + 1, attempt = attempt - 1, due_at = now()
WHERE key = $1 AND fence = $2 AND phase = 'running'

-- name: held
SELECT key, fence FROM tasks WHERE holder = $1

-- name: expired
SELECT key, fence FROM tasks WHERE deadline <= now() ORDER BY deadline LIMIT $1
