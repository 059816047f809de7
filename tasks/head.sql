-- name: head
key, principal, id, context_id, skill, state, phase, fence, last_seq, turn_seq, run_seq, bytes,
attempt, losses, writes, watched, holder, checkpoint, report_hash

-- name: heads
SELECT {head} FROM tasks WHERE key = ANY ($1::uuid[])

-- name: once
SELECT task, seq FROM events WHERE once = $1

-- name: watch
-- The row's lock orders this against appends: each one after it notifies.
UPDATE tasks SET watched = true WHERE key = $1 AND NOT watched
