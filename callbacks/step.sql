-- name: held
-- The fence refuses a sender that was taken over, and the prefix one whose
-- config was deleted and made again. (IS NOT NULL in place of num_nulls would
-- tempt the planner to scan the index of held cursors.)
c.task = ANY (ARRAY[i.task]) AND c.id = i.id AND c.fence = i.fence AND c.prefix = i.prefix AND num_nulls(c.holder) = 0

-- name: acknowledge
-- What commit comes to when every step is plain, at far less cost.
WITH moved AS (
    UPDATE push_configs c
    SET acked = i.acked, probe = false, holder = CASE WHEN i.keep AND c.head > i.acked THEN c.holder END,
        due_at = CASE WHEN NOT i.keep AND c.head > i.acked THEN now() END
    FROM unnest($1::uuid[], $2::text[], $3::text[], $4::bigint[], $5::int[], $6::smallint[], $7::int[], $8::bool[])
        WITH ORDINALITY AS i (task, id, prefix, fence, acked, status, micros, keep, item)
    WHERE {held}
    RETURNING i.item, c.holder IS NOT NULL AS kept, c.head, c.due_at, c.task, c.id, c.acked, i.status, i.micros
), logged AS (
    INSERT INTO attempts (task, config_id, outcome, seq, attempt, status, micros, cause)
    SELECT task, id, 'delivered', acked, 1, status, micros, '' FROM moved
)
SELECT item, kept, head, due_at FROM moved

-- name: commit
-- Moves cursors and logs their attempts. Letting go and seeing that nothing is
-- owed are one update of one row, so an event appended at that moment cannot be stranded.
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
        $1::uuid[], $2::text[], $3::text[], $4::bigint[], $5::int[], $6::smallint[], $7::int[], $8::bool[],
        $9::int[], $10::int[], $11::text[], $12::interval[], $13::interval[],
        $14::text[], $15::int[], $16::int[], $17::text[], $18::bytea[], $19::bool[]
    ) WITH ORDINALITY AS i (
        task, id, prefix, fence, acked, status, micros, keep, attempts, omitted_seq, state, delay, retry_after,
        outcome, seq, attempt, cause, reply, park, item
    )
    WHERE {held}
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
