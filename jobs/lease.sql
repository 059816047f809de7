-- name: register
INSERT INTO workers (id, process, skills, fault) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING

-- name: renew
-- A lease that ran out is still the holder's until someone deletes its row, so
-- an outage of the database costs no run.
UPDATE workers SET seen_at = now(), draining = $2, fault = $3, delivered = $4, failed = $5 WHERE id = $1

-- name: resign
DELETE FROM workers WHERE id = $1

-- name: alive
SELECT count(*) FILTER (WHERE fault = ''), coalesce(max(fault), '') FROM workers WHERE seen_at > now() - $1::interval AND NOT draining

-- name: present
SELECT FROM workers WHERE id = $1
