-- name: issue
INSERT INTO credentials (id, hash, principal, scopes, expires_at)
VALUES ($1, $2, $3, $4, now() + nullif($5::interval, '0'))
RETURNING {credential}

-- name: credential
id, principal, scopes, created_at, expires_at, revoked_at

-- name: list
SELECT {credential} FROM credentials
WHERE $1 IN ('', principal) AND ($2 OR revoked_at IS NULL AND coalesce(expires_at > now(), true))
ORDER BY created_at

-- name: revoke
UPDATE credentials SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1 RETURNING {credential}

-- name: revokeOf
UPDATE credentials SET revoked_at = coalesce(revoked_at, now())
WHERE principal = $1 AND (id = $2 OR $2 = '' AND revoked_at IS NULL)

-- name: find
SELECT hash, principal, scopes, expires_at - now() FROM credentials WHERE hash = ANY ($1::bytea[]) AND revoked_at IS NULL

-- name: revokedSince
-- It looks a minute further back, for a revocation that was slow to commit.
SELECT now(), ARRAY(SELECT hash FROM credentials WHERE revoked_at > coalesce($1, now()) - interval '1 minute')
