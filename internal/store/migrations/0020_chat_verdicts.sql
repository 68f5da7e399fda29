-- The last message of a chat that started no turn in this profile, and why. A profile keeps a bounded number.
CREATE TABLE chat_verdicts (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    platform   TEXT NOT NULL,
    chat       TEXT NOT NULL,
    thread     TEXT NOT NULL,
    at         BIGINT NOT NULL,
    state      TEXT NOT NULL, -- passed_over, refused or routed
    cause      TEXT NOT NULL,
    PRIMARY KEY (profile_id, platform, chat, thread)
);
