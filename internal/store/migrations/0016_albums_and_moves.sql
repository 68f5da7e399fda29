-- The parts of a group's albums, kept for a short while: the part that addresses the bot may come last.
CREATE TABLE album_parts (
    profile_id  TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    album       TEXT NOT NULL, -- platform, bot, chat, sender and the platform's id of the album
    part        TEXT NOT NULL,
    addressed   BOOLEAN NOT NULL,
    inbound     TEXT NOT NULL, -- JSON; empty for a part that is addressed
    received_at BIGINT NOT NULL,
    PRIMARY KEY (profile_id, album, part)
);

-- Chats that their platform gave a new id.
CREATE TABLE chat_moves (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    platform   TEXT NOT NULL,
    old_chat   TEXT NOT NULL,
    new_chat   TEXT NOT NULL,
    named      TEXT NOT NULL, -- which of the two its sessions are named after
    PRIMARY KEY (profile_id, platform, new_chat),
    UNIQUE (profile_id, platform, old_chat)
);
