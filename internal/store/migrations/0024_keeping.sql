-- A rotation has committed, and the storage may still hold keys that the old master key wraps.
ALTER TABLE master_key ADD COLUMN stale_copies BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sessions ADD COLUMN pruned_seq BIGINT NOT NULL DEFAULT 0; -- the events up to this one have expired
ALTER TABLE sessions ADD COLUMN kept_since BIGINT NOT NULL DEFAULT 0; -- no turn that is left ended earlier; 0 until it is pruned
CREATE INDEX outbox_given_up ON outbox (profile_id) WHERE state IN ('failed', 'unknown');
CREATE INDEX job_runs_by_delivery ON job_runs (delivery_id) WHERE delivery_id <> 0;
CREATE INDEX job_runs_by_session ON job_runs (profile_id, session_id) WHERE session_id <> '';
