-- +goose Up

-- At its default pace autovacuum falls behind what retention deletes at some
-- 2,000 tasks a second, and the database then grows without end. These locks
-- hold up no reader or writer.
ALTER TABLE tasks SET (autovacuum_vacuum_cost_limit = 2000);
ALTER TABLE events SET (autovacuum_vacuum_cost_limit = 2000);
ALTER TABLE push_configs SET (autovacuum_vacuum_cost_limit = 2000);
ALTER TABLE attempts SET (autovacuum_vacuum_cost_limit = 2000);
