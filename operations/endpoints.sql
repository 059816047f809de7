-- name: endpoints
-- Steps from endpoint to endpoint in each index of unfinished work, and returns
-- the worst $2. They share $3 rows to read, so no backlog makes this slow.
WITH RECURSIVE troubled AS (
    (SELECT principal, endpoint FROM push_configs WHERE {troubled} ORDER BY principal, endpoint LIMIT 1)
    UNION ALL
    SELECT next.* FROM troubled, LATERAL (
        SELECT principal, endpoint FROM push_configs
        WHERE {troubled} AND (principal, endpoint) > (troubled.principal, troubled.endpoint) ORDER BY principal, endpoint LIMIT 1
    ) next
), due AS (
    (SELECT principal, endpoint FROM push_configs WHERE due_at IS NOT NULL AND endpoint >= $1 ORDER BY endpoint LIMIT 1)
    UNION ALL
    SELECT next.* FROM due, LATERAL (
        SELECT principal, endpoint FROM push_configs WHERE due_at IS NOT NULL AND endpoint > due.endpoint ORDER BY endpoint LIMIT 1
    ) next WHERE $1 = ''
), listed AS MATERIALIZED (
    SELECT * FROM troubled WHERE $1 IN ('', endpoint)
    UNION SELECT * FROM due WHERE $1 IN ('', endpoint)
    UNION SELECT principal, endpoint FROM breakers WHERE $1 IN ('', endpoint)
), share (most) AS MATERIALIZED (SELECT greatest($3::int / greatest(count(*), 1), 5) FROM listed)
SELECT e.endpoint, e.principal, coalesce(b.origin, t.url, d.url, ''), verdict.state,
    CASE WHEN b.paused THEN 'paused' WHEN b.url = '' THEN 'open' WHEN b.url IS NOT NULL THEN 'open for a URL' ELSE 'closed' END,
    least(b.down_since, t.since), CASE WHEN NOT b.paused THEN b.probe_at END,
    coalesce(nullif(b.cause, ''), (
        SELECT CASE cause WHEN '' THEN 'HTTP ' || status ELSE cause END FROM attempts
        WHERE task = t.latest[1]::uuid AND config_id = t.latest[2] AND outcome <> 'delivered' ORDER BY at DESC LIMIT 1
    ), ''),
    t.failing + t.parked + d.configs, t.dead, t.disabled, t.events + d.events, share.most IN (t.seen, d.seen)
FROM listed e CROSS JOIN share
CROSS JOIN LATERAL (
    SELECT count(*) AS seen, min(url) AS url, min(failing_since) AS since,
        count(*) FILTER (WHERE state = 'active' AND attempts > 0) AS failing,
        count(*) FILTER (WHERE state = 'active' AND attempts = 0) AS parked,
        count(*) FILTER (WHERE state = 'dead') AS dead, count(*) FILTER (WHERE state = 'disabled') AS disabled,
        coalesce(sum(head - acked) FILTER (WHERE state <> 'disabled'), 0) AS events,
        max(ARRAY[task::text, id] COLLATE "C") FILTER (WHERE attempts > 0 OR state = 'disabled') AS latest
    FROM (
        SELECT task, id, url, state, attempts, failing_since, head, acked FROM push_configs
        WHERE {troubled} AND principal = e.principal AND endpoint = e.endpoint ORDER BY task DESC LIMIT share.most
    ) c
) t
CROSS JOIN LATERAL (
    SELECT count(*) AS seen, min(url) AS url, count(*) FILTER (WHERE attempts = 0) AS configs,
        coalesce(sum(head - acked) FILTER (WHERE attempts = 0), 0) AS events
    FROM (SELECT url, attempts, head, acked FROM push_configs WHERE due_at IS NOT NULL AND endpoint = e.endpoint ORDER BY due_at LIMIT share.most) c
) d
LEFT JOIN LATERAL (SELECT * FROM breakers WHERE endpoint = e.endpoint ORDER BY url LIMIT 1) b ON true
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN b.paused THEN 'paused'
        WHEN b.url = '' THEN 'down'
        WHEN b.url IS NOT NULL OR t.failing > 0 THEN 'failing'
        WHEN t.dead > 0 THEN 'dead'
        WHEN d.configs > 0 THEN 'busy'
        ELSE 'disabled'
    END AS state
) verdict
ORDER BY array_position(ARRAY['down', 'failing', 'dead', 'paused', 'busy', 'disabled'], verdict.state), t.events + d.events DESC, e.endpoint
LIMIT $2

-- name: troubled
(state <> 'active' OR attempts > 0 OR breaker IS NOT NULL)
