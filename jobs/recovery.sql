-- name: endStalled
-- A frozen process must not keep row locks. Postgres's own idle timeout misses
-- one that stopped in the middle of a pipeline or of reading a result.
SELECT pg_terminate_backend(pid)
FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND application_name = $1
    AND backend_xid IS NOT NULL AND wait_event IN ('ClientRead', 'ClientWrite')
    AND state_change < now() - $2::interval

-- name: reap
DELETE FROM workers
WHERE id = ANY (ARRAY(
    SELECT id FROM workers WHERE $2 AND seen_at < now() - $1::interval FOR UPDATE SKIP LOCKED
))

-- name: settleJobs
-- River would leave a dead worker's jobs running for an hour.
UPDATE river_job SET state = 'available'
WHERE id = ANY (ARRAY(
    SELECT id FROM river_job
    WHERE state = 'running'
        AND attempted_by[cardinality(attempted_by)] <> ALL (ARRAY(SELECT process FROM workers))
    FOR UPDATE SKIP LOCKED
))

-- name: vanished
-- Asked on every heartbeat, not only after a reap: a claim that was already on
-- its way may commit after its worker's row has gone.
(SELECT holder FROM tasks WHERE holder IS NOT NULL
 UNION SELECT holder FROM push_configs WHERE holder IS NOT NULL)
EXCEPT SELECT id FROM workers

-- name: freeRuns
-- The worker that claims the run next knows the skill, and so whether it may
-- start again. These go to the front of the queue.
UPDATE tasks
SET phase = 'queued', holder = NULL, fence = fence + 1, losses = losses + 1, due_at = created_at
WHERE key = ANY (ARRAY(SELECT key FROM tasks WHERE holder = ANY ($1::uuid[]) FOR UPDATE SKIP LOCKED))

-- name: freeCursors
WITH held AS MATERIALIZED (
    SELECT task, id FROM push_configs WHERE holder = ANY ($1::uuid[]) FOR UPDATE SKIP LOCKED
)
UPDATE push_configs c
SET holder = NULL, fence = c.fence + 1, due_at = c.created_at
FROM held
WHERE c.task = ANY (ARRAY[held.task]) AND c.id = held.id
