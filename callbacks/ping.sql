-- name: ask
-- A principal has one ping at a time, so pings cannot be used to flood a host.
INSERT INTO pings AS p (principal, id, url, sealed) VALUES ($1, $2, $3, $4)
ON CONFLICT (principal) DO UPDATE SET id = $2, url = $3, sealed = $4, asked_at = now(), taken = false, result = NULL
WHERE p.asked_at < now() - $5::interval

-- name: take
UPDATE pings SET taken = true WHERE principal = $1 AND id = $2 AND NOT taken AND asked_at > now() - $3::interval
RETURNING url, sealed

-- name: answer
UPDATE pings SET result = $3 WHERE principal = $1 AND id = $2

-- name: result
SELECT result FROM pings WHERE principal = $1 AND id = $2 AND result IS NOT NULL

-- name: forget
DELETE FROM pings WHERE principal = $1 AND id = $2 AND (result IS NOT NULL OR NOT taken)
