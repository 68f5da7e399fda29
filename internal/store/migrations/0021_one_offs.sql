-- Conversations of one turn: a webhook's event, or a completion. A row makes a repeat harmless until it
-- expires, so it does not go with its session.
CREATE TABLE one_offs (
    profile_id  TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    session_id  TEXT NOT NULL,
    fingerprint TEXT NOT NULL, -- of the request's body
    expires_at  BIGINT NOT NULL,
    PRIMARY KEY (profile_id, session_id)
);
CREATE INDEX one_offs_by_fingerprint ON one_offs (profile_id, fingerprint);
CREATE INDEX one_offs_by_expiry ON one_offs (profile_id, expires_at);

CREATE TABLE webhook_rates (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    route      TEXT NOT NULL,
    began_at   BIGINT NOT NULL, -- of the minute
    events     BIGINT NOT NULL,
    PRIMARY KEY (profile_id, route)
);
