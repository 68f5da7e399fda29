-- Who has written where to a profile through a route. It grants nothing: each use asks the bot's routes again.
CREATE TABLE routed_chats (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    via_id     TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE, -- the bot's profile
    via_name   TEXT NOT NULL,
    platform   TEXT NOT NULL,
    guild      TEXT NOT NULL,
    chat       TEXT NOT NULL,
    thread     TEXT NOT NULL,
    user_id    TEXT NOT NULL,
    home       BOOLEAN NOT NULL, -- this user has sent /sethome here
    PRIMARY KEY (profile_id, platform, chat, thread, user_id, via_id)
);
CREATE INDEX routed_chats_by_user ON routed_chats (profile_id, platform, user_id);
CREATE INDEX routed_chats_by_bot ON routed_chats (via_id);

ALTER TABLE outbox ADD COLUMN routed_for TEXT NOT NULL DEFAULT ''; -- the profile whose notice it is, if not the bot's
CREATE INDEX outbox_routed ON outbox (routed_for) WHERE state = 'pending' AND routed_for <> '';

CREATE TABLE pairings (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    platform   TEXT NOT NULL,
    user_id    TEXT NOT NULL,
    name       TEXT NOT NULL,
    chat       TEXT NOT NULL, -- where they asked
    code       TEXT NOT NULL,
    state      TEXT NOT NULL, -- pending, approved or denied
    role       TEXT NOT NULL,
    decided_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL, -- 0 once approved
    told_at    BIGINT NOT NULL, -- when they were last sent the code
    PRIMARY KEY (profile_id, platform, user_id),
    UNIQUE (profile_id, code)
);

CREATE TABLE pairing_rates (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    kind       TEXT NOT NULL, -- a platform, for its requests, or wrong_codes
    began_at   BIGINT NOT NULL,
    used       INTEGER NOT NULL,
    PRIMARY KEY (profile_id, kind)
);

-- The bots' messages that were taken in a chat since a person last wrote there.
CREATE TABLE bot_hops (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    platform   TEXT NOT NULL,
    chat       TEXT NOT NULL,
    message_id TEXT NOT NULL, -- empty for a person's /stop
    PRIMARY KEY (profile_id, platform, chat, message_id)
);
