-- The console's one-time links and cookies. Each stands for a token, and ends with it.
CREATE TABLE sign_ins (
    id         TEXT PRIMARY KEY, -- a digest of its value
    token_id   TEXT REFERENCES tokens (id) ON DELETE CASCADE, -- NULL for the server's admin token
    bond       TEXT NOT NULL, -- then a digest of its value with that token's, so that it ends when the token changes
    expires_at BIGINT NOT NULL
);
CREATE INDEX sign_ins_by_token ON sign_ins (token_id);
