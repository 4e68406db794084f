-- One row: how the last reading of the workspace went.
CREATE TABLE "Workspace" (
    "id" TEXT PRIMARY KEY,
    -- The folder or address, without credentials. Null until the first import.
    "source" TEXT,
    -- Counts the stored readings, so that one which overlaps another is made again.
    "generation" BIGINT NOT NULL DEFAULT 0,
    -- When the last good reading began.
    "readAt" TIMESTAMPTZ,
    "revision" TEXT,
    "problem" TEXT,
    "warnings" JSONB NOT NULL DEFAULT '[]',
    -- The files under .forge/ as they are in force, and any change that waits for the operator.
    "definitions" JSONB NOT NULL DEFAULT '{}',
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
INSERT INTO "Workspace" ("id") VALUES ('wsp_theonlyworkspace00000000');
CREATE TRIGGER "Workspace_announce" AFTER UPDATE ON "Workspace" FOR EACH ROW
    WHEN ((OLD."problem", OLD."warnings", OLD."definitions", OLD."source")
        IS DISTINCT FROM (NEW."problem", NEW."warnings", NEW."definitions", NEW."source"))
    EXECUTE FUNCTION "announce"('workspace');

CREATE TABLE "Project" (
    "id" TEXT PRIMARY KEY,
    "projectName" TEXT NOT NULL,
    "department" TEXT NOT NULL,
    "phase" TEXT NOT NULL,
    "status" TEXT NOT NULL CHECK ("status" IN ('draft', 'review', 'approved', 'published', 'archived')),
    "path" TEXT NOT NULL DEFAULT '',
    "optedIn" BOOLEAN NOT NULL DEFAULT false,
    -- What its Phase file said when last believed, and the versions of files that a run may have forged.
    "trust" JSONB NOT NULL DEFAULT '{}',
    -- Its folder is gone. The row stays, so that a folder that returns starts no phase again.
    "removedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Project_department_projectName_idx" ON "Project" ("department", "projectName");
CREATE INDEX "Project_department_idx" ON "Project" ("department");
CREATE INDEX "Project_status_idx" ON "Project" ("status");
CREATE TRIGGER "Project_announce" AFTER INSERT OR UPDATE ON "Project"
    FOR EACH ROW EXECUTE FUNCTION "announce"('workspace');

CREATE TABLE "Document" (
    "id" TEXT PRIMARY KEY,
    "projectId" TEXT NOT NULL REFERENCES "Project",
    "path" TEXT NOT NULL,
    "phase" TEXT,
    -- As Forge counts it: a document that passed itself is in review.
    "status" TEXT NOT NULL CHECK ("status" IN ('draft', 'review', 'approved', 'published', 'archived')),
    "selfApproved" BOOLEAN NOT NULL DEFAULT false,
    "owner" TEXT,
    "approver" TEXT,
    "digest" TEXT NOT NULL,
    -- What the file becomes through the operator's approval. It is stored before the write.
    "approvedDigest" TEXT,
    "warnings" JSONB NOT NULL DEFAULT '[]',
    "text" TEXT NOT NULL,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Document_path_idx" ON "Document" ("path");
CREATE INDEX "Document_projectId_idx" ON "Document" ("projectId");
CREATE INDEX "Document_status_idx" ON "Document" ("projectId") WHERE "status" = 'review';
CREATE TRIGGER "Document_announce" AFTER INSERT OR UPDATE OR DELETE ON "Document"
    FOR EACH ROW EXECUTE FUNCTION "announce"('workspace');

-- The stems of a text's words, without the commonest.
CREATE FUNCTION "stemsOf"("words" TEXT) RETURNS TEXT[] LANGUAGE sql IMMUTABLE AS $$
    SELECT tsvector_to_array(to_tsvector('english', translate(left("words", 5000), '-_/', '   ')))
$$;
CREATE TABLE "Skill" (
    "id" TEXT PRIMARY KEY,
    "path" TEXT NOT NULL,
    "department" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "description" TEXT,
    "whenToUse" TEXT,
    "prerequisites" JSONB NOT NULL DEFAULT '[]',
    "allowedTools" JSONB NOT NULL DEFAULT '[]',
    "warnings" JSONB NOT NULL DEFAULT '[]',
    "text" TEXT NOT NULL,
    "digest" TEXT NOT NULL,
    "nameStems" TEXT[] NOT NULL,
    "stems" TEXT[] NOT NULL,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Skill_path_idx" ON "Skill" ("path");
CREATE INDEX "Skill_stems_idx" ON "Skill" USING gin ("stems");
CREATE TRIGGER "Skill_announce" AFTER INSERT OR UPDATE OR DELETE ON "Skill"
    FOR EACH ROW EXECUTE FUNCTION "announce"('workspace');

-- An agent that a file defines.
CREATE TABLE "Agent" (
    "id" TEXT PRIMARY KEY,
    "name" TEXT NOT NULL,
    "path" TEXT NOT NULL,
    "spec" JSONB NOT NULL DEFAULT '{}',
    -- Counts the changes that call for a sync.
    "revision" INTEGER NOT NULL DEFAULT 0,
    "remoteId" TEXT,
    -- What Forge last wrote to the runtime. Until there is one, the agent cannot run.
    "synced" JSONB,
    "sync" TEXT NOT NULL DEFAULT 'pending' CHECK ("sync" IN ('pending', 'synced', 'drifted', 'failed')),
    "details" JSONB NOT NULL DEFAULT '[]',
    "removedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Agent_name_idx" ON "Agent" ("name");
CREATE UNIQUE INDEX "Agent_remoteId_idx" ON "Agent" ("remoteId");
CREATE TRIGGER "Agent_announce" AFTER INSERT OR UPDATE ON "Agent"
    FOR EACH ROW EXECUTE FUNCTION "announce"('agents');
CREATE FUNCTION "agentCalled"("called" TEXT) RETURNS SETOF "Agent" LANGUAGE sql STABLE AS $$
    SELECT * FROM "Agent" WHERE "called" IN ("name", "remoteId") AND "removedAt" IS NULL
$$;

CREATE SEQUENCE "Todo_position_seq";
CREATE TABLE "Todo" (
    "id" TEXT PRIMARY KEY,
    "title" TEXT NOT NULL,
    "description" TEXT NOT NULL DEFAULT '',
    "state" TEXT NOT NULL CHECK ("state" IN ('empty', 'started', 'blocked', 'completed')),
    "reason" TEXT,
    "list" TEXT NOT NULL,
    -- Exact, so that there is always room between two.
    "position" NUMERIC NOT NULL DEFAULT nextval('"Todo_position_seq"'),
    "agent" TEXT,
    "projectId" TEXT REFERENCES "Project",
    "dependsOn" TEXT[] NOT NULL DEFAULT '{}',
    "version" INTEGER NOT NULL DEFAULT 1,
    "updatedBy" TEXT NOT NULL,
    -- The latest run that it was given to, and whether that run still answers for it.
    "runId" TEXT REFERENCES "Run" ON DELETE SET NULL,
    "held" BOOLEAN NOT NULL DEFAULT false,
    -- Forge blocked it, so a change to its work makes it ready again.
    "givenUp" BOOLEAN NOT NULL DEFAULT false,
    -- It is blocked until the operator says otherwise.
    "barred" BOOLEAN NOT NULL DEFAULT false,
    "deletedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    CONSTRAINT "Todo_reason_given" CHECK (("state" = 'blocked') = ("reason" IS NOT NULL))
);
CREATE INDEX "Todo_list_idx" ON "Todo" ("list", "position", "id") WHERE "deletedAt" IS NULL;
CREATE INDEX "Todo_state_idx" ON "Todo" ("state", "list", "position", "id") WHERE "deletedAt" IS NULL;
CREATE INDEX "Todo_projectId_idx" ON "Todo" ("projectId") WHERE "projectId" IS NOT NULL;
CREATE INDEX "Todo_runId_idx" ON "Todo" ("runId") WHERE "runId" IS NOT NULL;
CREATE INDEX "Todo_held_idx" ON "Todo" ("id") WHERE "held";
CREATE INDEX "Todo_deletedAt_idx" ON "Todo" ("deletedAt") WHERE "deletedAt" IS NOT NULL;
CREATE TRIGGER "Todo_announce" AFTER INSERT OR UPDATE ON "Todo"
    FOR EACH ROW EXECUTE FUNCTION "announce"('lists');

CREATE TABLE "TodoChange" (
    "id" TEXT PRIMARY KEY,
    "todoId" TEXT NOT NULL REFERENCES "Todo" ON DELETE CASCADE,
    "actor" TEXT NOT NULL,
    "runId" TEXT REFERENCES "Run" ON DELETE SET NULL,
    "action" TEXT NOT NULL CHECK ("action" IN ('created', 'changed', 'deleted', 'restored')),
    "fields" JSONB NOT NULL DEFAULT '[]',
    "note" TEXT,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX "TodoChange_todoId_idx" ON "TodoChange" ("todoId", "createdAt", "id");
CREATE INDEX "TodoChange_runId_idx" ON "TodoChange" ("runId") WHERE "runId" IS NOT NULL;

ALTER TABLE "Schedule"
    ADD "runner" TEXT CHECK ("runner" IN ('tasks', 'projects')),
    ADD "lock" TEXT;
-- The schedule whose terms hold for a runner's work that no schedule began.
CREATE FUNCTION "scheduleOf"("wanted" TEXT) RETURNS SETOF "Schedule" LANGUAGE sql STABLE STRICT AS $$
    SELECT * FROM "Schedule" WHERE "runner" = "wanted" AND "deletedAt" IS NULL
    ORDER BY "nextFireAt" IS NULL, "createdAt" LIMIT 1
$$;

ALTER TABLE "Run"
    -- Set on a tick, which has no agent and takes no slot.
    ADD "runner" TEXT CHECK ("runner" IN ('tasks', 'projects')),
    ADD "tickId" TEXT REFERENCES "Run" ON DELETE SET NULL,
    ADD "todoId" TEXT REFERENCES "Todo" ON DELETE SET NULL,
    ADD "projectId" TEXT REFERENCES "Project",
    ADD "phase" TEXT,
    ADD "lock" TEXT,
    ADD "depth" INTEGER NOT NULL DEFAULT 0,
    -- The schedule whose budget it counts against: its own, or that of what started it.
    ADD "chargedTo" TEXT REFERENCES "Schedule",
    -- How each file that its checks name stood as it began.
    ADD "baseline" JSONB,
    DROP CONSTRAINT "Run_reason_check",
    ADD CONSTRAINT "Run_reason_check" CHECK ("reason" IN (
        'stalled', 'timeout', 'not_done', 'agent_error', 'limit', 'unreachable', 'blocked',
        'overlap', 'missed', 'paused', 'no_work', 'operator', 'replaced', 'parent', 'edited'
    )),
    DROP CONSTRAINT "Run_origin_check",
    ADD CONSTRAINT "Run_origin_check" CHECK ("origin" IN (
        'schedule', 'run_now', 'one_off', 'retry', 'reply', 'review',
        'runner', 'delegation', 'approval', 'sent_back'
    ));
UPDATE "Run" r SET "chargedTo" = top."scheduleId" FROM "Run" top
    WHERE top."id" = coalesce(r."parentId", r."id") AND top."scheduleId" IS NOT NULL;
-- A todo, and a project's phase, has one run at a time.
CREATE UNIQUE INDEX "Run_todoId_open_idx" ON "Run" ("todoId")
    WHERE "todoId" IS NOT NULL AND "completedAt" IS NULL;
CREATE UNIQUE INDEX "Run_projectId_open_idx" ON "Run" ("projectId")
    WHERE "phase" IS NOT NULL AND "completedAt" IS NULL;
CREATE INDEX "Run_todoId_idx" ON "Run" ("todoId", "listedAt", "id") WHERE "todoId" IS NOT NULL;
CREATE INDEX "Run_projectId_idx" ON "Run" ("projectId", "listedAt", "id") WHERE "projectId" IS NOT NULL;
CREATE INDEX "Run_tickId_idx" ON "Run" ("tickId") WHERE "tickId" IS NOT NULL;
CREATE INDEX "Run_lock_idx" ON "Run" ("lock") WHERE "lock" IS NOT NULL AND "completedAt" IS NULL;
CREATE INDEX "Run_runner_idx" ON "Run" ("listedAt", "id") WHERE "runner" IS NOT NULL AND "status" = 'queued';
CREATE INDEX "Run_idle_idx" ON "Run" ("completedAt") WHERE "runner" IS NOT NULL AND "reason" = 'no_work';
CREATE INDEX "Run_queue_idx" ON "Run" (("parentId" IS NULL), "listedAt", "id") WHERE "status" = 'queued';
CREATE INDEX "Run_agent_idx" ON "Run" ("agent", "listedAt", "id");

CREATE OR REPLACE VIEW "Stray" AS
    SELECT j."runId", r."lane", r."lock" FROM "AgentJob" j JOIN "Run" r ON r."id" = j."runId"
    WHERE j."mayBeLive" AND j."acceptedAt" IS NOT NULL AND j."completedAt" > now() - interval '1 day';

-- Documents that belong in the inbox. While a phase's run goes on, they may yet change.
CREATE VIEW "AwaitedDocument" AS
    SELECT d."projectId", p."projectName", d."path", d."phase", d."status", d."selfApproved",
        d."digest", d."warnings"
    FROM "Document" d JOIN "Project" p ON p."id" = d."projectId"
    WHERE d."status" = 'review' AND p."optedIn" AND p."status" <> 'archived' AND NOT EXISTS (
        SELECT FROM "Run" WHERE "projectId" = p."id" AND "phase" IS NOT NULL AND "completedAt" IS NULL);

ALTER TABLE "InboxItem"
    ADD "projectId" TEXT REFERENCES "Project",
    -- The file that it asks about, and that file's digest as it was asked.
    ADD "path" TEXT,
    ADD "digest" TEXT,
    DROP CONSTRAINT "InboxItem_kind_check",
    ADD CONSTRAINT "InboxItem_kind_check" CHECK (
        "kind" IN ('waiting', 'failure', 'paused', 'budget', 'outage', 'approval', 'change')
    );

CREATE TABLE "Token" (
    "id" TEXT PRIMARY KEY,
    "name" TEXT NOT NULL,
    "scopes" JSONB NOT NULL DEFAULT '[]',
    "hash" TEXT NOT NULL,
    "lastUsedAt" TIMESTAMPTZ,
    "revokedAt" TIMESTAMPTZ,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "Token_hash_idx" ON "Token" ("hash");
CREATE UNIQUE INDEX "Token_name_idx" ON "Token" ("name") WHERE "revokedAt" IS NULL;
CREATE TRIGGER "Token_announce" AFTER INSERT OR UPDATE OF "revokedAt" ON "Token"
    FOR EACH ROW EXECUTE FUNCTION "announce"('lists');

-- For each MCP server, the last time that its tools were listed, and the last call of one.
CREATE TABLE "McpCall" (
    "id" TEXT PRIMARY KEY,
    "server" TEXT NOT NULL CHECK ("server" IN ('discover', 'todo', 'runs')),
    "tool" TEXT,
    "caller" TEXT NOT NULL,
    "runId" TEXT REFERENCES "Run" ON DELETE SET NULL,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "McpCall_server_idx" ON "McpCall" ("server", ("tool" IS NULL));
