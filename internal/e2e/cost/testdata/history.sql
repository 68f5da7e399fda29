-- Finished records for the profiles and the board that exist, on either database. Half of the turns go to the chats that
-- exist, which then start afresh as after /new. For each 100 turns there are 4 other sessions, 10 audit entries, 10 runs of
-- jobs with 5 transcripts' sessions, 4 tasks and 2 rows of usage, and for each 500 a job.
CREATE TEMPORARY TABLE n AS WITH RECURSIVE counted (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM counted WHERE i + 1 < :turns) SELECT i FROM counted;
CREATE TEMPORARY TABLE owners AS SELECT row_number() OVER (ORDER BY name) - 1 AS k, id, name FROM profiles;
CREATE TEMPORARY TABLE owned AS SELECT i, id AS profile_id, name FROM n JOIN owners ON k = i % (SELECT count(*) FROM owners) WHERE i < :turns / 10;

CREATE TEMPORARY TABLE chats AS SELECT 2 * row_number() OVER (ORDER BY profile_id, id) - 2 AS k, profile_id, id, CAST(100 + row_number() OVER (PARTITION BY profile_id ORDER BY id) - 1 AS TEXT) AS chat
    FROM sessions WHERE realm = 'telegram';
CREATE TEMPORARY TABLE old_chats AS SELECT 2 * i + 1 AS k, profile_id, 'chat' || i AS id, CAST(5000000 + i AS TEXT) AS chat FROM owned WHERE i < :turns / 25;
CREATE TEMPORARY TABLE turns AS
    SELECT i, profile_id, id AS session_id, chat FROM n JOIN chats ON k = i % (SELECT 2 * count(*) FROM chats)
    UNION ALL SELECT i, profile_id, id, chat FROM n JOIN old_chats ON k = i % (2 * (:turns / 25));

UPDATE sessions SET last_seq = 1000 + 2 * :turns, context_after = 1000 + 2 * :turns WHERE realm = 'telegram';
INSERT INTO sessions (profile_id, id, realm, name, last_seq, context_after, created_at, updated_at)
    SELECT profile_id, id, 'telegram', chat, 1000 + 2 * :turns, 0, :then, :then + k FROM old_chats
    UNION ALL SELECT profile_id, 'run' || i, 'run:cron', 'run' || i, 0, 0, :then, :then + i FROM owned WHERE i >= :turns / 20;
UPDATE session_counts SET sessions = (SELECT count(*) FROM sessions s WHERE s.profile_id = session_counts.profile_id AND realm = 'telegram');

INSERT INTO events (profile_id, session_id, seq, kind, created_at, detail, text)
    SELECT profile_id, session_id, 1000 + 2 * i + side, CASE side WHEN 0 THEN 'message' ELSE 'reply' END, :then + i, '{"message_id":"old' || i || '"}',
        'An earlier message, of about the length that people write in a chat, with the number ' || i
    FROM turns CROSS JOIN (SELECT 0 AS side UNION ALL SELECT 1) AS sides;
INSERT INTO inbox (profile_id, session_id, external_id, state, person, running_on, deaths, stopped, message_seq, outcome_seq, received_at, body)
    SELECT profile_id, session_id, 'old' || i, 'done', 'telegram:' || chat, 'gone', 0, FALSE, 1000 + 2 * i, 1001 + 2 * i, :then + i, '' FROM turns;
INSERT INTO outbox (profile_id, platform, bot, chat, thread, reply_to, state, next_part, sending, attempts, unknowns, may_duplicate, not_before, platform_ids, error, created_at, parts)
    SELECT profile_id, 'telegram', '100000', chat, '', '', CASE i WHEN 0 THEN 'failed' WHEN 1 THEN 'unknown' ELSE 'sent' END, 1, FALSE, 0, 0, FALSE, 0, CAST(i AS TEXT), '', :then + i, '' FROM turns;
INSERT INTO audit (at, actor, action, profile_id, profile, target, outcome, code)
    SELECT :then + i, 'telegram:100', 'tool.call', profile_id, name, 'read_file', 'ok', '' FROM owned;
INSERT INTO usage (profile_id, day, model, kind, person, calls, input, output, cached, cache_writes, cost, held_calls, held_input, held_output, held_cost, lesson, batch)
    SELECT profile_id, '2020-01-' || (10 + i % 19), 'fake', 'chat', 'telegram:' || i, 1, 100, 10, 0, 0, 0, 0, 0, 0, 0, '', '' FROM owned WHERE i < :turns / 50;

-- A tenth of the jobs are active, and not due for a year.
INSERT INTO jobs (profile_id, id, state, next_at, waits_for, name, schedule, anchor, timezone, zone, if_missed, timeout, deliver, person, chat,
        last_seq, last_run, failures, reported_at, created_at, authority, skills, prompt)
    SELECT profile_id, 'job' || i, CASE WHEN i < :turns / 5000 THEN 'active' ELSE 'paused' END, CASE WHEN i < :turns / 5000 THEN :then + 31536000000000 ELSE 0 END,
        '', 'job' || i, 'every 365d', :then, '', 'UTC', 'catch_up', '30m', 'local', 'admin', '', :turns, 'run' || i, 0, 0, :then, '{}', '', 'An earlier job'
    FROM owned WHERE i < :turns / 500;
INSERT INTO job_runs (profile_id, job_id, seq, id, cause, state, due_at, occurrences, late, running_on, deaths, started_at, ended_at, session_id,
        delivery, delivery_id, delivery_error, code, error, output)
    SELECT profile_id, 'job' || (i % (:turns / 500)), i, 'run' || i, 'schedule', 'succeeded', :then + i, 1, FALSE, 'gone', 0, :then + i, :then + i,
        CASE WHEN i >= :turns / 20 THEN 'run' || i ELSE '' END, 'sent', 1000 + i, '', '', '', 'Done' FROM owned;

CREATE TEMPORARY TABLE old_tasks AS SELECT 'task' || i AS id, 1000 + 3 * i AS seq, profile_id, name FROM owned WHERE i < :turns / 25;
UPDATE boards SET last_seq = 1000 + 3 * :turns;
INSERT INTO tasks (id, board, seq, revision, root_id, step_of, maker_id, maker_person, created_by, status, role, authors, priority, assignee_id, assignee,
        reviewer_id, reviewer, reviewing, worker_id, run_id, failures, rejections, not_before, created_at, updated_at, title, skills, reason, summary, body)
    SELECT id, 'work', seq, seq + 2, id, '', profile_id, 'telegram:100', name, 'done', 'owner', '', 0, profile_id, name,
        '', '', FALSE, profile_id, '', 0, 0, 0, :then, :then + seq, 'An earlier task', '', '', 'Done', '' FROM old_tasks;
INSERT INTO task_links (child_id, parent_id) SELECT 'task' || i, 'task' || (i - 1) FROM owned WHERE i > 0 AND i < :turns / 25;
INSERT INTO task_events (board, seq, task_id, kind, actor, once, at, text)
    SELECT 'work', seq + step, id, CASE step WHEN 0 THEN 'created' WHEN 1 THEN 'claimed' ELSE 'completed' END, name, '', :then + seq, ''
    FROM old_tasks CROSS JOIN (SELECT 0 AS step UNION ALL SELECT 1 UNION ALL SELECT 2) AS steps;
INSERT INTO task_runs (id, task_id, board, seq, worker_id, worker, role, review, token, node_id, started_at, heartbeat_at, expires_at, deadline, ended_at, outcome, note, error, summary)
    SELECT id, id, 'work', seq + 1, profile_id, name, 'owner', FALSE, id, 'gone', :then, :then, :then, :then, :then, 'completed', '', '', 'Done' FROM old_tasks;
INSERT INTO task_prompts (run_id, profile_id, tools, prompt) SELECT id, profile_id, 'kanban_complete', 'An earlier prompt' FROM old_tasks;
INSERT INTO task_subscriptions (id, task_id, profile_id, chat, session_id, person, told)
    SELECT id, id, profile_id, 'telegram:100', 'chat0', 'telegram:100', seq + 2 FROM old_tasks;
