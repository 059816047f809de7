-- name: unapproved
SELECT key, updated_at, last_seq, bytes, deadline FROM tasks
WHERE phase = 'unapproved' AND principal <> $1 AND (updated_at, key) > ($2, $3)
ORDER BY updated_at, key LIMIT $4
