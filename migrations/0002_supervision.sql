ALTER TABLE "Schedule"
    ADD "mode" TEXT NOT NULL DEFAULT 'stream' CHECK ("mode" IN ('stream', 'sync')),
    ADD "budget" JSONB NOT NULL DEFAULT '{}',
    ADD "failureStreak" INTEGER NOT NULL DEFAULT 0,
    -- Set if Forge paused it.
    ADD "pausedReason" TEXT;

ALTER TABLE "Run"
    ADD "mode" TEXT NOT NULL DEFAULT 'stream' CHECK ("mode" IN ('stream', 'sync')),
    -- Set while its reply waits for reviewers. It cannot be claimed meanwhile.
    ADD "review" JSONB,
    -- Its end has been counted against its schedule, and has had any alert.
    ADD "reported" BOOLEAN NOT NULL DEFAULT false,
    ADD "overBudget" BOOLEAN NOT NULL DEFAULT false,
    ADD "transcriptExpired" BOOLEAN NOT NULL DEFAULT false,
    DROP CONSTRAINT "Run_reason_check",
    ADD CONSTRAINT "Run_reason_check" CHECK ("reason" IN (
        'stalled', 'timeout', 'not_done', 'agent_error', 'limit', 'unreachable', 'blocked',
        'overlap', 'missed', 'paused', 'operator', 'replaced', 'parent'
    )),
    DROP CONSTRAINT "Run_origin_check",
    ADD CONSTRAINT "Run_origin_check" CHECK (
        "origin" IN ('schedule', 'run_now', 'one_off', 'retry', 'reply', 'review')
    );
UPDATE "Run" SET "reported" = true WHERE "status" IN ('completed', 'failed');
CREATE INDEX "Run_reported_idx" ON "Run" ("completedAt")
    WHERE NOT "reported" AND "status" IN ('completed', 'failed');
CREATE INDEX "Run_review_idx" ON "Run" ("id") WHERE "review" IS NOT NULL AND "status" = 'queued';
CREATE INDEX "Run_transcriptExpired_idx" ON "Run" ("completedAt")
    WHERE NOT "transcriptExpired" AND "lastSeq" > 0;

-- What the job counts for against limits: its cost, or a cautious guess where no price is set.
ALTER TABLE "AgentJob" ADD "chargedUsd" DOUBLE PRECISION NOT NULL DEFAULT 0;
CREATE INDEX "AgentJob_completedAt_idx" ON "AgentJob" ("completedAt");
CREATE INDEX "AgentJob_startedAt_idx" ON "AgentJob" ("startedAt") WHERE "position" = 1;

-- A word can be split over events, so a search reads each job's text in one piece.
CREATE FUNCTION "textOfJob"("run" TEXT, "job" TEXT) RETURNS TEXT LANGUAGE sql STABLE AS $$
    SELECT lower(string_agg(
        coalesce("body"->>'text', concat_ws(E'\n', '', "body"->>'name', "body"->>'arguments',
            "body"->>'output', "body"->>'message', '')),
        '' ORDER BY "seq"))
    FROM "Event" WHERE "runId" = "run" AND "jobId" = "job" AND "body"->>'type' <> 'usage'
$$;
CREATE TABLE "SearchText" (
    "id" TEXT PRIMARY KEY,
    "jobId" TEXT NOT NULL REFERENCES "AgentJob" ON DELETE CASCADE,
    "text" TEXT,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "SearchText_jobId_idx" ON "SearchText" ("jobId");

CREATE TABLE "InboxItem" (
    "id" TEXT PRIMARY KEY,
    "kind" TEXT NOT NULL CHECK ("kind" IN ('waiting', 'failure', 'paused', 'budget', 'outage')),
    -- With the kind, it names the trouble. The same trouble again adds to "count".
    "subject" TEXT NOT NULL,
    "title" TEXT NOT NULL,
    "message" TEXT NOT NULL,
    "count" INTEGER NOT NULL DEFAULT 1,
    "runId" TEXT REFERENCES "Run" ON DELETE SET NULL,
    "scheduleId" TEXT REFERENCES "Schedule",
    "dismissedAt" TIMESTAMPTZ,
    "resolvedAt" TIMESTAMPTZ,
    "resolution" TEXT,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "InboxItem_kind_subject_idx" ON "InboxItem" ("kind", "subject")
    WHERE "resolvedAt" IS NULL;
CREATE INDEX "InboxItem_createdAt_idx" ON "InboxItem" ("createdAt", "id");
CREATE INDEX "InboxItem_runId_idx" ON "InboxItem" ("runId") WHERE "runId" IS NOT NULL;
CREATE TRIGGER "InboxItem_announce" AFTER INSERT OR UPDATE ON "InboxItem"
    FOR EACH ROW EXECUTE FUNCTION "announce"('inbox');

-- Alerts on their way to the webhook. A row goes once it has been delivered or given up.
CREATE TABLE "Delivery" (
    "id" TEXT PRIMARY KEY,
    "alert" JSONB NOT NULL DEFAULT '{}',
    "attempts" INTEGER NOT NULL DEFAULT 0,
    "notBefore" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE TRIGGER "Delivery_announce" AFTER INSERT ON "Delivery"
    FOR EACH ROW EXECUTE FUNCTION "announce"('inbox');

-- Agents that Forge gave up stopping. Each keeps its slot and its lane until it is known to have
-- stopped. No conversation outlives a day.
CREATE VIEW "Stray" AS
    SELECT j."runId", r."lane" FROM "AgentJob" j JOIN "Run" r ON r."id" = j."runId"
    WHERE j."mayBeLive" AND j."acceptedAt" IS NOT NULL AND j."completedAt" > now() - interval '1 day';
CREATE TRIGGER "AgentJob_announce" AFTER UPDATE OF "mayBeLive" ON "AgentJob"
    FOR EACH ROW WHEN (OLD."mayBeLive" AND NOT NEW."mayBeLive") EXECUTE FUNCTION "announce"('queue');
