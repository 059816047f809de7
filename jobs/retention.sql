-- name: old
SELECT key, updated_at, last_seq FROM tasks
WHERE phase = 'done' AND updated_at < now() - $1::interval AND (updated_at, key) > ($2, $3)
ORDER BY updated_at, key LIMIT $4

-- name: lock
-- Whatever makes a config owed again, its creation or a replay, locks the task
-- first. So the next statement sees it, or it finds the task gone.
SELECT FROM tasks WHERE key = ANY ($1::uuid[]) ORDER BY key FOR UPDATE

-- name: lockDead
-- But resuming a whole endpoint locks only its configs.
SELECT FROM push_configs WHERE task = ANY ($1::uuid[]) AND state || '' = 'dead' ORDER BY task, id FOR UPDATE

-- name: purge
WITH purged AS (
    DELETE FROM tasks t
    WHERE key = ANY ($1::uuid[]) AND phase || '' = 'done' AND updated_at < now() - $2::interval
        AND NOT EXISTS (SELECT FROM push_configs WHERE task = t.key AND state = 'active' AND acked < head OFFSET 0)
    RETURNING key
), events AS (
    DELETE FROM events WHERE task = ANY (ARRAY(SELECT key FROM purged))
), letters AS (
    DELETE FROM dead_letters WHERE task = ANY (ARRAY(SELECT key FROM purged))
), configs AS (
    DELETE FROM push_configs WHERE task = ANY (ARRAY(SELECT key FROM purged))
)
DELETE FROM attempts WHERE task = ANY (ARRAY(SELECT key FROM purged))

-- name: purgeJobs
-- River cleans up finished jobs, but not those of a skill that no worker has.
DELETE FROM river_job WHERE id = ANY (ARRAY(
    SELECT id FROM river_job
    WHERE state = 'available' AND queue = 'default' AND priority = 1 AND scheduled_at < now() - interval '1 day'
    LIMIT 5000 FOR UPDATE SKIP LOCKED
))
