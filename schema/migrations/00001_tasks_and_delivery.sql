-- +goose Up

-- A migration that older programs cannot work with raises oldest_program to
-- its own number. Any other newer schema is accepted, so rollbacks work.
CREATE TABLE schema_compatibility (oldest_program bigint NOT NULL);
INSERT INTO schema_compatibility VALUES (1);

-- One heartbeat per worker. What a holder without a row here holds is free.
CREATE TABLE workers (
    id         uuid PRIMARY KEY,
    process    text NOT NULL, -- the River client's id
    skills     text[] NOT NULL,
    fault      text NOT NULL, -- why it is not ready, or empty
    delivered  bigint NOT NULL DEFAULT 0, -- its attempts so far
    failed     bigint NOT NULL DEFAULT 0,
    draining   boolean NOT NULL DEFAULT false,
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at    timestamptz NOT NULL DEFAULT now()
);

-- The head of a task's log, and the state of its run.
CREATE TABLE tasks (
    key         uuid PRIMARY KEY,
    created_at  timestamptz NOT NULL DEFAULT now(),
    updated_at  timestamptz NOT NULL, -- the timestamp of the status
    due_at      timestamptz,          -- set while queued
    deadline    timestamptz,          -- when a detached or waiting task times out
    started_at  timestamptz,          -- when this turn's first run was claimed
    fence       bigint NOT NULL DEFAULT 0,
    bytes       bigint NOT NULL,
    last_seq    integer NOT NULL,
    turn_seq    integer NOT NULL DEFAULT 1, -- the event with the current message
    run_seq     integer NOT NULL DEFAULT 0, -- the last event before this turn's first run
    attempt     integer NOT NULL DEFAULT 0, -- runs claimed in this turn
    losses      integer NOT NULL DEFAULT 0, -- those whose worker vanished
    writes      integer NOT NULL DEFAULT 0, -- the holder's last committed write
    state       smallint NOT NULL,          -- TaskState's protobuf number
    watched     boolean NOT NULL,           -- someone wants notifications
    holder      uuid,
    phase       text NOT NULL,
    principal   text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    context_id  text COLLATE "C" NOT NULL,
    skill       text COLLATE "C" NOT NULL,
    trace       text NOT NULL DEFAULT '', -- the first send's traceparent
    checkpoint  bytea, -- the action's own note, such as an upstream task id
    report_hash bytea
) WITH (autovacuum_vacuum_scale_factor = 0.05);

-- These two predicates hold of every row, and a query must repeat them. That keeps
-- the planner from taking either index for a lookup by key while the table is tiny.
CREATE INDEX tasks_by_state ON tasks (principal, state, updated_at, key) WHERE state > 0;
-- `state + 0` keeps a context's queries off tasks_by_state, whatever the statistics.
CREATE INDEX tasks_by_context ON tasks (context_id, principal, (state + 0), updated_at, key) INCLUDE (state) WHERE context_id <> '';
CREATE INDEX tasks_queued ON tasks (skill, principal, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tasks_held ON tasks (holder) WHERE holder IS NOT NULL;
CREATE INDEX tasks_unapproved ON tasks (updated_at, key) WHERE phase = 'unapproved';
CREATE INDEX tasks_finished ON tasks (updated_at, key) WHERE phase = 'done';
CREATE INDEX tasks_expiring ON tasks (deadline) WHERE deadline IS NOT NULL;

-- The log. Rows never change. No table has a foreign key, which would cost a
-- lookup and a row lock per insert; a task's rows are deleted together.
CREATE TABLE events (
    task    uuid NOT NULL,
    at      timestamptz NOT NULL DEFAULT now(),
    seq     integer NOT NULL,
    kind    smallint NOT NULL,
    state   smallint NOT NULL, -- 0 unless the event sets a status
    once    uuid,              -- derived from a messageId or an Idempotency-Key
    body    bytea NOT NULL,    -- one StreamResponse, as it is sent
    request bytea,             -- what came with a client's message
    PRIMARY KEY (task, seq)
) WITH (toast_tuple_target = 8160);

-- Compressing a large event costs more than writing it.
ALTER TABLE events ALTER body SET STORAGE EXTERNAL, ALTER request SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX events_once ON events (once) WHERE once IS NOT NULL;

-- A push config and its cursor. It is owed the events in (acked, head].
CREATE TABLE push_configs (
    task          uuid NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now(),
    due_at        timestamptz, -- set while it waits for a sender
    failing_since timestamptz,
    not_before    timestamptz, -- the receiver's Retry-After
    parked_at     timestamptz,
    breaker       bigint,      -- set while it is parked
    fence         bigint NOT NULL DEFAULT 0,
    acked         integer NOT NULL,
    head          integer NOT NULL,
    snapshot_seq  integer NOT NULL DEFAULT 0, -- goes out as a whole task
    omitted_seq   integer NOT NULL DEFAULT 0, -- was too large for the receiver
    handed_seq    integer NOT NULL DEFAULT 0, -- head at the last hand-off
    attempts      integer NOT NULL DEFAULT 0, -- failures of the next event
    v03           boolean NOT NULL,
    probe         boolean NOT NULL DEFAULT false, -- its next attempt passes a breaker
    holder        uuid,
    state         text NOT NULL DEFAULT 'active',
    id            text COLLATE "C" NOT NULL,
    principal     text COLLATE "C" NOT NULL,
    endpoint      text COLLATE "C" NOT NULL,
    prefix        text NOT NULL, -- of its webhook ids
    url           text NOT NULL,
    trace         text NOT NULL DEFAULT '',
    sealed        bytea,         -- the token and credentials, if any
    PRIMARY KEY (task, id)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.05);

CREATE INDEX push_configs_due ON push_configs (endpoint, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX push_configs_held ON push_configs (holder) WHERE holder IS NOT NULL;
CREATE INDEX push_configs_troubled ON push_configs (principal, endpoint, task, id)
    WHERE state <> 'active' OR attempts > 0 OR breaker IS NOT NULL;
CREATE INDEX push_configs_parked ON push_configs (breaker, attempts, task DESC) WHERE breaker IS NOT NULL;

-- A row while an endpoint, or one URL of it, is down or paused.
CREATE TABLE breakers (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    down_since timestamptz NOT NULL,
    probe_at   timestamptz NOT NULL,
    probes     integer NOT NULL DEFAULT 0,
    parks_new  boolean NOT NULL,               -- also configs that have not failed yet
    paused     boolean NOT NULL DEFAULT false, -- by an operator: no probes
    endpoint   text COLLATE "C" NOT NULL,
    url        text NOT NULL,                  -- empty for the whole endpoint
    principal  text COLLATE "C" NOT NULL,
    origin     text NOT NULL,
    cause      text NOT NULL,
    probed     text[] NOT NULL DEFAULT '{}'    -- hashes of the URLs probed last
);

CREATE UNIQUE INDEX breakers_by_scope ON breakers (endpoint, md5(url));
CREATE INDEX breakers_by_probe ON breakers (probe_at);

CREATE TABLE attempts (
    task      uuid NOT NULL,
    at        timestamptz NOT NULL DEFAULT now(),
    seq       integer NOT NULL,
    attempt   integer NOT NULL,
    micros    integer NOT NULL,
    status    smallint NOT NULL, -- 0 without an HTTP answer
    config_id text COLLATE "C" NOT NULL,
    outcome   text NOT NULL,
    cause     text NOT NULL,
    reply     bytea
);

CREATE INDEX attempts_by_task ON attempts (task, at);

-- Events that a receiver refused as too large, until they are replayed.
CREATE TABLE dead_letters (
    task      uuid NOT NULL,
    at        timestamptz NOT NULL DEFAULT now(),
    seq       integer NOT NULL,
    config_id text COLLATE "C" NOT NULL,
    principal text COLLATE "C" NOT NULL,
    PRIMARY KEY (task, config_id, seq)
);

CREATE INDEX dead_letters_by_principal ON dead_letters (principal, at);

-- Test callbacks, from the api that asks to the worker that sends, and back.
CREATE TABLE pings (
    principal text COLLATE "C" PRIMARY KEY,
    id        uuid NOT NULL,
    asked_at  timestamptz NOT NULL DEFAULT now(),
    taken     boolean NOT NULL DEFAULT false,
    url       text NOT NULL,
    sealed    bytea,
    result    bytea
);

-- The ids of the encryption keys that push configs may be sealed with.
CREATE TABLE sealing_keys (
    id      text PRIMARY KEY,
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- Inserts a River job from inside a statement, so that work and its job commit
-- together in one round trip. Unlike River's client it always notifies, so the
-- tail of a burst never waits for a poll.
-- +goose StatementBegin
CREATE FUNCTION enqueue(job_kind text, job_args jsonb, delay interval DEFAULT '0') RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO river_job (kind, args, max_attempts, scheduled_at)
    VALUES (job_kind, job_args || jsonb_build_object('since', now()), 10, now() + delay);
    PERFORM pg_notify(current_schema() || '.river_insert', '{"queue":"default"}');
END
$$;
-- +goose StatementEnd
