-- name: announce
INSERT INTO sealing_keys (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET seen_at = now()

-- name: strangers
SELECT id FROM sealing_keys WHERE id <> ALL ($1::text[]) ORDER BY id

-- name: witness
-- Reads the whole table if no row has the key. That happens only while a key
-- is on its way in or out, and saves every send an index entry.
SELECT task, id FROM push_configs WHERE substring(sealed FROM 2 FOR 8) = decode($1, 'hex') LIMIT 1

-- name: stillWitness
SELECT FROM push_configs WHERE task = $2 AND id = $3 AND substring(sealed FROM 2 FOR 8) = decode($1, 'hex')

-- name: forget
DELETE FROM sealing_keys WHERE id = $1 AND seen_at < now() - $2::interval

-- name: sealedRows
SELECT task, id, principal, url, sealed FROM push_configs WHERE (task, id) > ($1, $2) ORDER BY task, id LIMIT $3

-- name: reseal
-- A row whose secrets were replaced meanwhile is left as it is.
UPDATE push_configs c SET sealed = i.new
FROM unnest($1::uuid[], $2::text[], $3::bytea[], $4::bytea[]) AS i (task, id, old, new)
WHERE c.task = ANY (ARRAY[i.task]) AND c.id = i.id AND c.sealed = i.old
