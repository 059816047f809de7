-- name: post
-- Under the room's lock, so a repeat sees the first and takes no number. Each
-- watch gets the new head in its own row, which its feeder must update to let go.
WITH numbered AS (
    UPDATE rooms SET last_seq = last_seq + 1
    WHERE id = $1 AND NOT EXISTS (SELECT FROM room_messages WHERE once = $2)
    RETURNING id, last_seq AS seq
), message AS (
    INSERT INTO room_messages (room, seq, sent_at, once, content, file_bytes)
    SELECT id, seq, clock_timestamp(), $2, $3, $4 FROM numbered
), files AS (
    INSERT INTO room_files (room, seq, place, content)
    SELECT id, seq, f.n - 1, f.content FROM numbered, unnest($5::bytea[]) WITH ORDINALITY AS f (content, n)
), watches AS (
    UPDATE room_watches SET head = (SELECT seq FROM numbered), due_at = coalesce(due_at, now())
    WHERE room = $1 AND EXISTS (SELECT FROM numbered)
)
SELECT pg_notify($6, id::text) FROM numbered

-- name: posted
SELECT seq, sent_at, content FROM room_messages WHERE once = $1

-- name: page
-- A page ends before the message that would take it past $5 bytes, and has at least one.
SELECT seq, sent_at, content FROM (
    SELECT *, sum(length(content) + CASE WHEN $4 THEN file_bytes ELSE 0 END) OVER (ORDER BY seq) AS total
    FROM room_messages WHERE room = $1 AND seq > $2 ORDER BY seq LIMIT $3
) m
WHERE total <= $5 OR seq = $2 + 1
ORDER BY seq

-- name: last
SELECT last_seq FROM rooms WHERE id = $1

-- name: files
SELECT content FROM room_files WHERE room = $1 AND seq > $2 AND seq <= $3 ORDER BY seq, place

-- name: file
SELECT m.content, (SELECT content FROM room_files WHERE room = $1 AND seq = $2 AND place = $3)
FROM room_messages m WHERE m.room = $1 AND m.seq = $2
