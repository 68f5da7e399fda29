-- A row in the state streaming has the messages that show an answer in the making.
ALTER TABLE outbox ADD COLUMN turn TEXT NOT NULL DEFAULT ''; -- joins such a row to the one that ends it
ALTER TABLE outbox ADD COLUMN frames TEXT NOT NULL DEFAULT ''; -- JSON: posted messages that are not final yet
ALTER TABLE outbox ADD COLUMN doubt_since BIGINT NOT NULL DEFAULT 0; -- the first attempt at next_part that may have arrived, where the platform takes a key
CREATE INDEX outbox_streams ON outbox (profile_id, turn) WHERE state = 'streaming';
CREATE INDEX outbox_waits ON outbox (profile_id, platform, chat, not_before) WHERE not_before > 0;
