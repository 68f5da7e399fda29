CREATE INDEX sessions_latest ON sessions (profile_id, realm, updated_at, id);
CREATE INDEX sessions_latest_of_others ON sessions (profile_id, updated_at, id) WHERE realm <> 'owners' AND substr(realm, 1, 4) <> 'run:';
