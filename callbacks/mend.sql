-- name: revive
-- The new fence refuses a sender that holds the cursor now.
state = 'active', attempts = 0, failing_since = NULL, not_before = NULL, breaker = NULL, holder = NULL, fence = c.fence + 1

-- name: replay
WITH cleared AS (DELETE FROM dead_letters WHERE task = $1 AND config_id = $2 AND seq >= $3)
UPDATE push_configs c
SET {revive}, probe = true, acked = $3 - 1, prefix = $4, snapshot_seq = 0, omitted_seq = 0,
    due_at = CASE WHEN head >= $3 THEN now() END
WHERE task = $1 AND id = $2

-- name: resume
UPDATE push_configs c SET {revive}, probe = true, due_at = CASE WHEN head > acked THEN now() END
WHERE task = $1 AND id = $2 AND num_nulls(holder) = 1

-- name: replaceSecrets
-- The URL is part of what the secrets are bound to.
UPDATE push_configs c
SET {revive}, probe = true, sealed = $4, due_at = CASE WHEN head > acked THEN now() END
WHERE task = $1 AND id = $2 AND url = $3

-- name: closeAll
DELETE FROM breakers WHERE endpoint = $1 AND principal = $2 AND NOT paused

-- name: resumeEndpoint
-- A receiver that answered 410 asked for no more, so those stay disabled.
WITH stuck AS MATERIALIZED (
    SELECT task, id FROM push_configs
    WHERE (state <> 'active' OR attempts > 0 OR breaker IS NOT NULL)
        AND principal = $2 AND endpoint = $1 AND (task, id) > ($3, $4) AND state <> 'disabled' AND num_nulls(holder) = 1
    ORDER BY task, id LIMIT $5 FOR UPDATE SKIP LOCKED
), resumed AS (
    UPDATE push_configs c SET {revive}, due_at = CASE WHEN head > acked THEN now() END
    FROM stuck WHERE c.task = ANY (ARRAY[stuck.task]) AND c.id = stuck.id
)
SELECT task, id FROM stuck ORDER BY task, id

-- name: replayEndpoint
WITH stuck AS MATERIALIZED (
    SELECT task, id FROM push_configs
    WHERE (state <> 'active' OR attempts > 0 OR breaker IS NOT NULL)
        AND principal = $2 AND endpoint = $1 AND (task, id) > ($3, $4) AND state <> 'disabled'
    ORDER BY task, id LIMIT $5 FOR UPDATE
), cleared AS (
    DELETE FROM dead_letters d USING stuck WHERE d.task = ANY (ARRAY[stuck.task]) AND d.config_id = stuck.id
), replayed AS (
    UPDATE push_configs c
    SET {revive}, acked = 0, snapshot_seq = 0, omitted_seq = 0, due_at = now(),
        prefix = left(c.prefix, 32) || left(md5(gen_random_uuid()::text), 20)
    FROM stuck WHERE c.task = ANY (ARRAY[stuck.task]) AND c.id = stuck.id
)
SELECT task, id FROM stuck ORDER BY task, id

-- name: pause
-- The breakers of single URLs go, since they would give up on what they parked.
WITH narrower AS (DELETE FROM breakers WHERE endpoint = $1 AND url <> '')
INSERT INTO breakers (endpoint, url, principal, origin, parks_new, paused, down_since, probe_at, cause)
VALUES ($1, '', $2, $3, true, true, now(), now(), '')
ON CONFLICT (endpoint, md5(url)) DO UPDATE SET paused = true

-- name: unpause
DELETE FROM breakers WHERE endpoint = $1 AND paused
