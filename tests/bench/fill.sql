-- name: originals
CREATE TABLE originals AS
SELECT row_number() OVER (ORDER BY key) - 1 AS place, key, id, context_id FROM tasks

-- name: copies
-- Copies $1 to $2, 10 ms apart from $3 on, with time-ordered keys like real ones.
-- One in twenty is in the long context, and each hundred shares another.
CREATE TEMPORARY TABLE copies ON COMMIT DROP AS
SELECT o.key AS old_key, o.id AS old_id, o.context_id AS old_context, at AS new_at,
    (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || '7' || left(md5(n::text), 3) || '8' || right(md5(n::text), 15))::uuid AS new_key,
    CASE WHEN n % 20 = 0 THEN $4::text ELSE md5('context' || n / 100)::uuid::text END AS new_context
FROM generate_series($1::int, $2::int) n
JOIN originals o ON o.place = n % (SELECT count(*) FROM originals),
LATERAL (SELECT $3::timestamptz + n * interval '10 ms' AS at) t
ORDER BY n

-- name: columns
SELECT attname::text FROM pg_attribute
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attidentity = ''
ORDER BY attnum
