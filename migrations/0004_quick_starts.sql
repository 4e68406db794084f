-- First, and in the order in which a Forge at work takes them.
LOCK TABLE "Run", "AgentJob", "Event";

-- Only a run that has gone back to the queue can have a time still to wait for.
CREATE INDEX "Run_notBefore_idx" ON "Run" ("notBefore")
    WHERE "status" = 'queued' AND "notBefore" > "createdAt";

-- The settings that decide whether a run may start, as text that two readings can be compared by.
CREATE VIEW "StartSetting" AS
    SELECT coalesce(jsonb_object_agg("name", "value"), '{}')::text AS "values" FROM "Setting"
    WHERE "name" IN ('preferences', 'startsHeld', 'learnedCapacity');

-- How many new runs may skip the queue. None if a run waits in it, if the dispatcher is at work, or
-- if the settings are not those that the caller has seen. It is a function because the count must be
-- read after the lock is taken, and a statement reads everything as of its own start.
CREATE FUNCTION "roomToStart"("capacity" BIGINT, "seen" TEXT, "lockSpace" INTEGER, "lockKey" INTEGER)
RETURNS BIGINT LANGUAGE plpgsql STRICT AS $$
BEGIN
    IF EXISTS (SELECT FROM "Run" WHERE "status" = 'queued' AND "notBefore" <= now()) THEN
        RETURN 0;
    ELSIF NOT pg_try_advisory_xact_lock("lockSpace", "lockKey") THEN
        RETURN 0;
    END IF;
    RETURN (
        SELECT "capacity" - (SELECT count(*) FROM "Run" WHERE "status" IN ('running', 'waiting'))
            - (SELECT count(*) FROM "Stray")
        FROM "StartSetting" WHERE "values" = "seen");
END $$;

CREATE OR REPLACE FUNCTION "announceRun"() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('forge', 'run ' || NEW."id"), CASE
        WHEN NEW."runner" IS NOT NULL AND NEW."status" = 'queued' THEN pg_notify('forge', 'ticks')
        WHEN NEW."leaseExpiresAt" IS NULL THEN pg_notify('forge', 'queue')
        WHEN NEW."abortReason" IS DISTINCT FROM OLD."abortReason" THEN pg_notify('forge', 'abort')
    END;
    RETURN NULL;
END $$;

-- Most runs have no lane, and each entry is written again whenever its run changes state.
DROP INDEX "Run_lane_idx";
CREATE INDEX "Run_lane_idx" ON "Run" ("lane", "listedAt", "id")
    WHERE "lane" IS NOT NULL AND "status" IN ('queued', 'running', 'waiting');

-- In two halves, so that each can use its index.
CREATE OR REPLACE FUNCTION "agentCalled"("called" TEXT) RETURNS SETOF "Agent" LANGUAGE sql STABLE AS $$
    SELECT * FROM "Agent" WHERE "name" = "called" AND "removedAt" IS NULL
    UNION ALL SELECT * FROM "Agent" WHERE "remoteId" = "called" AND "removedAt" IS NULL
$$;

-- An event is stored only with its run's row locked, and only runs that have none are ever deleted.
-- A foreign key would check that again for each event.
ALTER TABLE "Event" DROP CONSTRAINT "Event_runId_fkey";

-- In PL/pgSQL, which keeps its plan from one statement to the next.
CREATE OR REPLACE FUNCTION "textOfJob"("run" TEXT, "job" TEXT) RETURNS TEXT LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT lower(string_agg(
        coalesce("body"->>'text', concat_ws(E'\n', '', "body"->>'name', "body"->>'arguments',
            "body"->>'output', "body"->>'message', '')),
        '' ORDER BY "seq"))
    FROM "Event" WHERE "runId" = "run" AND "jobId" = "job" AND "body"->>'type' <> 'usage');
END $$;

DROP INDEX "AgentJob_startedAt_idx";
