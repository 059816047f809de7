-- name: claim
-- A cursor with a due time has no holder. The lock closes the race between two
-- workers' claims, and the new fence refuses whatever an earlier holder writes.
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
RETURNING due.item, due.due_at, {cursor}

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
            FROM (SELECT {ready}) r (ready), LATERAL (SELECT ready AND c.endpoint <> ALL ($3::text[])) k (taken)
        )
    FROM (SELECT key, last_seq FROM tasks WHERE key = ANY ($1::uuid[]) OFFSET 0) t
    WHERE c.task = ANY (ARRAY[t.key]) AND c.head < t.last_seq
    RETURNING c.*
)
SELECT (handed_seq = head)::int, coalesce(due_at, now()), {cursor}
FROM moved c
WHERE handed_seq = head OR due_at <= now()

-- name: ready
(c.holder IS NULL AND c.state = 'active' AND c.attempts = 0 AND c.breaker IS NULL)

-- name: cursor
c.task, c.id, c.principal, c.endpoint, c.prefix, c.url, c.trace, c.sealed, c.v03, c.fence, c.acked, c.head,
c.snapshot_seq, c.omitted_seq, c.attempts, coalesce(now() - c.failing_since, '0'),
(SELECT bool_or(b.paused OR NOT c.probe AND (b.parks_new OR c.attempts > 0))
 FROM breakers b WHERE b.endpoint = c.endpoint AND md5(b.url) IN (md5(''), md5(c.url)))

-- name: commit
-- Moves cursors and logs their attempts. The fence refuses a sender that was
-- taken over, and the prefix one whose config was deleted and made again.
-- Letting go and seeing that nothing is owed are one update of one row, so an
-- event appended at that moment cannot be stranded. (IS NOT NULL in place of
-- num_nulls would tempt the planner to scan the index of held cursors.)
WITH moved AS (
    UPDATE push_configs c
    SET acked = i.acked, attempts = i.attempts, omitted_seq = i.omitted_seq, state = i.state,
        failing_since = CASE WHEN i.attempts > 0 THEN coalesce(c.failing_since, now()) END,
        not_before = CASE WHEN i.retry_after > '0' THEN now() + i.delay END,
        holder = CASE WHEN i.keep AND c.head > i.acked THEN c.holder END,
        probe = c.probe AND i.outcome = '' AND NOT i.park,
        (breaker, parked_at, due_at) = (
            SELECT breaker, CASE WHEN breaker IS NOT NULL THEN now() END,
                CASE WHEN waits AND breaker IS NULL THEN now() + i.delay END
            FROM (SELECT NOT i.keep AND c.head > i.acked AND i.state = 'active') w (waits), LATERAL (
                SELECT CASE WHEN waits AND i.park THEN (
                    SELECT b.id FROM breakers b WHERE b.endpoint = c.endpoint AND md5(b.url) IN (md5(''), md5(c.url))
                    ORDER BY b.url LIMIT 1
                ) END OFFSET 0
            ) p (breaker)
        )
    FROM unnest(
        $1::uuid[], $2::text[], $3::text[], $4::bigint[], $5::int[], $6::int[], $7::int[], $8::text[],
        $9::bool[], $10::interval[], $11::interval[],
        $12::text[], $13::int[], $14::int[], $15::smallint[], $16::int[], $17::text[], $18::bytea[], $19::bool[]
    ) WITH ORDINALITY AS i (
        task, id, prefix, fence, acked, attempts, omitted_seq, state, keep, delay, retry_after,
        outcome, seq, attempt, status, micros, cause, reply, park, item
    )
    WHERE c.task = ANY (ARRAY[i.task]) AND c.id = i.id
        AND c.fence = i.fence AND c.prefix = i.prefix AND num_nulls(c.holder) = 0
    RETURNING i.item, c.holder IS NOT NULL AS kept, c.head, c.due_at,
        c.task, c.id, c.principal, i.outcome, i.seq, i.attempt, i.status, i.micros, i.cause, i.reply
), logged AS (
    INSERT INTO attempts (task, config_id, outcome, seq, attempt, status, micros, cause, reply)
    SELECT task, id, outcome, seq, attempt, status, micros, cause, reply FROM moved WHERE outcome <> ''
), set_aside AS (
    INSERT INTO dead_letters (task, config_id, seq, principal)
    SELECT task, id, seq, principal FROM moved WHERE outcome = 'dead_letter'
    ON CONFLICT DO NOTHING
)
SELECT item, kept, head, due_at FROM moved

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
