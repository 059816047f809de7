-- name: lastUse
coalesce((SELECT sent_at FROM room_messages WHERE room = r.id AND seq = r.last_seq), r.created_at)

-- name: survey
SELECT id, {lastUse} < now() - $2::interval FROM rooms r WHERE id > $1 ORDER BY id LIMIT $3

-- name: expire
-- Under the room's lock, so a racing post either keeps the room or finds it
-- gone. Raising a watch's head keeps it due even if a feeder is just letting go.
WITH gone AS (
    DELETE FROM rooms r WHERE id = $1 AND {lastUse} < now() - $2::interval RETURNING id
), members AS (
    DELETE FROM room_members WHERE room = (SELECT id FROM gone)
), messages AS (
    DELETE FROM room_messages WHERE room = (SELECT id FROM gone)
), files AS (
    DELETE FROM room_files WHERE room = (SELECT id FROM gone)
)
UPDATE room_watches SET head = greatest(head, fed) + 1, due_at = coalesce(due_at, now()) WHERE room = (SELECT id FROM gone)

-- name: purge
DELETE FROM room_secrets WHERE hash = ANY (ARRAY(SELECT hash FROM room_secrets WHERE expires_at < now() LIMIT 10000))
