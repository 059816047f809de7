-- name: watch
-- Under the room's lock, so each message is either within head or finds this
-- row. By default a watch starts where the room stood when its task was
-- accepted, however much later the task runs.
INSERT INTO room_watches (task, room, principal, due_at, head, fed)
SELECT $2, id, $3, now(), last_seq, coalesce($4::int, (
    SELECT seq FROM room_messages
    WHERE room = $1 AND sent_at < (SELECT created_at FROM tasks WHERE key = $2)
    ORDER BY seq DESC LIMIT 1
), 0)
FROM rooms
WHERE id = $1 AND $5 > (
    SELECT count(*) FROM room_watches w
    WHERE room = $1 AND principal = $3 AND (SELECT phase FROM tasks WHERE key = w.task) <> 'done'
)
ON CONFLICT DO NOTHING

-- name: watching
SELECT pg_notify($2, room::text) FROM room_watches WHERE task = $1

-- name: claim
-- The claim only spares other workers the same work. Should two feed one watch,
-- each page's idempotency key keeps it to once. A page keeps its end until fed
-- has reached it: a repeat that had grown meanwhile would lose the new messages.
UPDATE room_watches
SET due_at = now() + $2::interval, page_end = CASE WHEN page_end > fed THEN page_end ELSE fed + least(head - fed, $3) END
WHERE task = ANY (ARRAY(
    SELECT task FROM room_watches WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
))
RETURNING task, room, fed, page_end

-- name: release
-- A message that came meanwhile has raised head, so the watch stays due.
UPDATE room_watches
SET fed = greatest(fed, $2), due_at = CASE WHEN head > greatest(fed, $2) THEN now() + $3::interval END
WHERE task = $1

-- name: forget
DELETE FROM room_watches WHERE task = $1
