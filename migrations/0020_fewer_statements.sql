-- A run that has completed can only have made room, so it has a notice of its own, which a
-- dispatcher with an empty queue ignores.

CREATE OR REPLACE FUNCTION "announceRun"() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('forge', 'run ' || NEW."id"),
        CASE WHEN NEW."runner" IS NOT NULL AND NEW."status" = 'queued'
                THEN pg_notify('forge', 'ticks')
            WHEN NEW."status" = 'completed' THEN pg_notify('forge', 'room')
            WHEN NEW."leasedUntil" IS NULL THEN pg_notify('forge', 'queue')
            WHEN NEW."abortReason" IS DISTINCT FROM OLD."abortReason"
                THEN pg_notify('forge', 'abort')
            WHEN NEW."status" = 'waiting' THEN pg_notify('forge', 'queue') END,
        CASE WHEN NEW."runtime" = 'plan' THEN pg_notify('forge', 'plan ' || NEW."id") END;
    RETURN NULL;
END $$;

-- A plan most often moves on in the commit that ends its step, and then needs no notice.

CREATE FUNCTION "announceStepEnd"() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('forge', 'plan ' || NEW."parentId") FROM "Step"
    WHERE "planRunId" = NEW."parentId" AND "stage" = 'live' AND "runId" = NEW."id";
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER "Run_announceStepEnd" AFTER UPDATE OF "completedAt" ON "Run"
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW
    WHEN (NEW."origin" = 'step' AND NEW."completedAt" IS NOT NULL)
    EXECUTE FUNCTION "announceStepEnd"();

-- The statement that ends a job also stores its last events, and must find their text.

CREATE FUNCTION "textOfEvent"(body JSONB) RETURNS TEXT LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN body->>'type' <> 'usage' THEN coalesce(body->>'text', concat_ws(E'\n', '',
        body->>'name', body->>'arguments', body->>'output', body->>'message', '')) END
$$;

CREATE OR REPLACE FUNCTION "textOfJob"(run TEXT, job TEXT) RETURNS TEXT
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT lower(string_agg("textOfEvent"("body"), '' ORDER BY "seq"))
        FROM "Event" WHERE "runId" = run AND "jobId" = job);
END $$;

-- Finds a run's own place in a thread, or else that of its nearest ancestor.

CREATE FUNCTION "membershipOf"(member TEXT) RETURNS JSONB LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH RECURSIVE above (run, height) AS (
            SELECT member, 0
            UNION ALL SELECT (SELECT "parentId" FROM "Run" WHERE "id" = run), height + 1
            FROM above WHERE run IS NOT NULL)
        SELECT to_jsonb(s) || jsonb_build_object(
            'isChat', coalesce(
                (SELECT "origin" = 'message' FROM "Run" WHERE "id" = s."turnRunId"), false),
            'roundsHeard', (
                SELECT coalesce(max("heardInRound"), 0)
                FROM "Run" child JOIN "Seat" ON "runId" = child."id"
                WHERE child."parentId" = member))
        FROM above, LATERAL (SELECT * FROM "Seat" WHERE "runId" = run OFFSET 0) AS s
        WHERE (SELECT "deletedAt" IS NULL FROM "Thread" WHERE "id" = s."threadId")
        ORDER BY height LIMIT 1);
END $$;

-- A process works out the next state of the queue for model servers from the last one that it saw.
-- Its changes are stored only if that state still holds. Either way it gets the present one.

CREATE VIEW "ModelQueue" AS SELECT calls, md5(calls::text) AS version FROM (
    SELECT coalesce(json_agg(c ORDER BY "server" COLLATE "C", "createdAt", "id"), '[]') AS calls
    FROM "ModelCall" c) AS queue;

CREATE FUNCTION "exchangeCalls"(
    writer TEXT, seen TEXT, changed JSONB, gone TEXT[], "lockSpace" INT, "lockKey" INT
) RETURNS JSON LANGUAGE plpgsql AS $$
DECLARE
    is_current BOOLEAN;
    has_lost BOOLEAN;
BEGIN
    PERFORM pg_advisory_xact_lock("lockSpace", "lockKey");
    is_current := (changed <> '[]' OR gone <> '{}') AND seen = (SELECT version FROM "ModelQueue");
    IF is_current THEN
        DELETE FROM "ModelCall" WHERE "id" = ANY(gone);
        INSERT INTO "ModelCall" ("id", "runId", "leaseToken", "process", "server", "model",
            "isChat", "isLocal", "slots", "passedOver", "startedAt", "endedAt", "createdAt")
        SELECT "id", "runId", "leaseToken", "process", "server", "model",
            "isChat", "isLocal", "slots", "passedOver", "startedAt", "endedAt",
            statement_timestamp() + ordinality * interval '1 microsecond'
        FROM jsonb_populate_recordset(NULL::"ModelCall", changed) WITH ORDINALITY
        ON CONFLICT ("id") DO UPDATE SET "passedOver" = excluded."passedOver",
            "startedAt" = excluded."startedAt", "endedAt" = excluded."endedAt", "updatedAt" = now();
    END IF;
    -- A call ends with the lease of its run.
    WITH lost AS (
        SELECT "id", "startedAt" FROM "ModelCall" c WHERE "endedAt" IS NULL AND NOT EXISTS (
            SELECT FROM "Run" WHERE "id" = c."runId" AND "leaseToken" = c."leaseToken"
                AND "leasedUntil" > now() OFFSET 0)
    ), ended AS (
        UPDATE "ModelCall" SET "endedAt" = clock_timestamp()
        WHERE "id" IN (SELECT "id" FROM lost WHERE "startedAt" IS NOT NULL)
    ), dropped AS (
        DELETE FROM "ModelCall" WHERE "id" IN (SELECT "id" FROM lost WHERE "startedAt" IS NULL))
    SELECT EXISTS (TABLE lost) INTO has_lost;
    IF is_current OR has_lost THEN
        PERFORM pg_notify('forge', 'line ' || writer);
    END IF;
    RETURN (SELECT json_build_object('calls', calls, 'version', version, 'now', clock_timestamp())
        FROM "ModelQueue");
END $$;

-- All that had been used by the end of a quarter of an hour, since every zone's day begins with
-- one. A span's sum is the difference of two rows, however long it is. A series is one key of one
-- way of grouping, and has a row for each quarter in which it used something. The grouping 'all'
-- has no key.

CREATE TABLE "SpendingTally" (
    "id" TEXT PRIMARY KEY,
    "grouping" TEXT NOT NULL,
    -- It is a digest of the key, which may be null or too long for an index.
    "series" UUID NOT NULL,
    "startsAt" TIMESTAMPTZ NOT NULL,
    "key" TEXT,
    "pricedUsd" NUMERIC NOT NULL,
    "assumedUsd" NUMERIC NOT NULL,
    "input" NUMERIC NOT NULL,
    "output" NUMERIC NOT NULL,
    "unpricedRuns" BIGINT NOT NULL,
    "unpricedTokens" NUMERIC NOT NULL,
    -- The latest quarter with each kind of cost. These tell an unknown cost from one of zero.
    "pricedAt" TIMESTAMPTZ,
    "assumedAt" TIMESTAMPTZ,
    "estimatedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "SpendingTally_grouping_idx" ON "SpendingTally" ("grouping", "series", "startsAt");

CREATE FUNCTION "seriesOf"(key TEXT) RETURNS UUID LANGUAGE sql IMMUTABLE AS $$
    SELECT md5(quote_nullable(key))::uuid
$$;

CREATE FUNCTION "tallyBefore"(by TEXT, wanted UUID, until TIMESTAMPTZ)
RETURNS SETOF "SpendingTally" LANGUAGE sql STABLE AS $$
    SELECT * FROM "SpendingTally" WHERE "grouping" = by AND "series" = wanted AND "startsAt" < until
    ORDER BY "startsAt" DESC LIMIT 1
$$;

CREATE VIEW "SpendingTallyEnd" AS
    SELECT coalesce(max("startsAt") + interval '15 minutes', '-infinity') AS at
    FROM "tallyBefore"('all', "seriesOf"(NULL), 'infinity');

-- Sums by quarter of an hour the jobs that ended in a span, and the live ones if they are asked
-- for.
CREATE FUNCTION "spendingOfJobs"(by TEXT, since TIMESTAMPTZ, until TIMESTAMPTZ, "withLive" BOOLEAN)
RETURNS TABLE ("startsAt" TIMESTAMPTZ, "key" TEXT, "pricedUsd" DOUBLE PRECISION,
    "assumedUsd" DOUBLE PRECISION, "input" NUMERIC, "output" NUMERIC, "estimated" BOOLEAN,
    "unpricedRuns" BIGINT, "unpricedTokens" NUMERIC)
LANGUAGE sql STABLE AS $$
    WITH job AS (
        SELECT "runId", "position", "agentId", "usage", "chargedUsd", "metadata", "acceptedAt",
            "completedAt" AS at
        FROM "AgentJob" WHERE "completedAt" >= since AND "completedAt" < until
        UNION ALL
        SELECT "runId", "position", "agentId", "usage", "chargedUsd", "metadata", "acceptedAt",
            now()
        FROM "AgentJob" WHERE "status" = 'running' AND "withLive"
    ), used AS (
        SELECT at, "runId", "position", "chargedUsd", "usage"->>'costUsd' IS NOT NULL AS priced,
            "usage"->'estimated' = 'true' AS is_estimate,
            coalesce(("usage"->'inputTokens')::numeric, 0)
                + coalesce(("usage"->'cacheReadTokens')::numeric, 0)
                + coalesce(("usage"->'cacheWriteTokens')::numeric, 0) AS read,
            coalesce(("usage"->'outputTokens')::numeric, 0) AS written,
            CASE by
                WHEN 'agent' THEN "agentId"
                WHEN 'model' THEN "metadata"->>'model'
                WHEN 'schedule' THEN (SELECT "chargedTo" FROM "Run" WHERE "id" = "runId")
                WHEN 'project' THEN (
                    WITH RECURSIVE line AS (
                        SELECT "projectId", "parentId" FROM "Run" WHERE "id" = job."runId"
                        UNION ALL
                        SELECT r."projectId", r."parentId"
                        FROM line JOIN "Run" r ON r."id" = line."parentId"
                        WHERE line."projectId" IS NULL)
                    SELECT max("projectId") FROM line)
            END AS own_key
        FROM job WHERE "acceptedAt" IS NOT NULL OR "chargedUsd" > 0)
    SELECT date_bin('15 minutes', at, 'epoch'), own_key,
        sum("chargedUsd") FILTER (WHERE priced), sum("chargedUsd") FILTER (WHERE NOT priced),
        sum(read), sum(written), bool_or(is_estimate) IS TRUE,
        -- A run is counted with the first of its attempts that has no price.
        count(*) FILTER (WHERE NOT priced AND ("position" = 1 OR NOT EXISTS (
            SELECT FROM "AgentJob" earlier
            WHERE earlier."runId" = used."runId" AND earlier."position" < used."position"
                AND earlier."acceptedAt" IS NOT NULL AND earlier."usage"->>'costUsd' IS NULL
                AND own_key IS NOT DISTINCT FROM CASE by WHEN 'agent' THEN earlier."agentId"
                    WHEN 'model' THEN earlier."metadata"->>'model' ELSE own_key END))),
        coalesce(sum(read + written) FILTER (WHERE NOT priced), 0)
    FROM used GROUP BY 1, 2
$$;

-- Each dependency is looked up by its key, since a join may compare every todo with every other.

CREATE OR REPLACE VIEW "ReadyTodo" AS
    SELECT t."id", t."list", t."position", t."agent", t."json", t."dueAt",
        array_position('{urgent,high,normal,low}'::text[], t."priority") AS "rank"
    FROM "TodoDetails" t
    WHERE t."deletedAt" IS NULL AND t."state" = 'empty' AND NOT t."mine"
        AND (t."notBefore" > now()) IS NOT TRUE
        AND NOT EXISTS (
            SELECT FROM unnest(t."dependsOn") AS needed WHERE (
                SELECT "state" <> 'completed' AND "deletedAt" IS NULL
                FROM "Todo" WHERE "id" = needed))
        AND NOT EXISTS (
            SELECT FROM "Run"
            WHERE "status" IN ('queued', 'running', 'waiting') AND (
                "todoId" = t."id" OR (t."held" AND "id" = t."runId")
                OR "doneWhen" @> jsonb_build_array(jsonb_build_object('todo', t."id"))));
