-- name: trip
-- $6 is how long the scope has been failing, which sets the pace of probes.
INSERT INTO breakers AS b (endpoint, url, principal, origin, parks_new, down_since, probe_at, cause)
VALUES ($1, $2, $3, $4, $5, now() - $6::interval, now() + greatest(least($6, $9::interval), '1 s', $7::interval), $8)
ON CONFLICT (endpoint, md5(url)) DO UPDATE
SET parks_new = b.parks_new OR excluded.parks_new, cause = excluded.cause, probe_at = greatest(b.probe_at, now() + $7)

-- name: close
DELETE FROM breakers WHERE endpoint = $1 AND url IN ('', $2) AND NOT paused

-- name: probe
-- The lock on the breaker makes it one probe for the whole fleet. Probes take
-- the URLs in turn, and by turns the config that has failed least and most. So
-- neither a bad URL or event, nor a receiver that refuses first tries, keeps a
-- breaker open.
WITH due AS MATERIALIZED (
    SELECT b.id, c.task, c.config_id, c.url
    FROM (SELECT id, probed, probes % 2 = 0 AS least_first, CASE url WHEN '' THEN 20000 ELSE 1 END AS among
        FROM breakers WHERE probe_at <= now() AND NOT paused ORDER BY probe_at LIMIT 200 FOR UPDATE SKIP LOCKED) b
    LEFT JOIN LATERAL (
        SELECT task, id AS config_id, url
        FROM (
            (SELECT task, id, url, attempts AS rank FROM push_configs
             WHERE b.least_first AND breaker = b.id AND coalesce(not_before, now()) <= now()
             ORDER BY attempts, task DESC LIMIT b.among)
            UNION ALL
            (SELECT task, id, url, -attempts FROM push_configs
             WHERE NOT b.least_first AND breaker = b.id AND coalesce(not_before, now()) <= now()
             ORDER BY attempts DESC, task LIMIT b.among)
        ) parked
        ORDER BY array_position(b.probed, md5(url)) NULLS FIRST, rank, task DESC LIMIT 1
    ) c ON true
), paced AS (
    UPDATE breakers b
    SET probes = b.probes + 1, probe_at = now() + greatest(least(now() - b.down_since, $1::interval), '1 s'),
        probed = (array_remove(b.probed, md5(due.url)) || md5(due.url))[greatest(cardinality(b.probed) - 16, 1):]
    FROM due WHERE b.id = ANY (ARRAY[due.id])
)
UPDATE push_configs c SET breaker = NULL, probe = true,
    -- Ahead of any backlog that is still to be parked.
    due_at = least(now(), (SELECT min(due_at) FROM push_configs WHERE endpoint = c.endpoint AND due_at IS NOT NULL) - interval '1 ms')
FROM due
WHERE c.task = ANY (ARRAY[due.task]) AND c.id = due.config_id AND c.breaker + 0 = due.id
RETURNING c.principal, c.endpoint, c.due_at

-- name: giveUp
-- Parked configs make no attempts, so they cannot find out for themselves.
WITH lost AS MATERIALIZED (
    SELECT c.task, c.id FROM breakers b, LATERAL (
        SELECT task, id FROM push_configs
        WHERE breaker = b.id AND coalesce(failing_since, parked_at) < now() - $1::interval
        LIMIT 5000 FOR UPDATE SKIP LOCKED
    ) c
    WHERE b.probe_at <= now() AND NOT b.paused AND b.down_since < now() - $1::interval
)
UPDATE push_configs c SET state = 'dead', breaker = NULL
FROM lost WHERE c.task = ANY (ARRAY[lost.task]) AND c.id = lost.id

-- name: retire
-- A breaker with nothing parked, and no probe under way, guards nothing.
DELETE FROM breakers WHERE id = ANY (ARRAY(
    SELECT id FROM breakers b
    WHERE probe_at <= now() AND NOT paused AND down_since < now() - $1::interval
        AND NOT EXISTS (SELECT FROM push_configs WHERE breaker = b.id OFFSET 0)
    FOR UPDATE SKIP LOCKED
))

-- name: unpark
-- Closing a breaker only deletes its row. This frees what was parked on it,
-- also a cursor that was being parked at that very moment.
WITH RECURSIVE parked (breaker) AS (
    SELECT min(breaker) FROM push_configs WHERE breaker IS NOT NULL
    UNION ALL
    SELECT (SELECT min(breaker) FROM push_configs WHERE breaker > parked.breaker) FROM parked WHERE breaker IS NOT NULL
), freed AS MATERIALIZED (
    SELECT c.task, c.id FROM parked, LATERAL (
        SELECT task, id FROM push_configs WHERE breaker = parked.breaker LIMIT $1 FOR UPDATE SKIP LOCKED
    ) c
    WHERE NOT EXISTS (SELECT FROM breakers WHERE id = parked.breaker OFFSET 0)
    LIMIT $1
)
UPDATE push_configs c SET breaker = NULL, due_at = greatest(now(), c.not_before)
FROM freed WHERE c.task = ANY (ARRAY[freed.task]) AND c.id = freed.id
RETURNING c.principal, c.endpoint, now()
