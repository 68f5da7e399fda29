-- What an adapter needs to take a connection up again, under the profile's data key.
CREATE TABLE bot_states (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    platform   TEXT NOT NULL,
    sealed     BYTEA NOT NULL,
    PRIMARY KEY (profile_id, platform)
);
