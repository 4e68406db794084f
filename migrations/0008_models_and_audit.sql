-- First, and in the order in which a Forge at work takes them.
LOCK TABLE "Run", "InboxItem";

ALTER TABLE "Run"
    DROP CONSTRAINT "Run_runtime_check",
    ADD CONSTRAINT "Run_runtime_check" CHECK ("runtime" IN ('librechat', 'a2a', 'plan', 'model'));

ALTER TABLE "InboxItem"
    DROP CONSTRAINT "InboxItem_kind_check",
    ADD CONSTRAINT "InboxItem_kind_check" CHECK ("kind" IN (
        'waiting', 'failure', 'paused', 'budget', 'outage', 'approval', 'change', 'question', 'replan', 'tool_call'
    ));

CREATE TABLE "ModelServer" (
    "id" TEXT PRIMARY KEY,
    "name" TEXT NOT NULL,
    "url" TEXT NOT NULL,
    "local" BOOLEAN NOT NULL,
    "maxConcurrent" INTEGER NOT NULL,
    "contextTokens" INTEGER,
    "sealedKey" TEXT,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "ModelServer_name_idx" ON "ModelServer" ("name");
CREATE TRIGGER "ModelServer_announce" AFTER INSERT OR UPDATE OR DELETE ON "ModelServer"
    FOR EACH ROW EXECUTE FUNCTION "announce"('lists');

-- What a job on the model runtime has told its model and heard from it, one entry at a time.
CREATE TABLE "HistoryEntry" (
    "id" TEXT PRIMARY KEY,
    "jobId" TEXT NOT NULL,
    "position" INTEGER NOT NULL,
    "body" JSONB NOT NULL DEFAULT '{}',
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "HistoryEntry_jobId_position_idx" ON "HistoryEntry" ("jobId", "position");

-- The line for each model server: calls that wait, calls under way, and the last that ended.
CREATE TABLE "ModelCall" (
    "id" TEXT PRIMARY KEY,
    -- It counts only while this lease on this run holds.
    "runId" TEXT NOT NULL,
    "leaseToken" TEXT NOT NULL,
    "process" TEXT NOT NULL,
    "server" TEXT NOT NULL,
    "model" TEXT NOT NULL,
    "isChat" BOOLEAN NOT NULL,
    "isLocal" BOOLEAN NOT NULL,
    "slots" INTEGER NOT NULL,
    "passedOver" INTEGER NOT NULL DEFAULT 0,
    "startedAt" TIMESTAMPTZ,
    "endedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);

-- A tool call's entry is also its state, so no call can be made without one.
CREATE TABLE "AuditEntry" (
    "id" TEXT PRIMARY KEY,
    "kind" TEXT NOT NULL CHECK ("kind" IN ('tool_call', 'operator')),
    "actor" TEXT NOT NULL,
    "action" TEXT NOT NULL,
    "objectId" TEXT,
    "objectName" TEXT,
    "runId" TEXT,
    "jobId" TEXT,
    "outcome" TEXT NOT NULL CHECK ("outcome" IN (
        'pending', 'waiting', 'approved', 'running',
        'succeeded', 'failed', 'refused', 'denied', 'expired', 'timed_out', 'aborted', 'unknown'
    )),
    "tier" TEXT CHECK ("tier" IN ('read', 'write', 'dangerous')),
    "gate" TEXT CHECK ("gate" IN ('tier', 'egress', 'approval')),
    "arguments" TEXT,
    "editedArguments" TEXT,
    "note" TEXT,
    "result" TEXT,
    "before" JSONB,
    "after" JSONB,
    -- The end of the wait for an approval, and then of the approval itself.
    "expiresAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "AuditEntry_createdAt_idx" ON "AuditEntry" ("createdAt", "id");
CREATE INDEX "AuditEntry_kind_idx" ON "AuditEntry" ("kind", "createdAt", "id");
CREATE INDEX "AuditEntry_actor_idx" ON "AuditEntry" ("actor", "createdAt", "id");
CREATE INDEX "AuditEntry_action_idx" ON "AuditEntry" ("action", "createdAt", "id");
CREATE INDEX "AuditEntry_outcome_idx" ON "AuditEntry" ("outcome", "createdAt", "id");
CREATE INDEX "AuditEntry_runId_idx" ON "AuditEntry" ("runId", "createdAt", "id") WHERE "runId" IS NOT NULL;
