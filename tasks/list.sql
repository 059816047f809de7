-- name: byState
-- One index range for each state, so every page costs the same.
SELECT t.* FROM unnest($2::smallint[]) s (state),
LATERAL (
    SELECT key, updated_at, last_seq, bytes FROM tasks
    WHERE principal = $1 AND state = s.state AND state > 0 AND updated_at >= $3 AND (updated_at, key) < ($4, $5)
    ORDER BY updated_at DESC, key DESC LIMIT $6
) t
ORDER BY updated_at DESC, key DESC LIMIT $6

-- name: countByState
SELECT count(*) FROM (
    SELECT FROM unnest($2::smallint[]) s (state),
    LATERAL (SELECT FROM tasks WHERE principal = $1 AND state = s.state AND state > 0 AND updated_at >= $3 OFFSET 0) t
    LIMIT $4
) counted

-- name: byContext
SELECT t.* FROM unnest($2::int[]) s (state),
LATERAL (
    SELECT key, updated_at, last_seq, bytes FROM tasks
    WHERE context_id = $7 AND context_id <> '' AND principal = $1 AND state + 0 = s.state AND updated_at >= $3 AND (updated_at, key) < ($4, $5)
    ORDER BY updated_at DESC, key DESC LIMIT $6
) t
ORDER BY updated_at DESC, key DESC LIMIT $6

-- name: countByContext
SELECT count(*) FROM (
    SELECT FROM unnest($2::int[]) s (state),
    LATERAL (SELECT FROM tasks WHERE context_id = $5 AND context_id <> '' AND principal = $1 AND state + 0 = s.state AND updated_at >= $3 OFFSET 0) t
    LIMIT $4
) counted
