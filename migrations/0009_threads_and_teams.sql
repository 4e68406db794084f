LOCK TABLE "Run";

ALTER TABLE "Run"
    DROP CONSTRAINT "Run_origin_check",
    ADD CONSTRAINT "Run_origin_check" CHECK ("origin" IN (
        'schedule', 'run_now', 'one_off', 'retry', 'reply', 'review',
        'runner', 'delegation', 'approval', 'sent_back', 'step', 'message'
    ));

CREATE TABLE "WorkItem" (
    "id" TEXT PRIMARY KEY,
    "title" TEXT NOT NULL,
    "description" TEXT NOT NULL,
    "type" TEXT NOT NULL CHECK ("type" IN ('task', 'project', 'document', 'idea')),
    "status" TEXT NOT NULL CHECK ("status" IN ('open', 'in_progress', 'review', 'done', 'archived')),
    "owner" TEXT,
    "assignee" TEXT,
    "metadata" JSONB NOT NULL DEFAULT '{}',
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "WorkItem_updatedAt_idx" ON "WorkItem" ("updatedAt", "id");
CREATE TRIGGER "WorkItem_announce" AFTER INSERT OR UPDATE OR DELETE ON "WorkItem"
    FOR EACH ROW EXECUTE FUNCTION "announce"('lists');

CREATE TABLE "Artifact" (
    "id" TEXT PRIMARY KEY,
    "workItemId" TEXT NOT NULL REFERENCES "WorkItem" ON DELETE CASCADE,
    "name" TEXT NOT NULL,
    "type" TEXT NOT NULL CHECK ("type" IN ('document', 'image', 'code', 'data')),
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Artifact_workItemId_name_idx" ON "Artifact" ("workItemId", "name");

CREATE TABLE "ArtifactVersion" (
    "id" TEXT PRIMARY KEY,
    "artifactId" TEXT NOT NULL REFERENCES "Artifact" ON DELETE CASCADE,
    "version" INTEGER NOT NULL,
    "content" TEXT NOT NULL,
    "author" TEXT NOT NULL,
    "runId" TEXT,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "ArtifactVersion_artifactId_version_idx" ON "ArtifactVersion" ("artifactId", "version");

CREATE TABLE "Thread" (
    "id" TEXT PRIMARY KEY,
    "title" TEXT NOT NULL,
    "tags" JSONB NOT NULL DEFAULT '[]',
    "status" TEXT NOT NULL CHECK ("status" IN ('active', 'paused', 'completed', 'archived')),
    "workItemId" TEXT REFERENCES "WorkItem" ON DELETE SET NULL,
    "activeAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "Thread_activeAt_idx" ON "Thread" ("activeAt", "id");
CREATE INDEX "Thread_status_idx" ON "Thread" ("status", "activeAt", "id");
CREATE INDEX "Thread_workItemId_idx" ON "Thread" ("workItemId") WHERE "workItemId" IS NOT NULL;
CREATE TRIGGER "Thread_announce" AFTER INSERT OR UPDATE OR DELETE ON "Thread"
    FOR EACH ROW EXECUTE FUNCTION "announce"('lists');

-- A run's place in a thread: a turn, or work that was delegated in one. A run with no row has that of
-- its nearest ancestor. This keeps threads out of the statements on every run's path.
CREATE TABLE "Seat" (
    "id" TEXT PRIMARY KEY,
    "runId" TEXT NOT NULL,
    "threadId" TEXT NOT NULL REFERENCES "Thread" ON DELETE CASCADE,
    -- For a turn, its own run.
    "turnRunId" TEXT NOT NULL,
    "team" TEXT,
    -- The tool call that delegated it, which can therefore be made again after a crash.
    "callId" TEXT,
    -- From 1, once its parent's model has been told how it ended.
    "heardInRound" INTEGER,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Seat_runId_idx" ON "Seat" ("runId");
CREATE UNIQUE INDEX "Seat_callId_idx" ON "Seat" ("callId") WHERE "callId" IS NOT NULL;
CREATE INDEX "Seat_threadId_idx" ON "Seat" ("threadId", "createdAt", "runId");

CREATE FUNCTION "runsFrom"("tops" TEXT[]) RETURNS SETOF TEXT LANGUAGE sql STABLE AS $$
    WITH RECURSIVE below (run) AS (
        SELECT unnest("tops")
        UNION SELECT child."id" FROM below, LATERAL (SELECT "id" FROM "Run" WHERE "parentId" = below.run OFFSET 0) AS child)
    TABLE below
$$;

CREATE TABLE "TeamMessage" (
    "id" TEXT PRIMARY KEY,
    "turnRunId" TEXT NOT NULL REFERENCES "Seat" ("runId") ON DELETE CASCADE,
    "runId" TEXT NOT NULL,
    "sender" TEXT NOT NULL,
    "recipient" TEXT NOT NULL,
    "text" TEXT NOT NULL,
    "isRead" BOOLEAN NOT NULL DEFAULT false,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "TeamMessage_turnRunId_idx" ON "TeamMessage" ("turnRunId", "createdAt");
CREATE TRIGGER "TeamMessage_announce" AFTER INSERT OR UPDATE ON "TeamMessage"
    FOR EACH ROW EXECUTE FUNCTION "announce"('lists');

CREATE TABLE "Note" (
    "id" TEXT PRIMARY KEY,
    "agent" TEXT NOT NULL,
    "team" TEXT,
    "text" TEXT NOT NULL,
    "runId" TEXT NOT NULL,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "Note_createdAt_idx" ON "Note" ("createdAt", "id");
CREATE INDEX "Note_agent_idx" ON "Note" ("agent") WHERE "team" IS NULL;
CREATE INDEX "Note_team_idx" ON "Note" ("team") WHERE "team" IS NOT NULL;
CREATE TRIGGER "Note_announce" AFTER INSERT OR DELETE ON "Note"
    FOR EACH ROW EXECUTE FUNCTION "announce"('lists');
