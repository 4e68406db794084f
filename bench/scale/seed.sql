-- Fills a migrated, empty database with 90 days of use. The settings seed.runs, seed.schedules and
-- seed.todos give how many there are of each.
-- A hash of each row's number stands in for chance, so both sizes are alike.

SET session_replication_role = replica; -- No triggers and no foreign keys.
SET maintenance_work_mem = '512MB';
SET work_mem = '256MB';
SET jit = off;

CREATE FUNCTION pg_temp.id(prefix TEXT, n INT) RETURNS TEXT LANGUAGE sql IMMUTABLE
    RETURN prefix || '_' || lpad(to_hex(hashint4extended(n, 0)), 16, '0') || lpad(to_hex(n), 8, '0');
CREATE FUNCTION pg_temp.roll(n INT, die INT, sides INT) RETURNS INT LANGUAGE sql IMMUTABLE
    RETURN (hashint4extended(n, die) & 2147483647) % sides;
CREATE FUNCTION pg_temp.size(kind TEXT) RETURNS INT LANGUAGE sql IMMUTABLE
    RETURN current_setting('seed.' || kind)::int;

-- Building an index afterwards is many times quicker than filling it.
CREATE TEMP TABLE dropped AS SELECT indexname, indexdef FROM pg_indexes
    WHERE schemaname = 'public' AND indexname NOT LIKE '%pkey'
        AND tablename IN ('Run', 'SkippedFire', 'AgentJob', 'SearchText', 'Todo', 'TodoChange');
DO $$ BEGIN
    EXECUTE (SELECT 'DROP INDEX ' || string_agg(quote_ident(indexname), ', ') FROM dropped);
END $$;

-- Twelve made-up words each, out of 4,096. One in ten is about an invoice.
CREATE TEMP TABLE sentence AS
    SELECT n, initcap(left(words, 1)) || substr(words, 2)
        || CASE WHEN n % 10 = 0 THEN ' invoice.' ELSE '.' END AS text
    FROM generate_series(0, 4999) AS n, LATERAL (
        SELECT string_agg(s[1 + pg_temp.roll(n, w, 16)] || s[1 + pg_temp.roll(n, w + 20, 16)]
            || s[1 + pg_temp.roll(n, w + 40, 16)], ' ') AS words
        FROM generate_series(1, 12) AS w,
            string_to_array('ba ke mi no pu ral sen tor vi wu da fe gol hin jo lu', ' ') AS s) AS made;
ANALYZE sentence;

INSERT INTO "Project" ("id", "projectName", "department", "phase", "status", "path")
SELECT pg_temp.id('prj', n), 'Project ' || n, 'Department' || n % 5, 'Research', 'draft',
    'Department' || n % 5 || '/Projects/Project ' || n
FROM generate_series(0, 49) AS n;

-- Schedule 0 is the Task Runner's. Of the others, one in twenty is paused and one in fifty fails.
INSERT INTO "Schedule" ("id", "name", "cron", "timezone", "agent", "prompt", "runner", "overlap",
    "missed", "enabled", "failureStreak", "createdAt")
SELECT pg_temp.id('sch', s.n), left(text, 20) || ' ' || s.n, s.n % 4 * 15 || ' ' || s.n % 24 || ' * * *',
    'UTC', CASE WHEN s.n = 0 THEN '' WHEN s.n % 5 = 0 THEN 'agent_unlisted' ELSE 'agent_worker' END,
    CASE WHEN s.n = 0 THEN '' ELSE text END, CASE WHEN s.n = 0 THEN 'tasks' END, 'skip', 'latest',
    s.n % 20 <> 19, (s.n % 50 = 7)::int, now() - interval '100 days' + s.n * interval '1 min'
FROM generate_series(0, pg_temp.size('schedules') - 1) AS s (n) JOIN sentence ON sentence.n = s.n % 5000;

-- Of each twenty runs, one is a one-off, one its child, one a todo's, and the rest are schedules'.
CREATE TEMP TABLE past AS
    SELECT n, at, at + (5 + pg_temp.roll(n, 1, 300)) * interval '1 s'
            + CASE WHEN n % 500 = 3 AND at < now() - interval '3 h' THEN interval '2 h' ELSE '0' END AS ended,
        CASE n % 20 WHEN 0 THEN 'one_off' WHEN 1 THEN 'delegation' WHEN 2 THEN 'runner' ELSE 'schedule' END AS origin,
        CASE WHEN n % 20 > 2 THEN 1 + pg_temp.roll(n, 2, pg_temp.size('schedules') - 1) END AS schedule,
        CASE WHEN fate < 4 THEN 'failed' WHEN fate < 5 THEN 'aborted'
            WHEN fate < 9 AND n % 20 > 2 THEN 'skipped' ELSE 'completed' END AS status,
        at > now() - interval '6 h' AS is_recent
    FROM generate_series(0, pg_temp.size('runs') - 1) AS n, pg_temp.roll(n, 3, 100) AS fate, LATERAL (
        SELECT now() - interval '90 days 6 min' + interval '90 days' * (n::float8 / pg_temp.size('runs')) AS at) AS spread;
ANALYZE past;

INSERT INTO "Run" ("id", "name", "agent", "prompt", "status", "reason", "message", "output", "confirmed",
    "origin", "scheduleId", "chargedTo", "parentId", "todoId", "projectId", "dueAt", "notBefore",
    "lastSeq", "reported", "startedAt", "completedAt", "createdAt")
SELECT pg_temp.id('run', p.n), left(asked.text, 20),
    CASE WHEN schedule IS NULL THEN 'agent_former' || p.n / 20 % 8
        WHEN schedule % 5 = 0 THEN 'agent_unlisted' ELSE 'agent_worker' END,
    asked.text, status,
    CASE status WHEN 'failed' THEN 'stalled' WHEN 'aborted' THEN 'operator' END,
    CASE WHEN status <> 'completed' THEN 'It did not complete.' END,
    CASE WHEN status = 'completed' THEN said.text END, CASE WHEN status = 'completed' THEN true END,
    origin, pg_temp.id('sch', schedule), pg_temp.id('sch', schedule),
    CASE WHEN origin = 'delegation' THEN pg_temp.id('run', p.n - 1) END,
    CASE WHEN origin = 'runner'
        THEN pg_temp.id('tdo', (p.n::int8 * pg_temp.size('todos') / pg_temp.size('runs'))::int) END,
    CASE WHEN origin = 'runner' AND p.n / 20 % 4 = 0 THEN pg_temp.id('prj', p.n / 80 % 50) END,
    CASE WHEN origin = 'schedule' THEN at END, at,
    CASE WHEN is_recent THEN 5 ELSE 0 END, true, at, ended, at
FROM past p JOIN sentence asked ON asked.n = coalesce(schedule, p.n / 20) % 5000
    JOIN sentence said ON said.n = pg_temp.roll(p.n, 4, 5000)
WHERE status <> 'skipped';

INSERT INTO "SkippedFire" ("id", "scheduleId", "dueAt", "reason", "message", "name", "runtime",
    "agent", "prompt", "mode", "createdAt")
SELECT pg_temp.id('run', p.n), pg_temp.id('sch', schedule), at, 'overlap', 'It did not complete.',
    left(text, 20), 'librechat',
    CASE WHEN schedule % 5 = 0 THEN 'agent_unlisted' ELSE 'agent_worker' END, text, 'stream', at
FROM past p JOIN sentence ON sentence.n = schedule % 5000 WHERE status = 'skipped';

-- Work in hand is not history, so there is as much in both sizes. It waits for another attempt.
INSERT INTO "Run" ("id", "name", "agent", "prompt", "status", "origin", "notBefore")
SELECT pg_temp.id('run', -n), left(text, 20), 'agent_worker', text, 'queued', 'one_off', now() + interval '1 year'
FROM sentence WHERE n BETWEEN 1 AND 25;

INSERT INTO "AgentJob" ("id", "runId", "position", "conversationId", "turnId", "agentId", "taskPrompt",
    "status", "usage", "chargedUsd", "acceptedAt", "startedAt", "completedAt", "createdAt")
SELECT pg_temp.id('agt', p.n), pg_temp.id('run', p.n), 1, 'conversation-' || p.n, 'turn-' || p.n,
    'agent_worker', text, status,
    CASE WHEN p.n % 30 = 0 THEN '{"inputTokens": 900, "outputTokens": 200, "costUsd": null}'
        ELSE '{"inputTokens": 900, "outputTokens": 200, "costUsd": 0.004}' END::jsonb,
    0.004, at, at, ended, at
FROM past p JOIN sentence ON sentence.n = coalesce(schedule, p.n / 20) % 5000 WHERE status <> 'skipped';

INSERT INTO "SearchText" ("id", "jobId", "text")
SELECT pg_temp.id('stx', p.n), pg_temp.id('agt', p.n), repeat(lower(text), 5)
FROM past p JOIN sentence ON sentence.n = pg_temp.roll(p.n, 4, 5000) WHERE status <> 'skipped';

INSERT INTO "Event" ("id", "runId", "jobId", "seq", "body", "createdAt")
SELECT pg_temp.id('evn', p.n * 5 + seq), pg_temp.id('run', p.n), pg_temp.id('agt', p.n), seq,
    jsonb_build_object('type', 'text', 'text', text), at
FROM past p JOIN sentence ON sentence.n = pg_temp.roll(p.n, 4, 5000), generate_series(1, 5) AS seq
WHERE is_recent AND status <> 'skipped';

-- In eight lists. The oldest three quarters are completed, so open ones are at the end of each.
INSERT INTO "Todo" ("id", "title", "description", "state", "reason", "list", "position", "agent",
    "projectId", "dependsOn", "version", "updatedBy", "createdAt")
SELECT pg_temp.id('tdo', t.n), left(title.text, 40), more.text, state,
    CASE WHEN state = 'blocked' THEN 'It waits for a supplier.' END, 'List ' || pg_temp.roll(t.n, 5, 8), t.n,
    CASE WHEN t.n % 3 = 0 THEN 'agent_worker' END,
    CASE WHEN t.n % 4 = 0 THEN pg_temp.id('prj', t.n / 4 % 50) END,
    CASE WHEN t.n % 10 = 9 THEN ARRAY[pg_temp.id('tdo', t.n - 1)] ELSE '{}' END, 3, 'operator',
    now() - interval '90 days' * (1 - t.n::float8 / pg_temp.size('todos'))
FROM generate_series(0, pg_temp.size('todos') - 1) AS t (n)
    JOIN sentence title ON title.n = pg_temp.roll(t.n, 6, 5000)
    JOIN sentence more ON more.n = pg_temp.roll(t.n, 7, 5000),
    LATERAL (SELECT CASE WHEN t.n < pg_temp.size('todos') * 0.75 THEN 'completed'
        ELSE (ARRAY['empty', 'empty', 'started', 'blocked', 'completed'])[1 + pg_temp.roll(t.n, 8, 5)]
        END AS state) AS chosen;
SELECT setval('"Todo_position_seq"', pg_temp.size('todos'));

INSERT INTO "TodoChange" ("id", "todoId", "actor", "action", "fields", "note", "createdAt")
SELECT pg_temp.id('tdc', "position"::int * 3 + step), "id", 'operator',
    CASE step WHEN 0 THEN 'created' ELSE 'changed' END,
    CASE step WHEN 1 THEN '[{"field": "list", "from": "Inbox", "to": "List 1"}]' ELSE '[]' END::jsonb,
    CASE step WHEN 2 THEN "title" END, "createdAt" + step * interval '1 min'
FROM "Todo", generate_series(0, 2) AS step;

-- One for each failure. The newest are open: even at a tenth, enough to fill the inbox's page.
INSERT INTO "InboxItem" ("id", "kind", "subject", "title", "message", "runId", "scheduleId",
    "resolvedAt", "resolution", "createdAt")
SELECT pg_temp.id('inb', n), 'failure', pg_temp.id('run', n), 'A run has failed', 'Its agent fell silent.',
    pg_temp.id('run', n), pg_temp.id('sch', schedule), CASE WHEN is_old THEN ended END,
    CASE WHEN is_old THEN 'A later run completed.' END, ended
FROM past, LATERAL (SELECT at < now() - interval '5 days' AS is_old) AS age WHERE status = 'failed';

DO $$ BEGIN
    EXECUTE (SELECT string_agg(indexdef, '; ') FROM dropped);
END $$;
