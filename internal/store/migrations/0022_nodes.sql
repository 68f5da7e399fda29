-- On PostgreSQL a node's times are by the database's clock.
ALTER TABLE nodes ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN serving BOOLEAN NOT NULL DEFAULT FALSE; -- it takes profiles
ALTER TABLE nodes ADD COLUMN expires_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN revision BIGINT NOT NULL DEFAULT 0; -- up to which the changes are in force on it
ALTER TABLE nodes ADD COLUMN signals BIGINT NOT NULL DEFAULT 0; -- how many batches it has sent, so that others notice a lost one
CREATE INDEX leases_by_node ON leases (node_id);

-- The lock on its one row makes the order of revisions that of commits.
CREATE TABLE revision (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    latest BIGINT NOT NULL
);
INSERT INTO revision (id, latest) VALUES (1, 0);

-- When each thing that nodes keep in memory last changed.
CREATE TABLE changes (
    kind     TEXT NOT NULL,
    subject  TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (kind, subject)
);
CREATE INDEX changes_by_revision ON changes (revision);

-- A question from one node to another, for as long as it is open.
CREATE TABLE node_calls ( -- sqlite
CREATE UNLOGGED TABLE node_calls ( -- postgres
    id       TEXT PRIMARY KEY,
    asker    TEXT NOT NULL,
    node_id  TEXT NOT NULL,
    topic    TEXT NOT NULL,
    taken    BOOLEAN NOT NULL,
    question BYTEA NOT NULL,
    answer   BYTEA
);
