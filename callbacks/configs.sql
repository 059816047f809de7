-- name: lockTask
-- Appends update this row before they look for cursors. So an append either is
-- in the head that the next statement reads, or sees the new cursor.
SELECT FROM tasks WHERE key = $1 FOR UPDATE

-- name: create
INSERT INTO push_configs (task, id, principal, endpoint, prefix, url, sealed, v03, acked, head, snapshot_seq, due_at, trace)
SELECT key, $2, principal, $3, $4, $5, $6, $7, last_seq - 1, last_seq, last_seq, now(), trace
FROM tasks
WHERE key = $1 AND (SELECT count(*) FROM push_configs WHERE task = $1) < $8
ON CONFLICT DO NOTHING

-- name: list
SELECT id, url, sealed FROM push_configs WHERE task = $1 AND id > $2 ORDER BY id LIMIT $3

-- name: get
SELECT id, url, sealed FROM push_configs WHERE task = $1 AND id = $2

-- name: delete
WITH letters AS (DELETE FROM dead_letters WHERE task = $1 AND config_id = $2)
DELETE FROM push_configs WHERE task = $1 AND id = $2
