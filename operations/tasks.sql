-- name: task
key, id, principal, context_id, skill, state, phase, created_at, updated_at, last_seq

-- name: oneTask
SELECT {task} FROM tasks WHERE key = $1

-- name: principals
-- Steps from principal to principal, with one index probe for each.
WITH RECURSIVE owners (principal) AS (
    SELECT min(principal) FROM tasks WHERE state > 0
    UNION ALL
    SELECT (SELECT min(principal) FROM tasks WHERE state > 0 AND principal > owners.principal) FROM owners WHERE principal IS NOT NULL
)
SELECT principal FROM owners WHERE principal IS NOT NULL

-- name: byKeys
-- $1 holds keys of tasks, and $2 keys of messages.
SELECT {task} FROM tasks
WHERE key = ANY ($1::uuid[] || ARRAY(SELECT task FROM events WHERE once = ANY ($2::uuid[]) AND once IS NOT NULL))
    AND $3 IN ('', principal) AND state + 0 = ANY ($4::int[]) AND (updated_at + '0', key) < ($5, $6)
ORDER BY updated_at + '0' DESC, key DESC LIMIT $7

-- name: newest
-- tasks_by_state has one range for each principal and state. This steps through
-- them, and reads on only in those whose first task is new enough for the page.
WITH RECURSIVE ranges AS (
    (SELECT principal, state FROM tasks WHERE state > 0 AND principal >= $1 ORDER BY principal, state LIMIT 1)
    UNION ALL
    SELECT next.* FROM ranges, LATERAL (
        SELECT principal, state FROM tasks WHERE state > 0 AND (principal, state) > (ranges.principal, ranges.state)
        ORDER BY principal, state LIMIT 1
    ) next WHERE $1 IN ('', ranges.principal)
), best AS MATERIALIZED (
    SELECT r.* FROM ranges r, LATERAL ({range} LIMIT 1) first
    WHERE $1 IN ('', r.principal) AND r.state = ANY ($2::smallint[])
    ORDER BY first.updated_at DESC, first.key DESC LIMIT $5
)
SELECT {task} FROM tasks WHERE key = ANY (ARRAY(
    SELECT key FROM best r, LATERAL ({range} LIMIT $5) t ORDER BY updated_at DESC, key DESC LIMIT $5
))
ORDER BY updated_at DESC, key DESC

-- name: range
SELECT updated_at, key FROM tasks
WHERE state > 0 AND principal = r.principal AND state = r.state AND (updated_at, key) < ($3, $4)
ORDER BY updated_at DESC, key DESC

-- name: events
SELECT seq, at, kind, state, octet_length(body), substring(body FOR $3) FROM events
WHERE task = $1 AND seq > $2 ORDER BY seq LIMIT $4

-- name: attempts
-- The last $4 for each event and config.
SELECT at, config_id, seq, attempt, outcome, status, micros / 1000.0, cause, reply FROM (
    SELECT *, row_number() OVER (PARTITION BY seq, config_id ORDER BY at DESC) AS age
    FROM attempts WHERE task = $1 AND seq BETWEEN $2 AND $3
) a
WHERE age <= $4 ORDER BY seq, config_id, at
