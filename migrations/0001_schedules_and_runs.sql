CREATE TABLE "Schedule" (
    "id" TEXT PRIMARY KEY,
    "name" TEXT NOT NULL,
    "cron" TEXT NOT NULL,
    "timezone" TEXT NOT NULL,
    "agent" TEXT NOT NULL,
    "prompt" TEXT NOT NULL,
    "limits" JSONB NOT NULL DEFAULT '{}',
    "doneWhen" JSONB NOT NULL DEFAULT '[]',
    "overlap" TEXT NOT NULL CHECK ("overlap" IN ('skip', 'queue', 'replace', 'allow')),
    "missed" TEXT NOT NULL CHECK ("missed" IN ('latest', 'skip', 'all')),
    "enabled" BOOLEAN NOT NULL,
    "nextFireAt" TIMESTAMPTZ,
    -- A deleted schedule stays, so that its runs keep their history.
    "deletedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "Schedule_nextFireAt_idx" ON "Schedule" ("nextFireAt") WHERE "nextFireAt" IS NOT NULL;
CREATE INDEX "Schedule_createdAt_idx" ON "Schedule" ("createdAt", "id") WHERE "deletedAt" IS NULL;

CREATE TABLE "Run" (
    "id" TEXT PRIMARY KEY,
    "name" TEXT NOT NULL,
    "agent" TEXT NOT NULL,
    "prompt" TEXT NOT NULL,
    "limits" JSONB NOT NULL DEFAULT '{}',
    "doneWhen" JSONB NOT NULL DEFAULT '[]',
    "status" TEXT NOT NULL CHECK (
        "status" IN ('queued', 'running', 'waiting', 'completed', 'failed', 'aborted', 'skipped')
    ),
    "reason" TEXT CHECK ("reason" IN (
        'stalled', 'timeout', 'not_done', 'agent_error', 'limit', 'unreachable',
        'overlap', 'missed', 'operator', 'replaced'
    )),
    "message" TEXT,
    "output" TEXT,
    "confirmed" BOOLEAN,
    "origin" TEXT NOT NULL CHECK ("origin" IN ('schedule', 'run_now', 'one_off', 'retry', 'reply')),
    "scheduleId" TEXT REFERENCES "Schedule",
    "parentId" TEXT REFERENCES "Run",
    "followsId" TEXT REFERENCES "Run",
    -- The turn that a reply comes after: {conversationId, turnId}.
    "continues" JSONB,
    -- Runs of one lane go one at a time, in order. It is a schedule's id or a conversation's.
    "lane" TEXT,
    "idempotencyKey" TEXT,
    "requestDigest" TEXT,
    "dueAt" TIMESTAMPTZ,
    "listedAt" TIMESTAMPTZ GENERATED ALWAYS AS (coalesce("dueAt", "createdAt")) STORED,
    "notBefore" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "spent" JSONB NOT NULL DEFAULT '{}',
    "handOff" TEXT,
    "lastSeq" INTEGER NOT NULL DEFAULT 0,
    "leaseToken" TEXT,
    "leaseExpiresAt" TIMESTAMPTZ,
    "abortReason" TEXT,
    "abortRequestedAt" TIMESTAMPTZ,
    "startedAt" TIMESTAMPTZ,
    "completedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    CONSTRAINT "Run_reason_given" CHECK (
        ("status" IN ('failed', 'aborted', 'skipped')) = ("reason" IS NOT NULL)
    ),
    CONSTRAINT "Run_live_is_leased" CHECK (
        ("status" IN ('running', 'waiting')) = ("leaseExpiresAt" IS NOT NULL)
    )
);
-- A fire happens once, however many processes see it fall due.
CREATE UNIQUE INDEX "Run_scheduleId_dueAt_idx" ON "Run" ("scheduleId", "dueAt")
    WHERE "dueAt" IS NOT NULL;
CREATE UNIQUE INDEX "Run_idempotencyKey_idx" ON "Run" ("idempotencyKey")
    WHERE "idempotencyKey" IS NOT NULL;
CREATE INDEX "Run_listedAt_idx" ON "Run" ("listedAt", "id");
CREATE INDEX "Run_status_idx" ON "Run" ("status", "listedAt", "id");
CREATE INDEX "Run_scheduleId_idx" ON "Run" ("scheduleId", "listedAt", "id")
    WHERE "scheduleId" IS NOT NULL;
CREATE INDEX "Run_lane_idx" ON "Run" ("lane", "listedAt", "id")
    WHERE "status" IN ('queued', 'running', 'waiting');
CREATE INDEX "Run_parentId_idx" ON "Run" ("parentId") WHERE "parentId" IS NOT NULL;
CREATE INDEX "Run_followsId_idx" ON "Run" ("followsId") WHERE "followsId" IS NOT NULL;
CREATE INDEX "Run_completedAt_idx" ON "Run" ("completedAt") WHERE "completedAt" IS NOT NULL;

CREATE TABLE "AgentJob" (
    "id" TEXT PRIMARY KEY,
    "runId" TEXT NOT NULL REFERENCES "Run" ON DELETE CASCADE,
    "position" INTEGER NOT NULL,
    "conversationId" TEXT NOT NULL,
    -- Names the prompt and reply of this job within the conversation.
    "turnId" TEXT NOT NULL,
    "agentId" TEXT NOT NULL,
    "taskPrompt" TEXT NOT NULL,
    "status" TEXT NOT NULL CHECK ("status" IN ('running', 'completed', 'failed', 'aborted')),
    "message" TEXT,
    "retryCount" INTEGER NOT NULL DEFAULT 0,
    "parentJobId" TEXT REFERENCES "AgentJob",
    "metadata" JSONB NOT NULL DEFAULT '{}',
    "usage" JSONB,
    -- Null until the runtime is known to have the start.
    "acceptedAt" TIMESTAMPTZ,
    "waitingSince" TIMESTAMPTZ,
    "waitedMs" BIGINT NOT NULL DEFAULT 0,
    "stopCause" JSONB,
    -- Set while a stop is unanswered: until then it may have hit another conversation.
    "stopSentAt" TIMESTAMPTZ,
    "hitByMistake" BOOLEAN NOT NULL DEFAULT false,
    -- The job was given up without seeing its agent stop.
    "mayBeLive" BOOLEAN NOT NULL DEFAULT false,
    "startedAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "completedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "AgentJob_runId_position_idx" ON "AgentJob" ("runId", "position");
-- A run never has two live jobs.
CREATE UNIQUE INDEX "AgentJob_runId_idx" ON "AgentJob" ("runId") WHERE "status" = 'running';
CREATE INDEX "AgentJob_conversationId_idx" ON "AgentJob" ("conversationId");
CREATE INDEX "AgentJob_status_idx" ON "AgentJob" ("status");
CREATE INDEX "AgentJob_agentId_idx" ON "AgentJob" ("agentId");
CREATE INDEX "AgentJob_parentJobId_idx" ON "AgentJob" ("parentJobId")
    WHERE "parentJobId" IS NOT NULL;
CREATE INDEX "AgentJob_stopSentAt_idx" ON "AgentJob" ("stopSentAt") WHERE "stopSentAt" IS NOT NULL;
CREATE INDEX "AgentJob_mayBeLive_idx" ON "AgentJob" ("completedAt") WHERE "mayBeLive";

CREATE TABLE "Event" (
    "id" TEXT PRIMARY KEY,
    "runId" TEXT NOT NULL REFERENCES "Run" ON DELETE CASCADE,
    "jobId" TEXT NOT NULL,
    "seq" INTEGER NOT NULL,
    "body" JSONB NOT NULL DEFAULT '{}',
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Event_runId_seq_idx" ON "Event" ("runId", "seq");

CREATE TABLE "Setting" (
    "id" TEXT PRIMARY KEY,
    "name" TEXT NOT NULL,
    "value" JSONB NOT NULL DEFAULT '{}',
    -- For a value that only one process at a time may renew.
    "lockedUntil" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Setting_name_idx" ON "Setting" ("name");

CREATE TABLE "SignInAttempt" (
    "id" TEXT PRIMARY KEY,
    "address" TEXT NOT NULL,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "SignInAttempt_createdAt_idx" ON "SignInAttempt" ("createdAt");

-- tower-sessions names these columns and makes the ids.
CREATE TABLE "Session" (
    "id" TEXT PRIMARY KEY,
    "data" BYTEA NOT NULL,
    "expiry_date" TIMESTAMPTZ NOT NULL
);

-- Triggers send the notifications, so that no write can forget to.
CREATE FUNCTION "announceRun"() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('forge', 'run ' || NEW."id");
    IF NEW."leaseExpiresAt" IS NULL THEN
        PERFORM pg_notify('forge', 'queue');
    ELSIF NEW."abortReason" IS DISTINCT FROM OLD."abortReason" THEN
        PERFORM pg_notify('forge', 'abort');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER "Run_announce" AFTER INSERT OR UPDATE OF "status", "abortReason" ON "Run"
    FOR EACH ROW EXECUTE FUNCTION "announceRun"();

CREATE FUNCTION "announce"() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('forge', TG_ARGV[0]);
    RETURN NULL;
END $$;
CREATE TRIGGER "Schedule_announce" AFTER INSERT OR UPDATE ON "Schedule"
    FOR EACH ROW EXECUTE FUNCTION "announce"('schedules');
CREATE TRIGGER "Setting_announce" AFTER INSERT OR UPDATE OF "value" OR DELETE ON "Setting"
    FOR EACH ROW EXECUTE FUNCTION "announce"('settings');
