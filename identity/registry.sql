-- name: challenge
WITH swept AS (
    DELETE FROM challenges WHERE id = ANY (ARRAY(
        SELECT id FROM challenges WHERE expires_at < now() ORDER BY expires_at LIMIT 10 FOR UPDATE SKIP LOCKED
    ))
)
INSERT INTO challenges (id, payload, expires_at) VALUES ($1, $2, now() + $3::interval) RETURNING expires_at

-- name: consume
-- The payload names the service, the purpose and the key. Of several who race
-- with a good signature, the row's lock lets one through.
DELETE FROM challenges WHERE id = $1 AND payload = $2 AND expires_at > now()

-- name: lockKey
-- Without it, racing registrations of one key would each count the same credentials.
SELECT pg_advisory_xact_lock(hashtext('postrider credentials'), hashtext($1))

-- name: live
SELECT FROM credentials WHERE principal = $1 AND revoked_at IS NULL
