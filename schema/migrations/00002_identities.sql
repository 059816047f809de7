-- +goose Up

-- Tokens of operators' making, and of self-registered keys.
CREATE TABLE credentials (
    id         text COLLATE "C" PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE, -- SHA-256 of the token
    principal  text COLLATE "C" NOT NULL,
    scopes     text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    revoked_at timestamptz
);

CREATE INDEX credentials_by_principal ON credentials (principal);
CREATE INDEX credentials_revoked ON credentials (revoked_at) WHERE revoked_at IS NOT NULL;

CREATE TABLE challenges (
    id         text COLLATE "C" PRIMARY KEY,
    payload    text NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE INDEX challenges_by_expiry ON challenges (expires_at);
