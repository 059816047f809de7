-- name: accept
-- The first event carries the message's key, so its unique index decides
-- between racing repeats, on any replica. Only the winner's task is stored.
-- Replicas take those keys in one order, so they do not wait for each other in a ring.
-- A cursor of a queued task is due a little later: the worker that runs the
-- task normally takes it over before that, without a claim of its own.
WITH input AS MATERIALIZED (
    SELECT * FROM unnest(
        $1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::text[], $6::text[], $7::smallint[], $8::timestamptz[],
        $9::text[], $10::interval[], $11::bool[], $12::int[], $13::bytea[], $14::bytea[], $15::bytea[],
        $16::text[], $17::text[], $18::text[], $19::text[], $20::bytea[], $21::bool[], $22::text[]
    ) WITH ORDINALITY AS i (
        key, once, principal, id, context_id, skill, state, at, phase, wait, watched, bytes, body, request, second,
        config_id, endpoint, prefix, url, sealed, v03, trace, item
    )
), first AS (
    INSERT INTO events (task, seq, kind, state, once, body, request)
    SELECT key, 1, 1, 1, once, body, request FROM input ORDER BY once
    ON CONFLICT DO NOTHING
    RETURNING task
), fresh AS NOT MATERIALIZED (
    SELECT *, 1 + (second IS NOT NULL)::int AS length FROM input WHERE key = ANY (ARRAY(SELECT task FROM first))
), second AS (
    INSERT INTO events (task, seq, kind, state, body)
    SELECT key, 2, 2, state, second FROM fresh WHERE second IS NOT NULL
), configs AS (
    INSERT INTO push_configs (task, id, principal, endpoint, prefix, url, sealed, v03, trace, acked, head, due_at)
    SELECT key, config_id, principal, endpoint, prefix, url, sealed, v03, trace, 0, length,
        now() + CASE phase WHEN 'queued' THEN interval '500 ms' ELSE '0' END
    FROM fresh WHERE config_id <> ''
)
INSERT INTO tasks (key, principal, id, context_id, skill, state, updated_at, phase, watched, trace, bytes, last_seq, due_at, deadline)
SELECT key, principal, id, context_id, skill, state, at, phase, watched, trace, bytes, length,
    CASE WHEN phase = 'queued' THEN now() END, CASE WHEN phase <> 'queued' THEN now() + wait END
FROM fresh
RETURNING key

-- name: unfinished
SELECT count(*) FROM (
    SELECT FROM unnest($2::smallint[]) s (state),
        LATERAL (SELECT FROM tasks WHERE principal = $1 AND state = s.state AND state > 0 OFFSET 0) t
    LIMIT $3
) counted
