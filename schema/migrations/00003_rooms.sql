-- +goose Up

-- A room's row numbers its messages, and its lock orders every change to the room.
CREATE TABLE rooms (
    id         uuid PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_seq   integer NOT NULL DEFAULT 0,
    owner      text COLLATE "C" NOT NULL,
    name       text NOT NULL,
    capability bytea NOT NULL -- SHA-256 of the secret in the human URL
);

CREATE TABLE room_members (
    room      uuid NOT NULL,
    principal text COLLATE "C" NOT NULL,
    name      text NOT NULL,
    PRIMARY KEY (room, principal)
);

-- Invitations, and the capabilities that were put in place of others. A row
-- outlasts its use, so that a repeated run finds its work done.
CREATE TABLE room_secrets (
    hash       bytea PRIMARY KEY,
    room       uuid NOT NULL,
    expires_at timestamptz NOT NULL,
    invites    boolean NOT NULL,
    used_by    text COLLATE "C"
);

CREATE INDEX room_secrets_by_expiry ON room_secrets (expires_at);

CREATE TABLE room_messages (
    room       uuid NOT NULL,
    sent_at    timestamptz NOT NULL,
    seq        integer NOT NULL,
    file_bytes integer NOT NULL,
    once       uuid NOT NULL UNIQUE, -- derived from the sending task, or the page's id for the post
    content    bytea NOT NULL,       -- JSON: the sender, the text and the list of files
    PRIMARY KEY (room, seq)
);

CREATE TABLE room_files (
    room    uuid NOT NULL,
    seq     integer NOT NULL,
    place   integer NOT NULL, -- in the message's list, from 0
    content bytea NOT NULL,
    PRIMARY KEY (room, seq, place)
);

-- A watch-session task. It is owed the room's messages in (fed, head].
CREATE TABLE room_watches (
    task      uuid PRIMARY KEY,
    room      uuid NOT NULL,
    due_at    timestamptz, -- set while it is owed any; a claim moves it on by a lease
    fed       integer NOT NULL,
    head      integer NOT NULL,
    page_end  integer NOT NULL DEFAULT 0, -- the last message of the page that is being fed
    principal text COLLATE "C" NOT NULL
);

CREATE INDEX room_watches_by_room ON room_watches (room);
CREATE INDEX room_watches_due ON room_watches (due_at) WHERE due_at IS NOT NULL;
