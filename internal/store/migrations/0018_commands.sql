-- The model that /model chose, as a digest; empty for the profile's own.
ALTER TABLE sessions ADD COLUMN model TEXT NOT NULL DEFAULT '';

-- An index of the undo events, for readers that do not go through a session from its end.
CREATE TABLE undone_turns (
    profile_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    first_seq  BIGINT NOT NULL, -- the turn's message
    undo_seq   BIGINT NOT NULL,
    PRIMARY KEY (profile_id, session_id, undo_seq),
    FOREIGN KEY (profile_id, session_id) REFERENCES sessions (profile_id, id) ON DELETE CASCADE
);

-- What a platform was last given as a bot's commands.
CREATE TABLE command_menus (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    platform   TEXT NOT NULL,
    digest     TEXT NOT NULL,
    PRIMARY KEY (profile_id, platform)
);
