-- name: lock
-- Statements after this one see all that the room's earlier writers did.
SELECT FROM rooms WHERE id = $1 FOR UPDATE

-- name: create
WITH made AS (
    INSERT INTO rooms (id, owner, name, capability) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING id, owner
)
INSERT INTO room_members (room, principal, name) SELECT id, owner, $5 FROM made

-- name: member
SELECT m.room, m.principal, m.name, (SELECT owner = m.principal FROM rooms WHERE id = m.room)
FROM room_members m WHERE m.room = $1 AND m.principal = $2

-- name: open
SELECT id, name, last_seq FROM rooms WHERE id = $1 AND capability = $2

-- name: replace
-- Only a secret's first use counts, or a repeated run could bring back a
-- capability that a later task has replaced.
WITH fresh AS (
    INSERT INTO room_secrets (hash, room, expires_at, invites) VALUES ($2, $1, now() + $3::interval, false)
    ON CONFLICT DO NOTHING RETURNING hash
)
UPDATE rooms SET capability = $2 WHERE id = $1 AND EXISTS (SELECT FROM fresh)
RETURNING pg_notify($4, id::text)

-- name: invite
INSERT INTO room_secrets (hash, room, expires_at, invites) VALUES ($2, $1, now() + $3::interval, true)
ON CONFLICT (hash) DO UPDATE SET invites = true
RETURNING expires_at

-- name: invited
SELECT r.id, r.name, r.last_seq FROM rooms r
WHERE r.id = (SELECT room FROM room_secrets WHERE hash = $1 AND invites AND expires_at > now() AND coalesce(used_by, $2) = $2)

-- name: join
-- Under the room's lock, so that of racing guests one gets the invitation, or the last seat.
-- A member who tries an invitation does not use it up.
WITH used AS (
    UPDATE room_secrets SET used_by = $2
    WHERE hash = $3 AND used_by IS NULL AND (SELECT count(*) FROM room_members WHERE room = $1) < $5
        AND NOT EXISTS (SELECT FROM room_members WHERE room = $1 AND principal = $2)
        AND EXISTS (SELECT FROM rooms WHERE id = $1)
    RETURNING room
)
INSERT INTO room_members (room, principal, name) SELECT room, $2, $4 FROM used
