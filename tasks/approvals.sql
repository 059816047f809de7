-- name: unapproved
SELECT key, updated_at, deadline, bytes FROM tasks
WHERE phase = 'unapproved' AND principal <> $1 AND (updated_at, key) > ($2, $3)
ORDER BY updated_at, key LIMIT $4
