-- name: claim
-- A cursor with a due time has no holder. The lock closes the race between two
-- workers' claims, and the new fence refuses whatever an earlier holder writes.
-- A few small events come along, which saves their sender a round trip.
-- Cursors sealed with a key that this worker lacks ($5) are left to the others.
WITH due AS MATERIALIZED (
    SELECT g.item, c.task, c.id, c.due_at
    FROM unnest($2::text[], $3::timestamptz[], $4::int[]) WITH ORDINALITY AS g (endpoint, since, room, item),
    LATERAL (
        SELECT task, id, due_at FROM push_configs
        WHERE endpoint = g.endpoint AND due_at BETWEEN g.since AND now()
            AND (sealed IS NULL OR encode(substring(sealed FROM 2 FOR 8), 'hex') <> ALL ($5::text[]))
        ORDER BY due_at LIMIT g.room
        FOR UPDATE SKIP LOCKED
    ) c
    WHERE EXISTS (SELECT FROM workers WHERE id = $1)
)
UPDATE push_configs c SET holder = $1, fence = c.fence + 1, due_at = NULL
FROM due
WHERE c.task = ANY (ARRAY[due.task]) AND c.id = due.id
RETURNING due.item, due.due_at, {cursor},
    CASE WHEN NOT c.v03 AND c.attempts = 0 AND c.head - c.acked <= 8 THEN ARRAY(
        SELECT CASE WHEN octet_length(body) <= 4096 THEN body END FROM events
        WHERE task = c.task AND seq > c.acked AND seq <= c.head ORDER BY seq
    ) END

-- name: announce
-- Runs after an append, in its transaction, and tells the tasks' cursors of
-- the new head. A sender that is letting go holds the same row, so it either
-- sees this head or has already let go, and the cursor becomes due here.
WITH moved AS (
    UPDATE push_configs c
    SET head = t.last_seq,
        due_at = CASE WHEN {ready} THEN least(c.due_at, now()) ELSE c.due_at END
    FROM (SELECT key, last_seq FROM tasks WHERE key = ANY ($1::uuid[]) OFFSET 0) t
    WHERE c.task = ANY (ARRAY[t.key]) AND c.head < t.last_seq
    RETURNING c.principal, c.endpoint, c.due_at
)
SELECT enqueue($2, jsonb_build_object('lanes', jsonb_agg(jsonb_build_object('principal', principal, 'name', endpoint))))
FROM (SELECT DISTINCT principal, endpoint FROM moved WHERE due_at = now()) lanes
HAVING count(*) > 0

-- name: handOff
-- As announce, but the appending worker claims each ready cursor at once,
-- unless others are queueing for its endpoint ($3).
WITH moved AS (
    UPDATE push_configs c
    SET head = t.last_seq,
        (holder, fence, handed_seq, due_at) = (
            SELECT CASE WHEN taken THEN $2 ELSE c.holder END, c.fence + taken::int,
                CASE WHEN taken THEN t.last_seq ELSE 0 END,
                CASE WHEN taken THEN NULL WHEN ready THEN least(c.due_at, now()) ELSE c.due_at END
            FROM (SELECT {ready}) r (ready), LATERAL (SELECT ready AND c.endpoint NOT IN (SELECT unnest($3::text[]))) k (taken)
        )
    FROM (SELECT key, last_seq FROM tasks WHERE key = ANY ($1::uuid[]) OFFSET 0) t
    WHERE c.task = ANY (ARRAY[t.key]) AND c.head < t.last_seq
    RETURNING c.*
)
SELECT (handed_seq = head)::int, coalesce(due_at, now()), {cursor}, NULL::bytea[]
FROM moved c
WHERE handed_seq = head OR due_at <= now()

-- name: ready
(c.holder IS NULL AND c.state = 'active' AND c.attempts = 0 AND c.breaker IS NULL)

-- name: cursor
c.task, c.id, c.principal, c.endpoint, c.prefix, c.url, c.trace, c.sealed, c.v03, c.fence, c.acked, c.head,
c.snapshot_seq, c.omitted_seq, c.attempts, coalesce(now() - c.failing_since, '0'),
(SELECT bool_or(b.paused OR NOT c.probe AND (b.parks_new OR c.attempts > 0))
 FROM breakers b WHERE b.endpoint = c.endpoint AND md5(b.url) IN (md5(''), md5(c.url)))

-- name: waiting
-- Steps from endpoint to endpoint, so a long backlog costs one index probe.
WITH RECURSIVE lanes AS (
    (SELECT principal, endpoint, due_at FROM push_configs WHERE due_at IS NOT NULL ORDER BY endpoint, due_at LIMIT 1)
    UNION ALL
    SELECT next.* FROM lanes, LATERAL (
        SELECT principal, endpoint, due_at FROM push_configs
        WHERE due_at IS NOT NULL AND endpoint > lanes.endpoint ORDER BY endpoint, due_at LIMIT 1
    ) next
)
SELECT principal, endpoint, due_at FROM lanes WHERE due_at <= now()

-- name: held
SELECT task, id, prefix, fence FROM push_configs WHERE holder = $1

-- name: free
UPDATE push_configs SET holder = NULL, fence = fence + 1, due_at = now()
WHERE task = $1 AND id = $2 AND prefix = $3 AND fence = $4 AND num_nulls(holder) = 0
