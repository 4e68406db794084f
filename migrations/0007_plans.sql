-- First, and in the order in which a Forge at work takes them.
LOCK TABLE "Schedule", "Run", "InboxItem";

ALTER TABLE "Schedule" ADD "plan" JSONB;

ALTER TABLE "Run"
    ADD "runtime" TEXT NOT NULL DEFAULT 'librechat' CHECK ("runtime" IN ('librechat', 'a2a', 'plan')),
    -- What a plan asks of this step, and what it has yielded.
    ADD "errand" JSONB,
    ADD "outputs" JSONB,
    -- The operator's answer to the question that it waits on, until its supervisor takes it.
    ADD "answer" TEXT,
    DROP CONSTRAINT "Run_origin_check",
    ADD CONSTRAINT "Run_origin_check" CHECK ("origin" IN (
        'schedule', 'run_now', 'one_off', 'retry', 'reply', 'review',
        'runner', 'delegation', 'approval', 'sent_back', 'step'
    )),
    -- A plan needs no lease: each of its turns is one transaction, which any process may make.
    DROP CONSTRAINT "Run_live_is_leased",
    ADD CONSTRAINT "Run_live_is_leased" CHECK (
        ("status" IN ('running', 'waiting') AND "runtime" <> 'plan') = ("leaseExpiresAt" IS NOT NULL)
    );
DROP INDEX "Run_queue_idx";
CREATE INDEX "Run_queue_idx" ON "Run" ("runtime", ("parentId" IS NULL), "listedAt", "id")
    WHERE "status" = 'queued';
CREATE INDEX "Run_plan_idx" ON "Run" ("listedAt", "id") WHERE "runtime" = 'plan' AND "completedAt" IS NULL;

ALTER TABLE "InboxItem"
    DROP CONSTRAINT "InboxItem_kind_check",
    ADD CONSTRAINT "InboxItem_kind_check" CHECK ("kind" IN (
        'waiting', 'failure', 'paused', 'budget', 'outage', 'approval', 'change', 'question', 'replan'
    ));

-- How far a plan's run has come. It has none until its first turn.
CREATE TABLE "Plan" (
    "id" TEXT PRIMARY KEY,
    "runId" TEXT NOT NULL REFERENCES "Run",
    -- Counts its turns, so that a process can tell whether what it remembers still holds.
    "revision" BIGINT NOT NULL,
    "version" INTEGER NOT NULL,
    "control" JSONB NOT NULL DEFAULT '{}',
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Plan_runId_idx" ON "Plan" ("runId");

-- From the second on. The first version is the run's prompt.
CREATE TABLE "PlanVersion" (
    "id" TEXT PRIMARY KEY,
    "runId" TEXT NOT NULL REFERENCES "Run",
    "version" INTEGER NOT NULL,
    "source" TEXT NOT NULL CHECK ("source" IN ('amended', 'replanned')),
    "text" TEXT NOT NULL,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "PlanVersion_runId_version_idx" ON "PlanVersion" ("runId", "version");

-- A step that has been started. After a retry its run may be the child of an earlier plan.
CREATE TABLE "Step" (
    "id" TEXT PRIMARY KEY,
    "planRunId" TEXT NOT NULL REFERENCES "Run",
    -- Its id in the plan.
    "name" TEXT NOT NULL,
    "runId" TEXT NOT NULL,
    -- The run of its own agent, once it has moved to its fallback.
    "firstRunId" TEXT,
    -- As of the plan's last turn.
    "stage" TEXT NOT NULL CHECK ("stage" IN ('live', 'completed', 'failed')),
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Step_planRunId_name_idx" ON "Step" ("planRunId", "name");
CREATE INDEX "Step_live_idx" ON "Step" ("planRunId") WHERE "stage" = 'live';

-- What an A2A sender has submitted. Its id is its run's, unless it only got a verdict.
CREATE TABLE "Task" (
    "id" TEXT PRIMARY KEY,
    "contextId" TEXT NOT NULL,
    "verdict" JSONB,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "Task_contextId_idx" ON "Task" ("contextId");
CREATE INDEX "Task_verdict_idx" ON "Task" ("createdAt") WHERE "verdict" IS NOT NULL;

CREATE TABLE "TaskMessage" (
    "id" TEXT PRIMARY KEY,
    -- Any plan's run can be addressed as a task, so there may be no such row.
    "taskId" TEXT NOT NULL,
    "messageId" TEXT NOT NULL,
    "isFromSender" BOOLEAN NOT NULL,
    "text" TEXT NOT NULL,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "TaskMessage_taskId_idx" ON "TaskMessage" ("taskId", "createdAt");
CREATE INDEX "TaskMessage_createdAt_idx" ON "TaskMessage" ("createdAt");

-- OFFSET 0 makes it begin with the few jobs. A plan made on empty tables might begin with every run.
CREATE OR REPLACE VIEW "Stray" AS
    SELECT j."runId", r."lane", r."lock", r."runtime", CASE r."origin" WHEN 'step' THEN r."parentId" END AS "planRunId"
    FROM "AgentJob" j, LATERAL (
        SELECT "lane", "lock", "runtime", "origin", "parentId" FROM "Run" WHERE "id" = j."runId" OFFSET 0) AS r
    WHERE j."mayBeLive" AND j."acceptedAt" IS NOT NULL AND j."completedAt" > now() - interval '1 day';

-- Each runtime has a queue and a capacity of its own. The rest is as before.
DROP FUNCTION "roomToStart";
CREATE FUNCTION "roomToStart"("kind" TEXT, "capacity" BIGINT, "seen" TEXT, "lockSpace" INTEGER, "lockKey" INTEGER)
RETURNS BIGINT LANGUAGE plpgsql STRICT AS $$
BEGIN
    IF EXISTS (SELECT FROM "Run" WHERE "status" = 'queued' AND "runtime" = "kind" AND "notBefore" <= now()) THEN
        RETURN 0;
    ELSIF NOT pg_try_advisory_xact_lock("lockSpace", "lockKey") THEN
        RETURN 0;
    END IF;
    RETURN (
        SELECT "capacity"
            - (SELECT count(*) FROM "Run" WHERE "status" IN ('running', 'waiting') AND "runtime" = "kind")
            - (SELECT count(*) FROM "Stray" WHERE "runtime" = "kind")
        FROM "StartSetting" WHERE "values" = "seen");
END $$;

CREATE OR REPLACE FUNCTION "announceRun"() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('forge', 'run ' || NEW."id"), CASE
        WHEN NEW."runner" IS NOT NULL AND NEW."status" = 'queued' THEN pg_notify('forge', 'ticks')
        WHEN NEW."leaseExpiresAt" IS NULL THEN pg_notify('forge', 'queue')
        WHEN NEW."abortReason" IS DISTINCT FROM OLD."abortReason" THEN pg_notify('forge', 'abort')
    END, CASE
        WHEN NEW."origin" = 'step' AND NEW."completedAt" IS NOT NULL THEN pg_notify('forge', 'plan ' || NEW."parentId")
        WHEN NEW."runtime" <> 'plan' THEN NULL
        -- Another may wait in its lane.
        WHEN NEW."completedAt" IS NOT NULL AND NEW."lane" IS NOT NULL THEN pg_notify('forge', 'plans')
        ELSE pg_notify('forge', 'plan ' || NEW."id")
    END;
    RETURN NULL;
END $$;
