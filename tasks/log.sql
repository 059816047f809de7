-- name: append
-- The task's row numbers the events, so its lock orders all writers, and there
-- are no gaps. The fence refuses a worker that was taken over, and whoever lost
-- a race to end the task or its turn, since every such write raises it.
-- A holder numbers its writes, so one that is sent twice is stored once. Anyone
-- else names the phase that they saw.
WITH applied AS (
    UPDATE tasks t
    SET last_seq = t.last_seq + i.last - i.first + 1,
        bytes = t.bytes + i.bytes,
        state = coalesce(nullif(i.state, 0), t.state),
        updated_at = CASE WHEN i.state = 0 THEN t.updated_at ELSE i.at END,
        writes = greatest(t.writes, i.number),
        phase = coalesce(nullif(i.phase, ''), t.phase),
        fence = t.fence + (i.phase NOT IN ('', 'detached'))::int,
        holder = CASE WHEN i.phase = '' THEN t.holder END,
        due_at = CASE i.phase WHEN '' THEN t.due_at WHEN 'queued' THEN now() + i.delay END,
        deadline = CASE WHEN i.phase = '' THEN t.deadline WHEN i.phase <> 'queued' AND i.delay > '0' THEN now() + i.delay END,
        turn_seq = CASE WHEN i.new_turn THEN t.last_seq + 1 ELSE t.turn_seq END,
        attempt = CASE WHEN i.new_turn THEN 0 ELSE t.attempt END,
        losses = CASE WHEN i.new_turn THEN 0 ELSE t.losses END,
        checkpoint = coalesce(i.checkpoint, t.checkpoint),
        report_hash = coalesce(i.report_hash, t.report_hash)
    FROM unnest(
        $1::uuid[], $2::bigint[], $3::int[], $4::text[], $5::int[], $6::int[], $7::int[], $8::smallint[],
        $9::timestamptz[], $10::text[], $11::interval[], $12::bool[], $13::uuid[], $14::bytea[], $15::bytea[], $16::bytea[]
    ) WITH ORDINALITY AS i (
        key, fence, number, seen, first, last, bytes, state,
        at, phase, delay, new_turn, once, request, checkpoint, report_hash, item
    )
    WHERE t.key = ANY (ARRAY[i.key]) AND t.fence = i.fence AND t.phase <> 'done'
        AND CASE WHEN i.number > 0 THEN t.writes < i.number ELSE t.phase = i.seen END
        AND (i.once IS NULL OR NOT EXISTS (SELECT FROM events WHERE once = i.once OFFSET 0))
    RETURNING i.item, t.key, t.last_seq, t.watched, i.first, i.last, i.once, i.request,
        i.seen = 'running' AND i.phase <> '' AS ousted
), stored AS (
    INSERT INTO events (task, seq, kind, state, body, once, request)
    SELECT a.key, a.last_seq - (a.last - a.first + 1) + e.n, e.kind, e.state, e.body,
        CASE WHEN e.n = 1 THEN a.once END, CASE WHEN e.n = 1 THEN a.request END
    FROM applied a,
        unnest(($17::smallint[])[a.first:a.last], ($18::smallint[])[a.first:a.last], ($19::bytea[])[a.first:a.last])
            WITH ORDINALITY AS e (kind, state, body, n)
)
-- A notification takes a global lock at commit, so only watched tasks get one.
SELECT item, last_seq,
    (SELECT pg_notify($20, string_agg(key::text, ' ')) FROM applied WHERE watched HAVING count(*) > 0) IS NULL,
    (SELECT pg_notify($21, string_agg(key::text, ' ')) FROM applied WHERE ousted HAVING count(*) > 0) IS NULL
FROM applied
