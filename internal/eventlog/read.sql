-- name: read
-- The first event of a range always counts, whatever its size. One over $8
-- bytes comes without its content.
SELECT i.item, e.seq, e.kind, e.state,
    CASE WHEN e.size <= $8 THEN e.body END, CASE WHEN e.size <= $8 AND i.requests THEN e.request END
FROM unnest($1::uuid[], $2::int[], $3::int[], $4::int[], $5::int[], $6::bool[], $7::bool[])
    WITH ORDINALITY AS i (task, after, up_to, budget, most, statuses_only, requests, item),
LATERAL (
    SELECT seq, kind, state, body, request, octet_length(body) + coalesce(octet_length(request), 0) AS size,
        sum(octet_length(body)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) - octet_length(body) AS before
    FROM events
    WHERE task = i.task AND seq > i.after AND seq <= i.up_to AND NOT (i.statuses_only AND state = 0)
    ORDER BY seq
    LIMIT i.most
) e
WHERE e.before < i.budget

-- name: readLarge
SELECT body, CASE WHEN $3 THEN request END FROM events WHERE task = $1 AND seq = $2
