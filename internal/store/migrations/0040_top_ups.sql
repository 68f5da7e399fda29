-- What was added to a cap for one day or month. Rows of earlier months go with the next top-up.
CREATE TABLE top_ups (
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    request    TEXT NOT NULL, -- so that repeating one adds nothing
    cap        TEXT NOT NULL,
    person     TEXT NOT NULL, -- empty for the profile's own caps
    period     TEXT NOT NULL, -- a day, or YYYY-MM
    amount     BIGINT NOT NULL,
    by_admin   BOOLEAN NOT NULL,
    PRIMARY KEY (profile_id, request)
);
