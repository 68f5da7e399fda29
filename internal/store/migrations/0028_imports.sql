-- What an import has brought to a profile, so that another run neither repeats it nor undoes a later change.
CREATE TABLE imported_items (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    state      TEXT NOT NULL,
    PRIMARY KEY (profile_id, kind, name)
);

CREATE TABLE imported_boards (
    board        TEXT PRIMARY KEY REFERENCES boards (name) ON DELETE CASCADE,
    source       TEXT NOT NULL,
    members      TEXT NOT NULL, -- who joins at the start, with spaces between
    orchestrator TEXT NOT NULL,
    started      BOOLEAN NOT NULL
);
