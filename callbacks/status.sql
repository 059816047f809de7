-- name: delivery
SELECT c.task, t.id, c.id, c.principal, c.endpoint, c.url, c.prefix,
    CASE
        WHEN c.state <> 'active' THEN c.state
        WHEN b.paused THEN 'paused'
        WHEN c.breaker IS NOT NULL THEN 'parked'
        WHEN c.attempts > 0 THEN 'retrying'
        ELSE 'active'
    END,
    c.acked, c.head - c.acked, c.attempts, c.failing_since,
    coalesce(c.due_at, CASE WHEN NOT b.paused THEN greatest(b.probe_at, c.not_before) END),
    coalesce(CASE WHEN c.attempts > 0 OR c.state <> 'active' THEN (
        SELECT CASE cause WHEN '' THEN 'HTTP ' || status ELSE cause END
        FROM attempts WHERE task = c.task AND config_id = c.id ORDER BY at DESC LIMIT 1
    ) END, b.cause, '')
FROM chosen c
CROSS JOIN LATERAL (SELECT id FROM tasks WHERE key = c.task OFFSET 0) t
LEFT JOIN LATERAL (SELECT paused, probe_at, cause FROM breakers WHERE id = c.breaker OFFSET 0) b ON true
ORDER BY c.principal, c.endpoint, c.task, c.id

-- name: ofTask
WITH chosen AS MATERIALIZED (SELECT * FROM push_configs WHERE task = $1 AND $2 IN ('', id))
{delivery}

-- name: troubled
WITH chosen AS MATERIALIZED (
    SELECT * FROM push_configs
    WHERE (state <> 'active' OR attempts > 0 OR breaker IS NOT NULL)
        AND principal = $1 AND (endpoint, task, id) > ($2, $3, $4) AND endpoint <= $5
        AND $6 IN ('', {trouble})
    ORDER BY endpoint, task, id LIMIT $7
)
{delivery}

-- name: troubledOfAll
WITH chosen AS MATERIALIZED (
    SELECT * FROM push_configs
    WHERE (state <> 'active' OR attempts > 0 OR breaker IS NOT NULL)
        AND (principal, endpoint, task, id) > ($1, $2, $3, $4) AND $5 IN ('', {trouble})
    ORDER BY principal, endpoint, task, id LIMIT $6
)
{delivery}

-- name: trouble
CASE WHEN state <> 'active' THEN state WHEN breaker IS NOT NULL THEN 'parked' ELSE 'retrying' END

-- name: attempts
SELECT at, config_id, seq, attempt, outcome, status, micros / 1000.0, cause, reply FROM attempts
WHERE task = $1 AND config_id = $2 AND at < $3
ORDER BY at DESC LIMIT $4

-- name: deadLetters
-- Without $1, it steps from principal to principal.
WITH RECURSIVE owners (principal) AS (
    SELECT coalesce(nullif($1::text, ''), (SELECT min(principal) FROM dead_letters)) COLLATE "C"
    UNION ALL
    SELECT (SELECT min(principal) FROM dead_letters WHERE principal > owners.principal) FROM owners WHERE $1 = '' AND principal IS NOT NULL
)
SELECT d.task, t.id, d.config_id, d.principal, d.seq, d.at, octet_length(e.body)
FROM (
    SELECT newest.* FROM owners, LATERAL (
        SELECT * FROM dead_letters WHERE principal = owners.principal AND (at, task, config_id) < ($2, $3, $4)
        ORDER BY at DESC, task DESC, config_id DESC LIMIT $5
    ) newest
    ORDER BY at DESC, task DESC, config_id DESC LIMIT $5
) d,
LATERAL (SELECT id FROM tasks WHERE key = d.task OFFSET 0) t,
LATERAL (SELECT body FROM events WHERE task = d.task AND seq = d.seq OFFSET 0) e
ORDER BY d.at DESC, d.task DESC, d.config_id DESC
