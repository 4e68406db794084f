-- The schema that the migrations add up to. It is for reading, and is not in an order
-- that Postgres could run. prepare.sh writes it, so change a migration instead.

CREATE TABLE "Agent" (
    id text NOT NULL,
    name text NOT NULL,
    path text NOT NULL,
    spec jsonb DEFAULT '{}' NOT NULL,
    revision integer DEFAULT 0 NOT NULL,
    "remoteId" text,
    synced jsonb,
    sync text DEFAULT 'pending' NOT NULL,
    details jsonb DEFAULT '[]' NOT NULL,
    "removedAt" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Agent_sync_check" CHECK ((sync = ANY (ARRAY['pending', 'synced', 'drifted',
        'failed']))),
    CONSTRAINT "Agent_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "Agent_name_idx" ON "Agent" (name);
CREATE UNIQUE INDEX "Agent_remoteId_idx" ON "Agent" ("remoteId");
CREATE TRIGGER "Agent_announce" AFTER INSERT OR UPDATE ON "Agent" FOR EACH ROW EXECUTE FUNCTION
        announce('agents');

CREATE TABLE "Run" (
    id text NOT NULL,
    name text NOT NULL,
    agent text NOT NULL,
    prompt text NOT NULL,
    limits jsonb DEFAULT '{}' NOT NULL,
    "doneWhen" jsonb DEFAULT '[]' NOT NULL,
    status text NOT NULL,
    reason text,
    message text,
    output text,
    confirmed boolean,
    origin text NOT NULL,
    "scheduleId" text,
    "parentId" text,
    "followsId" text,
    continues jsonb,
    lane text,
    "idempotencyKey" text,
    "requestDigest" text,
    "dueAt" timestamptz,
    "listedAt" timestamptz GENERATED ALWAYS AS (COALESCE("dueAt", "createdAt")) STORED,
    "notBefore" timestamptz DEFAULT now() NOT NULL,
    spent jsonb DEFAULT '{}' NOT NULL,
    "handOff" text,
    "lastSeq" integer DEFAULT 0 NOT NULL,
    "leaseToken" text,
    "leasedUntil" timestamptz,
    "abortReason" text,
    "abortRequestedAt" timestamptz,
    "startedAt" timestamptz,
    "completedAt" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    mode text DEFAULT 'stream' NOT NULL,
    review jsonb,
    reported boolean DEFAULT false NOT NULL,
    "overBudget" boolean DEFAULT false NOT NULL,
    "transcriptExpired" boolean DEFAULT false NOT NULL,
    runner text,
    "tickId" text,
    "todoId" text,
    "projectId" text,
    phase text,
    lock text,
    depth integer DEFAULT 0 NOT NULL,
    "chargedTo" text,
    baseline jsonb,
    runtime text DEFAULT 'librechat' NOT NULL,
    step jsonb,
    outputs jsonb,
    answer text,
    held boolean DEFAULT false NOT NULL,
    "waitingFor" text,
    caps jsonb DEFAULT '[]' NOT NULL,
    breach jsonb,
    delegates boolean DEFAULT false NOT NULL,
    "followUp" text,
    outage jsonb,
    steers jsonb,
    "fallbackFor" text,
    deliver text[] DEFAULT '{}' NOT NULL,
    preflight jsonb,
    seen jsonb,
    upstream text[] DEFAULT '{}' NOT NULL,
    CONSTRAINT "Run_live_is_leased" CHECK ((((status = ANY (ARRAY['running', 'waiting'])) AND
        (agent <> '')) = ("leasedUntil" IS NOT NULL))),
    CONSTRAINT "Run_mode_check" CHECK ((mode = ANY (ARRAY['stream', 'sync']))),
    CONSTRAINT "Run_notBefore_check" CHECK (("notBefore" < '9000-01-01 00:00:00+00'::timestamptz)),
    CONSTRAINT "Run_origin_check" CHECK ((origin = ANY
        ('{schedule,run_now,one_off,retry,reply,review,runner,delegation,approval,sent_back,step,message}'))),
    CONSTRAINT "Run_reason_check" CHECK ((reason = ANY
        ('{stalled,timeout,not_done,agent_error,limit,unreachable,blocked,internal,overlap,missed,paused,no_work,operator,replaced,parent,edited}'))),
    CONSTRAINT "Run_reason_given" CHECK (((status = ANY (ARRAY['failed', 'aborted', 'skipped'])) =
        (reason IS NOT NULL))),
    CONSTRAINT "Run_runner_check" CHECK ((runner = ANY (ARRAY['tasks', 'projects']))),
    CONSTRAINT "Run_status_check" CHECK ((status = ANY
        ('{queued,running,waiting,completed,failed,aborted,skipped}'))),
    CONSTRAINT "Run_waitingFor_check" CHECK (("waitingFor" = ANY (ARRAY['answer', 'approval',
        'conversation']))),
    CONSTRAINT "Run_pkey" PRIMARY KEY (id),
    CONSTRAINT "Run_chargedTo_fkey" FOREIGN KEY ("chargedTo") REFERENCES "Schedule"(id),
    CONSTRAINT "Run_parentId_fkey" FOREIGN KEY ("parentId") REFERENCES "Run"(id),
    CONSTRAINT "Run_projectId_fkey" FOREIGN KEY ("projectId") REFERENCES "Project"(id),
    CONSTRAINT "Run_scheduleId_fkey" FOREIGN KEY ("scheduleId") REFERENCES "Schedule"(id),
    CONSTRAINT "Run_tickId_fkey" FOREIGN KEY ("tickId") REFERENCES "Run"(id) ON DELETE SET NULL,
    CONSTRAINT "Run_todoId_fkey" FOREIGN KEY ("todoId") REFERENCES "Todo"(id) ON DELETE SET NULL
);
CREATE INDEX "Run_agent_idx" ON "Run" (agent, "listedAt", id);
CREATE INDEX "Run_completedAt_idx" ON "Run" ("completedAt") WHERE ("completedAt" IS NOT NULL);
CREATE INDEX "Run_followsId_idx" ON "Run" ("followsId") WHERE ("followsId" IS NOT NULL);
CREATE UNIQUE INDEX "Run_idempotencyKey_idx" ON "Run" ("idempotencyKey") WHERE ("idempotencyKey" IS
        NOT NULL);
CREATE INDEX "Run_idle_idx" ON "Run" ("completedAt") WHERE ((runner IS NOT NULL) AND (reason =
        'no_work'));
CREATE INDEX "Run_lane_idx" ON "Run" (lane, "listedAt", id) WHERE ((lane IS NOT NULL) AND (status =
        ANY (ARRAY['queued', 'running', 'waiting'])));
CREATE INDEX "Run_listedAt_idx" ON "Run" ("listedAt", id);
CREATE INDEX "Run_lock_idx" ON "Run" (lock) WHERE ((lock IS NOT NULL) AND ("completedAt" IS NULL));
CREATE INDEX "Run_long_idx" ON "Run" ("completedAt") WHERE ((("completedAt" - "listedAt") >
        '01:00:00'::interval) AND (status <> 'skipped'));
CREATE INDEX "Run_notBefore_idx" ON "Run" ("notBefore") WHERE ((status = 'queued') AND ("notBefore"
        > "createdAt"));
CREATE INDEX "Run_parentId_idx" ON "Run" ("parentId") WHERE ("parentId" IS NOT NULL);
CREATE INDEX "Run_phase_idx" ON "Run" ("projectId") WHERE (phase IS NOT NULL);
CREATE INDEX "Run_plan_idx" ON "Run" ("listedAt", id) WHERE ((runtime = 'plan') AND ("completedAt"
        IS NULL));
CREATE INDEX "Run_preflight_idx" ON "Run" ("listedAt") WHERE ((preflight IS NOT NULL) AND (status =
        'queued'));
CREATE INDEX "Run_projectId_idx" ON "Run" ("projectId", "listedAt", id) WHERE ("projectId" IS NOT
        NULL);
CREATE UNIQUE INDEX "Run_projectId_open_idx" ON "Run" ("projectId") WHERE ((phase IS NOT NULL) AND
        ("completedAt" IS NULL));
CREATE INDEX "Run_queue_idx" ON "Run" (runtime, (("parentId" IS NULL)), "listedAt", id) WHERE
        (status = 'queued');
CREATE INDEX "Run_reported_idx" ON "Run" ("completedAt") WHERE ((NOT reported) AND (status = ANY
        (ARRAY['completed', 'failed'])));
CREATE INDEX "Run_review_idx" ON "Run" (id) WHERE ((review IS NOT NULL) AND (status = 'queued'));
CREATE INDEX "Run_runner_idx" ON "Run" ("listedAt", id) WHERE ((runner IS NOT NULL) AND (status =
        'queued'));
CREATE UNIQUE INDEX "Run_scheduleId_dueAt_idx" ON "Run" ("scheduleId", "dueAt") WHERE ("dueAt" IS
        NOT NULL);
CREATE INDEX "Run_scheduleId_idx" ON "Run" ("scheduleId", "listedAt", id) WHERE ("scheduleId" IS
        NOT NULL);
CREATE INDEX "Run_seen_idx" ON "Run" ("scheduleId", "listedAt") WHERE (seen IS NOT NULL);
CREATE INDEX "Run_status_idx" ON "Run" (status, "listedAt", id);
CREATE INDEX "Run_tickId_idx" ON "Run" ("tickId") WHERE ("tickId" IS NOT NULL);
CREATE INDEX "Run_todoId_idx" ON "Run" ("todoId", "listedAt", id) WHERE ("todoId" IS NOT NULL);
CREATE UNIQUE INDEX "Run_todoId_open_idx" ON "Run" ("todoId") WHERE (("todoId" IS NOT NULL) AND
        ("completedAt" IS NULL));
CREATE INDEX "Run_transcriptExpired_idx" ON "Run" ("completedAt") WHERE ((NOT "transcriptExpired")
        AND ("lastSeq" > 0));
CREATE TRIGGER "Run_announce" AFTER INSERT OR UPDATE OF status, "abortReason" ON "Run" FOR EACH ROW
        EXECUTE FUNCTION "announceRun"();
CREATE TRIGGER "Run_announcePreflight" AFTER INSERT ON "Run" FOR EACH ROW WHEN ((new.preflight IS
        NOT NULL)) EXECUTE FUNCTION announce('preflights');
CREATE CONSTRAINT TRIGGER "Run_announceStepEnd" AFTER UPDATE OF "completedAt" ON "Run" DEFERRABLE
        INITIALLY DEFERRED FOR EACH ROW WHEN (((new.origin = 'step') AND (new."completedAt" IS NOT
        NULL))) EXECUTE FUNCTION "announceStepEnd"();
CREATE TRIGGER "Run_followEnd" AFTER UPDATE OF "completedAt" ON "Run" FOR EACH ROW WHEN
        (((old."completedAt" IS NULL) AND (new."completedAt" IS NOT NULL) AND ((new."scheduleId" IS
        NOT NULL) OR (new.deliver <> '{}')))) EXECUTE FUNCTION "followRunEnd"();
CREATE TRIGGER "Run_omitRepeated" BEFORE INSERT ON "Run" FOR EACH ROW WHEN (((new."dueAt" IS NOT
        NULL) OR (new."idempotencyKey" IS NOT NULL))) EXECUTE FUNCTION "omitRepeatedRun"();
CREATE TRIGGER "Run_unreadSteer" BEFORE UPDATE OF "completedAt" ON "Run" FOR EACH ROW WHEN
        (((old."completedAt" IS NULL) AND (new."completedAt" IS NOT NULL) AND (new.steers @?
        '$[*]?(@."state" != "applied")'::jsonpath))) EXECUTE FUNCTION "noteUnreadSteer"();

CREATE TABLE "SkippedFire" (
    id text NOT NULL,
    "scheduleId" text NOT NULL,
    "dueAt" timestamptz,
    "listedAt" timestamptz GENERATED ALWAYS AS (COALESCE("dueAt", "createdAt")) STORED,
    reason text NOT NULL,
    message text,
    name text NOT NULL,
    runner text,
    runtime text NOT NULL,
    agent text NOT NULL,
    prompt text NOT NULL,
    lock text,
    limits jsonb DEFAULT '{}' NOT NULL,
    "doneWhen" jsonb DEFAULT '[]' NOT NULL,
    mode text NOT NULL,
    "idempotencyKey" text,
    "requestDigest" text,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "SkippedFire_reason_check" CHECK ((reason = ANY (ARRAY['overlap', 'missed',
        'paused']))),
    CONSTRAINT "SkippedFire_pkey" PRIMARY KEY (id),
    CONSTRAINT "SkippedFire_scheduleId_fkey" FOREIGN KEY ("scheduleId") REFERENCES "Schedule"(id)
);
CREATE INDEX "SkippedFire_agent_idx" ON "SkippedFire" (agent, "listedAt", id);
CREATE INDEX "SkippedFire_createdAt_idx" ON "SkippedFire" ("createdAt");
CREATE UNIQUE INDEX "SkippedFire_idempotencyKey_idx" ON "SkippedFire" ("idempotencyKey") WHERE
        ("idempotencyKey" IS NOT NULL);
CREATE INDEX "SkippedFire_listedAt_idx" ON "SkippedFire" ("listedAt", id);
CREATE UNIQUE INDEX "SkippedFire_scheduleId_dueAt_idx" ON "SkippedFire" ("scheduleId", "dueAt");
CREATE INDEX "SkippedFire_scheduleId_idx" ON "SkippedFire" ("scheduleId", "listedAt", id);
CREATE TRIGGER "SkippedFire_announce" AFTER INSERT ON "SkippedFire" FOR EACH ROW EXECUTE FUNCTION
        announce('lists');
CREATE TRIGGER "SkippedFire_omitRepeated" BEFORE INSERT ON "SkippedFire" FOR EACH ROW EXECUTE
        FUNCTION "omitRepeatedRun"();

CREATE TABLE "Schedule" (
    id text NOT NULL,
    name text NOT NULL,
    cron text,
    timezone text NOT NULL,
    agent text NOT NULL,
    prompt text NOT NULL,
    limits jsonb DEFAULT '{}' NOT NULL,
    "doneWhen" jsonb DEFAULT '[]' NOT NULL,
    overlap text NOT NULL,
    missed text NOT NULL,
    enabled boolean NOT NULL,
    "nextFireAt" timestamptz,
    "deletedAt" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    mode text DEFAULT 'stream' NOT NULL,
    budget jsonb DEFAULT '{}' NOT NULL,
    "failureStreak" integer DEFAULT 0 NOT NULL,
    "pausedReason" text,
    runner text,
    lock text,
    plan jsonb,
    "trialAt" timestamptz,
    trials integer DEFAULT 0 NOT NULL,
    at timestamptz,
    "everySeconds" integer,
    webhook boolean DEFAULT false NOT NULL,
    after jsonb,
    "onChange" text[] DEFAULT '{}' NOT NULL,
    "onlyIf" jsonb,
    notes text DEFAULT '' NOT NULL,
    deliver text[] DEFAULT '{}' NOT NULL,
    "sealedToken" text,
    "textChangedAt" timestamptz,
    CONSTRAINT "Schedule_missed_check" CHECK ((missed = ANY (ARRAY['latest', 'skip', 'all']))),
    CONSTRAINT "Schedule_mode_check" CHECK ((mode = ANY (ARRAY['stream', 'sync']))),
    CONSTRAINT "Schedule_overlap_check" CHECK ((overlap = ANY (ARRAY['skip', 'queue', 'replace',
        'allow']))),
    CONSTRAINT "Schedule_runner_check" CHECK ((runner = ANY (ARRAY['tasks', 'projects']))),
    CONSTRAINT "Schedule_pkey" PRIMARY KEY (id)
);
CREATE INDEX "Schedule_after_idx" ON "Schedule" (((after ->> 'scheduleId'))) WHERE (after IS NOT
        NULL);
CREATE INDEX "Schedule_createdAt_idx" ON "Schedule" ("createdAt", id) WHERE ("deletedAt" IS NULL);
CREATE INDEX "Schedule_deletedAt_idx" ON "Schedule" ("deletedAt") WHERE ("deletedAt" IS NOT NULL);
CREATE INDEX "Schedule_failing_idx" ON "Schedule" (lower(name), id) WHERE (("deletedAt" IS NULL)
        AND (("failureStreak" > 0) OR ("pausedReason" IS NOT NULL)));
CREATE INDEX "Schedule_name_idx" ON "Schedule" (lower(name), id) WHERE ("deletedAt" IS NULL);
CREATE INDEX "Schedule_nextFireAt_idx" ON "Schedule" ("nextFireAt", id) WHERE ("nextFireAt" IS NOT
        NULL);
CREATE INDEX "Schedule_onChange_idx" ON "Schedule" (id) WHERE ("onChange" <> '{}');
CREATE INDEX "Schedule_runner_idx" ON "Schedule" (runner) WHERE (runner IS NOT NULL);
CREATE INDEX "Schedule_trialAt_idx" ON "Schedule" ("trialAt") WHERE ("trialAt" IS NOT NULL);
CREATE INDEX "Schedule_trigrams_idx" ON "Schedule" USING gin ("trigramsOf"(name)) WITH
        (gin_pending_list_limit='64') WHERE ("deletedAt" IS NULL);
ALTER INDEX "Schedule_trigrams_idx" ALTER COLUMN 1 SET STATISTICS 0;
CREATE TRIGGER "Schedule_announce" AFTER INSERT OR UPDATE ON "Schedule" FOR EACH ROW EXECUTE
        FUNCTION announce('schedules');

CREATE TABLE "SpendingTally" (
    id text NOT NULL,
    "grouping" text NOT NULL,
    series uuid NOT NULL,
    "startsAt" timestamptz NOT NULL,
    key text,
    "pricedUsd" numeric NOT NULL,
    "assumedUsd" numeric NOT NULL,
    input numeric NOT NULL,
    output numeric NOT NULL,
    "unpricedRuns" bigint NOT NULL,
    "unpricedTokens" numeric NOT NULL,
    "pricedAt" timestamptz,
    "assumedAt" timestamptz,
    "estimatedAt" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "SpendingTally_pkey" PRIMARY KEY (id)
);
CREATE INDEX "SpendingTally_grouping_idx" ON "SpendingTally" ("grouping", series, "startsAt");

CREATE TABLE "Task" (
    id text NOT NULL,
    "contextId" text NOT NULL,
    verdict jsonb,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Task_pkey" PRIMARY KEY (id)
);
CREATE INDEX "Task_contextId_idx" ON "Task" ("contextId");
CREATE INDEX "Task_verdict_idx" ON "Task" ("createdAt") WHERE (verdict IS NOT NULL);

CREATE TABLE "TaskMessage" (
    id text NOT NULL,
    "taskId" text NOT NULL,
    "messageId" text NOT NULL,
    "isFromSender" boolean NOT NULL,
    text text NOT NULL,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "TaskMessage_pkey" PRIMARY KEY (id)
);
CREATE INDEX "TaskMessage_createdAt_idx" ON "TaskMessage" ("createdAt");
CREATE INDEX "TaskMessage_taskId_idx" ON "TaskMessage" ("taskId", "createdAt");

CREATE TABLE "Setting" (
    id text NOT NULL,
    name text NOT NULL,
    value jsonb DEFAULT '{}' NOT NULL,
    "lockedUntil" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Setting_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "Setting_name_idx" ON "Setting" (name);
CREATE TRIGGER "Setting_announce" AFTER INSERT OR DELETE OR UPDATE OF value ON "Setting" FOR EACH
        ROW EXECUTE FUNCTION announce('settings');

CREATE TABLE "AgentJob" (
    id text NOT NULL,
    "runId" text NOT NULL,
    "position" integer NOT NULL,
    "conversationId" text NOT NULL,
    "turnId" text NOT NULL,
    "agentId" text NOT NULL,
    "taskPrompt" text NOT NULL,
    status text NOT NULL,
    message text,
    "retryCount" integer DEFAULT 0 NOT NULL,
    "parentJobId" text,
    metadata jsonb DEFAULT '{}' NOT NULL,
    usage jsonb,
    "acceptedAt" timestamptz,
    "waitingSince" timestamptz,
    "waitedMs" bigint DEFAULT 0 NOT NULL,
    "stopCause" jsonb,
    "stopSentAt" timestamptz,
    "hitByMistake" boolean DEFAULT false NOT NULL,
    "mayBeLive" boolean DEFAULT false NOT NULL,
    "startedAt" timestamptz DEFAULT now() NOT NULL,
    "completedAt" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "chargedUsd" double precision DEFAULT 0 NOT NULL,
    accounts text[] DEFAULT '{}' NOT NULL,
    "reservedUsd" double precision DEFAULT 0 NOT NULL,
    "busyUntil" timestamptz,
    CONSTRAINT "AgentJob_status_check" CHECK ((status = ANY (ARRAY['running', 'completed',
        'failed', 'aborted']))),
    CONSTRAINT "AgentJob_pkey" PRIMARY KEY (id),
    CONSTRAINT "AgentJob_parentJobId_fkey" FOREIGN KEY ("parentJobId") REFERENCES "AgentJob"(id),
    CONSTRAINT "AgentJob_runId_fkey" FOREIGN KEY ("runId") REFERENCES "Run"(id) ON DELETE CASCADE
);
CREATE INDEX "AgentJob_agentId_idx" ON "AgentJob" ("agentId", "completedAt");
CREATE INDEX "AgentJob_busyUntil_idx" ON "AgentJob" ("busyUntil") WHERE ("busyUntil" IS NOT NULL);
CREATE INDEX "AgentJob_completedAt_idx" ON "AgentJob" ("completedAt");
CREATE INDEX "AgentJob_conversationId_idx" ON "AgentJob" ("conversationId");
CREATE INDEX "AgentJob_mayBeLive_idx" ON "AgentJob" ("completedAt") WHERE "mayBeLive";
CREATE INDEX "AgentJob_parentJobId_idx" ON "AgentJob" ("parentJobId") WHERE ("parentJobId" IS NOT
        NULL);
CREATE UNIQUE INDEX "AgentJob_runId_idx" ON "AgentJob" ("runId") WHERE (status = 'running');
CREATE UNIQUE INDEX "AgentJob_runId_position_idx" ON "AgentJob" ("runId", "position");
CREATE INDEX "AgentJob_status_idx" ON "AgentJob" (status);
CREATE INDEX "AgentJob_stopSentAt_idx" ON "AgentJob" ("stopSentAt") WHERE ("stopSentAt" IS NOT
        NULL);
CREATE TRIGGER "AgentJob_announce" AFTER UPDATE OF "mayBeLive" ON "AgentJob" FOR EACH ROW WHEN
        ((old."mayBeLive" AND (NOT new."mayBeLive"))) EXECUTE FUNCTION announce('queue');
CREATE TRIGGER "AgentJob_book" AFTER UPDATE OF "chargedUsd" ON "AgentJob" FOR EACH ROW WHEN
        ((new."chargedUsd" <> old."chargedUsd")) EXECUTE FUNCTION "bookCharge"();

CREATE TABLE "AnnouncedWrite" (
    id text NOT NULL,
    path text NOT NULL,
    before text,
    after text,
    "runId" text,
    "isRevert" boolean DEFAULT false NOT NULL,
    "writtenAt" timestamptz,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "AnnouncedWrite_pkey" PRIMARY KEY (id)
);

CREATE TABLE "Artifact" (
    id text NOT NULL,
    "workItemId" text NOT NULL,
    name text NOT NULL,
    type text NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Artifact_type_check" CHECK ((type = ANY (ARRAY['document', 'image', 'code',
        'data']))),
    CONSTRAINT "Artifact_pkey" PRIMARY KEY (id),
    CONSTRAINT "Artifact_workItemId_fkey" FOREIGN KEY ("workItemId") REFERENCES "WorkItem"(id) ON
        DELETE CASCADE
);
CREATE UNIQUE INDEX "Artifact_workItemId_name_idx" ON "Artifact" ("workItemId", name);

CREATE TABLE "ArtifactVersion" (
    id text NOT NULL,
    "artifactId" text NOT NULL,
    version integer NOT NULL,
    content text NOT NULL,
    author text NOT NULL,
    "runId" text,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "ArtifactVersion_pkey" PRIMARY KEY (id),
    CONSTRAINT "ArtifactVersion_artifactId_fkey" FOREIGN KEY ("artifactId") REFERENCES
        "Artifact"(id) ON DELETE CASCADE
);
CREATE UNIQUE INDEX "ArtifactVersion_artifactId_version_idx" ON "ArtifactVersion" ("artifactId",
        version);

CREATE TABLE "AuditEntry" (
    id text NOT NULL,
    kind text NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    "objectId" text,
    "objectName" text,
    "runId" text,
    "jobId" text,
    outcome text NOT NULL,
    tier text,
    gate text,
    arguments text,
    "editedArguments" text,
    note text,
    result text,
    before jsonb,
    after jsonb,
    "expiresAt" timestamptz,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    interrupted boolean DEFAULT false NOT NULL,
    CONSTRAINT "AuditEntry_gate_check" CHECK ((gate = ANY (ARRAY['tier', 'egress', 'approval']))),
    CONSTRAINT "AuditEntry_kind_check" CHECK ((kind = ANY (ARRAY['tool_call', 'operator']))),
    CONSTRAINT "AuditEntry_outcome_check" CHECK ((outcome = ANY (ARRAY['pending', 'waiting',
        'approved', 'running', 'succeeded', 'failed', 'refused', 'denied', 'expired', 'timed_out',
        'aborted', 'unknown']))),
    CONSTRAINT "AuditEntry_tier_check" CHECK ((tier = ANY (ARRAY['read', 'write', 'dangerous']))),
    CONSTRAINT "AuditEntry_pkey" PRIMARY KEY (id)
);
CREATE INDEX "AuditEntry_action_idx" ON "AuditEntry" (action, "createdAt", id);
CREATE INDEX "AuditEntry_actor_idx" ON "AuditEntry" (actor, "createdAt", id);
CREATE INDEX "AuditEntry_createdAt_idx" ON "AuditEntry" ("createdAt", id);
CREATE INDEX "AuditEntry_kind_idx" ON "AuditEntry" (kind, "createdAt", id);
CREATE INDEX "AuditEntry_outcome_idx" ON "AuditEntry" (outcome, "createdAt", id);
CREATE INDEX "AuditEntry_runId_idx" ON "AuditEntry" ("runId", "createdAt", id) WHERE ("runId" IS
        NOT NULL);

CREATE TABLE "Document" (
    id text NOT NULL,
    "projectId" text NOT NULL,
    path text NOT NULL,
    phase text,
    status text NOT NULL,
    "selfApproved" boolean DEFAULT false NOT NULL,
    owner text,
    approver text,
    digest text NOT NULL,
    "approvedDigest" text,
    warnings jsonb DEFAULT '[]' NOT NULL,
    text text NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "changedSinceApproval" boolean DEFAULT false NOT NULL,
    "passedDigest" text,
    "sentBackDigest" text,
    "sentBackWith" text,
    CONSTRAINT "Document_status_check" CHECK ((status = ANY (ARRAY['draft', 'review', 'approved',
        'published', 'archived']))),
    CONSTRAINT "Document_pkey" PRIMARY KEY (id),
    CONSTRAINT "Document_projectId_fkey" FOREIGN KEY ("projectId") REFERENCES "Project"(id)
);
CREATE UNIQUE INDEX "Document_path_idx" ON "Document" (path);
CREATE INDEX "Document_projectId_idx" ON "Document" ("projectId");
CREATE INDEX "Document_status_idx" ON "Document" ("projectId") WHERE (status = 'review');
CREATE TRIGGER "Document_announce" AFTER INSERT OR DELETE OR UPDATE ON "Document" FOR EACH ROW
        EXECUTE FUNCTION announce('workspace');

CREATE TABLE "Project" (
    id text NOT NULL,
    "projectName" text NOT NULL,
    department text NOT NULL,
    phase text NOT NULL,
    status text NOT NULL,
    path text DEFAULT '' NOT NULL,
    "optedIn" boolean DEFAULT false NOT NULL,
    trust jsonb DEFAULT '{}' NOT NULL,
    "removedAt" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "phaseAgents" jsonb DEFAULT '{}' NOT NULL,
    "documentPhases" jsonb DEFAULT '{}' NOT NULL,
    "movesTo" text,
    CONSTRAINT "Project_status_check" CHECK ((status = ANY (ARRAY['draft', 'review', 'approved',
        'published', 'archived']))),
    CONSTRAINT "Project_pkey" PRIMARY KEY (id)
);
CREATE INDEX "Project_department_idx" ON "Project" (department);
CREATE UNIQUE INDEX "Project_department_projectName_idx" ON "Project" (department, "projectName");
CREATE INDEX "Project_status_idx" ON "Project" (status);
CREATE TRIGGER "Project_announce" AFTER INSERT OR UPDATE ON "Project" FOR EACH ROW EXECUTE FUNCTION
        announce('workspace');

CREATE TABLE "ChangeCount" (
    id text NOT NULL,
    "runId" text NOT NULL,
    files integer NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "ChangeCount_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "ChangeCount_runId_idx" ON "ChangeCount" ("runId");

CREATE TABLE "DayTally" (
    id text NOT NULL,
    "startsAt" timestamptz NOT NULL,
    "endsAt" timestamptz NOT NULL,
    "countedUntil" timestamptz NOT NULL,
    usd double precision,
    estimated boolean NOT NULL,
    unknown integer NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "DayTally_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "DayTally_startsAt_endsAt_idx" ON "DayTally" ("startsAt", "endsAt");

CREATE TABLE "Destination" (
    id text NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    host text NOT NULL,
    "chatId" text,
    "from" text,
    "to" text,
    alerts boolean NOT NULL,
    brief boolean NOT NULL,
    sealed text NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "deletedAt" timestamptz,
    CONSTRAINT "Destination_kind_check" CHECK ((kind = ANY (ARRAY['slack', 'discord', 'telegram',
        'ntfy', 'email', 'webhook']))),
    CONSTRAINT "Destination_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "Destination_name_idx" ON "Destination" (lower(name)) WHERE ("deletedAt" IS
        NULL);
CREATE TRIGGER "Destination_announce" AFTER INSERT OR DELETE OR UPDATE ON "Destination" FOR EACH
        ROW EXECUTE FUNCTION announce('settings');

CREATE TABLE "ModelServer" (
    id text NOT NULL,
    name text NOT NULL,
    url text NOT NULL,
    local boolean NOT NULL,
    "maxConcurrent" integer NOT NULL,
    "contextTokens" integer,
    "sealedKey" text,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "deletedAt" timestamptz,
    CONSTRAINT "ModelServer_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "ModelServer_name_idx" ON "ModelServer" (name) WHERE ("deletedAt" IS NULL);
CREATE TRIGGER "ModelServer_announce" AFTER INSERT OR DELETE OR UPDATE ON "ModelServer" FOR EACH
        ROW EXECUTE FUNCTION announce('lists');
CREATE TRIGGER "ModelServer_announce_key" AFTER INSERT OR UPDATE ON "ModelServer" FOR EACH ROW
        EXECUTE FUNCTION announce('settings');

CREATE TABLE "Note" (
    id text NOT NULL,
    agent text NOT NULL,
    team text,
    text text NOT NULL,
    "runId" text NOT NULL,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "deletedAt" timestamptz,
    CONSTRAINT "Note_pkey" PRIMARY KEY (id)
);
CREATE INDEX "Note_agent_idx" ON "Note" (agent) WHERE (team IS NULL);
CREATE INDEX "Note_createdAt_idx" ON "Note" ("createdAt", id);
CREATE INDEX "Note_deletedAt_idx" ON "Note" ("deletedAt") WHERE ("deletedAt" IS NOT NULL);
CREATE INDEX "Note_team_idx" ON "Note" (team) WHERE (team IS NOT NULL);
CREATE TRIGGER "Note_announce" AFTER INSERT OR DELETE OR UPDATE ON "Note" FOR EACH ROW EXECUTE
        FUNCTION announce('lists');

CREATE TABLE "Thread" (
    id text NOT NULL,
    title text NOT NULL,
    tags jsonb DEFAULT '[]' NOT NULL,
    status text NOT NULL,
    "workItemId" text,
    "activeAt" timestamptz DEFAULT now() NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "deletedAt" timestamptz,
    CONSTRAINT "Thread_status_check" CHECK ((status = ANY (ARRAY['active', 'paused', 'completed',
        'archived']))),
    CONSTRAINT "Thread_pkey" PRIMARY KEY (id),
    CONSTRAINT "Thread_workItemId_fkey" FOREIGN KEY ("workItemId") REFERENCES "WorkItem"(id) ON
        DELETE SET NULL
);
CREATE INDEX "Thread_activeAt_idx" ON "Thread" ("activeAt", id);
CREATE INDEX "Thread_deletedAt_idx" ON "Thread" ("deletedAt") WHERE ("deletedAt" IS NOT NULL);
CREATE INDEX "Thread_status_idx" ON "Thread" (status, "activeAt", id);
CREATE INDEX "Thread_workItemId_idx" ON "Thread" ("workItemId") WHERE ("workItemId" IS NOT NULL);
CREATE TRIGGER "Thread_announce" AFTER INSERT OR DELETE OR UPDATE ON "Thread" FOR EACH ROW EXECUTE
        FUNCTION announce('lists');

CREATE TABLE "Todo" (
    id text NOT NULL,
    title text NOT NULL,
    description text DEFAULT '' NOT NULL,
    state text NOT NULL,
    reason text,
    list text NOT NULL,
    "position" numeric DEFAULT nextval('"Todo_position_seq"') NOT NULL,
    agent text,
    "projectId" text,
    "dependsOn" text[] DEFAULT '{}' NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    "updatedBy" text NOT NULL,
    "runId" text,
    held boolean DEFAULT false NOT NULL,
    "givenUp" boolean DEFAULT false NOT NULL,
    barred boolean DEFAULT false NOT NULL,
    "deletedAt" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    reopenings integer DEFAULT 0 NOT NULL,
    "reopenedAt" timestamptz,
    priority text DEFAULT 'normal' NOT NULL,
    "dueAt" timestamptz,
    "notBefore" timestamptz,
    mine boolean DEFAULT false NOT NULL,
    CONSTRAINT "Todo_priority_check" CHECK ((priority = ANY (ARRAY['urgent', 'high', 'normal',
        'low']))),
    CONSTRAINT "Todo_reason_given" CHECK (((state = 'blocked') = (reason IS NOT NULL))),
    CONSTRAINT "Todo_state_check" CHECK ((state = ANY (ARRAY['empty', 'started', 'blocked',
        'completed']))),
    CONSTRAINT "Todo_pkey" PRIMARY KEY (id),
    CONSTRAINT "Todo_projectId_fkey" FOREIGN KEY ("projectId") REFERENCES "Project"(id),
    CONSTRAINT "Todo_runId_fkey" FOREIGN KEY ("runId") REFERENCES "Run"(id) ON DELETE SET NULL
);
CREATE INDEX "Todo_agent_idx" ON "Todo" (agent, state, list, "position", id) WHERE ((agent IS NOT
        NULL) AND ("deletedAt" IS NULL));
CREATE INDEX "Todo_deletedAt_idx" ON "Todo" ("deletedAt") WHERE ("deletedAt" IS NOT NULL);
CREATE INDEX "Todo_dueAt_idx" ON "Todo" ("dueAt") WHERE (("dueAt" IS NOT NULL) AND (state <>
        'completed') AND ("deletedAt" IS NULL));
CREATE INDEX "Todo_held_idx" ON "Todo" (id) WHERE held;
CREATE INDEX "Todo_list_idx" ON "Todo" (list, "position", id) WHERE ("deletedAt" IS NULL);
CREATE INDEX "Todo_projectId_idx" ON "Todo" ("projectId", state, list, "position", id) WHERE
        ("projectId" IS NOT NULL);
CREATE INDEX "Todo_ready_idx" ON "Todo" (array_position('{urgent,high,normal,low}', priority),
        "dueAt", "position", id) WHERE ((state = 'empty') AND ("deletedAt" IS NULL));
CREATE INDEX "Todo_runId_idx" ON "Todo" ("runId") WHERE ("runId" IS NOT NULL);
CREATE INDEX "Todo_state_idx" ON "Todo" (state, list, "position", id) WHERE ("deletedAt" IS NULL);
CREATE INDEX "Todo_trigrams_idx" ON "Todo" USING gin ("trigramsOf"(((title || ' ') ||
        description))) WITH (fastupdate=off);
ALTER INDEX "Todo_trigrams_idx" ALTER COLUMN 1 SET STATISTICS 0;
CREATE TRIGGER "Todo_announce" AFTER INSERT OR UPDATE ON "Todo" FOR EACH ROW EXECUTE FUNCTION
        announce('lists');

CREATE TABLE "WorkItem" (
    id text NOT NULL,
    title text NOT NULL,
    description text NOT NULL,
    type text NOT NULL,
    status text NOT NULL,
    owner text,
    assignee text,
    metadata jsonb DEFAULT '{}' NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "deletedAt" timestamptz,
    "threadIds" text[] DEFAULT '{}' NOT NULL,
    CONSTRAINT "WorkItem_status_check" CHECK ((status = ANY (ARRAY['open', 'in_progress', 'review',
        'done', 'archived']))),
    CONSTRAINT "WorkItem_type_check" CHECK ((type = ANY (ARRAY['task', 'project', 'document',
        'idea']))),
    CONSTRAINT "WorkItem_pkey" PRIMARY KEY (id)
);
CREATE INDEX "WorkItem_deletedAt_idx" ON "WorkItem" ("deletedAt") WHERE ("deletedAt" IS NOT NULL);
CREATE INDEX "WorkItem_updatedAt_idx" ON "WorkItem" ("updatedAt", id);
CREATE TRIGGER "WorkItem_announce" AFTER INSERT OR DELETE OR UPDATE ON "WorkItem" FOR EACH ROW
        EXECUTE FUNCTION announce('lists');

CREATE TABLE "Delivery" (
    id text NOT NULL,
    alert jsonb DEFAULT '{}' NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    "notBefore" timestamptz DEFAULT now() NOT NULL,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    destination text,
    "runId" text,
    status text DEFAULT 'pending' NOT NULL,
    "partsSent" integer DEFAULT 0 NOT NULL,
    error text,
    "inFlight" boolean DEFAULT false NOT NULL,
    "failingSince" timestamptz,
    "endedAt" timestamptz,
    CONSTRAINT "Delivery_status_check" CHECK ((status = ANY (ARRAY['pending', 'delivered',
        'failed', 'omitted']))),
    CONSTRAINT "Delivery_pkey" PRIMARY KEY (id)
);
CREATE INDEX "Delivery_endedAt_idx" ON "Delivery" ("endedAt") WHERE ("runId" IS NULL);
CREATE INDEX "Delivery_pending_idx" ON "Delivery" (destination, "createdAt") WHERE (status =
        'pending');
CREATE INDEX "Delivery_runId_idx" ON "Delivery" ("runId") WHERE ("runId" IS NOT NULL);
CREATE TRIGGER "Delivery_announce" AFTER INSERT ON "Delivery" FOR EACH ROW EXECUTE FUNCTION
        announce('inbox');
CREATE TRIGGER "Delivery_announceStatus" AFTER UPDATE OF status, error ON "Delivery" FOR EACH ROW
        EXECUTE FUNCTION announce('inbox');

CREATE TABLE "Event" (
    id text NOT NULL,
    "runId" text NOT NULL,
    "jobId" text NOT NULL,
    seq integer NOT NULL,
    body jsonb DEFAULT '{}' NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Event_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "Event_runId_seq_idx" ON "Event" ("runId", seq);

CREATE TABLE "FileChange" (
    id text NOT NULL,
    seq bigint NOT NULL,
    path text NOT NULL,
    before text,
    after text,
    writer text NOT NULL,
    "runIds" text[] NOT NULL,
    "treeIds" text[] NOT NULL,
    commits jsonb DEFAULT '[]' NOT NULL,
    "itemId" text,
    reverted boolean DEFAULT false NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "FileChange_writer_check" CHECK ((writer = ANY (ARRAY['operator',
        'presumed_operator', 'other', 'claimed_operator', 'concurrent', 'run']))),
    CONSTRAINT "FileChange_pkey" PRIMARY KEY (id)
);
ALTER TABLE ONLY "FileChange" ALTER COLUMN seq SET DEFAULT nextval('"FileChange_seq_seq"');
CREATE INDEX "FileChange_createdAt_idx" ON "FileChange" ("createdAt");
CREATE INDEX "FileChange_itemId_idx" ON "FileChange" ("itemId") WHERE ("itemId" IS NOT NULL);
CREATE INDEX "FileChange_path_idx" ON "FileChange" (path, seq);
CREATE INDEX "FileChange_seq_idx" ON "FileChange" (seq);
CREATE INDEX "FileChange_treeIds_idx" ON "FileChange" USING gin ("treeIds") WITH (fastupdate=off);
CREATE TRIGGER "FileChange_announce" AFTER INSERT OR UPDATE ON "FileChange" FOR EACH ROW EXECUTE
        FUNCTION announce('lists');

CREATE TABLE "FileText" (
    id text NOT NULL,
    digest text NOT NULL,
    text text NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "FileText_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "FileText_digest_idx" ON "FileText" (digest);

CREATE TABLE "HistoryEntry" (
    id text NOT NULL,
    "jobId" text NOT NULL,
    "position" integer NOT NULL,
    body jsonb DEFAULT '{}' NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "HistoryEntry_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "HistoryEntry_jobId_position_idx" ON "HistoryEntry" ("jobId", "position");

CREATE TABLE "HourTally" (
    id text NOT NULL,
    "startsAt" timestamptz NOT NULL,
    completed integer NOT NULL,
    failed integer NOT NULL,
    aborted integer NOT NULL,
    skipped integer NOT NULL,
    "otherBars" jsonb DEFAULT '[]' NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    unchecked integer DEFAULT 0 NOT NULL,
    CONSTRAINT "HourTally_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "HourTally_startsAt_idx" ON "HourTally" ("startsAt");

CREATE TABLE "InboxItem" (
    id text NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    title text NOT NULL,
    message text NOT NULL,
    count integer DEFAULT 1 NOT NULL,
    "runId" text,
    "scheduleId" text,
    "dismissedAt" timestamptz,
    "resolvedAt" timestamptz,
    resolution text,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    "projectId" text,
    path text,
    digest text,
    breach jsonb,
    "failedRunIds" text[] DEFAULT '{}' NOT NULL,
    "todoId" text,
    CONSTRAINT "InboxItem_kind_check" CHECK ((kind = ANY (ARRAY['waiting', 'failure', 'paused',
        'budget', 'outage', 'approval', 'change', 'question', 'replan', 'tool_call', 'edit',
        'proposal', 'delivery']))),
    CONSTRAINT "InboxItem_pkey" PRIMARY KEY (id),
    CONSTRAINT "InboxItem_projectId_fkey" FOREIGN KEY ("projectId") REFERENCES "Project"(id),
    CONSTRAINT "InboxItem_runId_fkey" FOREIGN KEY ("runId") REFERENCES "Run"(id) ON DELETE SET NULL,
    CONSTRAINT "InboxItem_scheduleId_fkey" FOREIGN KEY ("scheduleId") REFERENCES "Schedule"(id)
);
CREATE INDEX "InboxItem_closed_idx" ON "InboxItem" ("createdAt", id) WHERE (("resolvedAt" IS NOT
        NULL) OR ("dismissedAt" IS NOT NULL));
CREATE INDEX "InboxItem_createdAt_idx" ON "InboxItem" ("createdAt", id);
CREATE UNIQUE INDEX "InboxItem_kind_subject_idx" ON "InboxItem" (kind, subject) WHERE ("resolvedAt"
        IS NULL);
CREATE INDEX "InboxItem_open_idx" ON "InboxItem" ("createdAt", id) WHERE (("resolvedAt" IS NULL)
        AND ("dismissedAt" IS NULL));
CREATE INDEX "InboxItem_runId_idx" ON "InboxItem" ("runId") WHERE ("runId" IS NOT NULL);
CREATE TRIGGER "InboxItem_announce" AFTER INSERT OR UPDATE ON "InboxItem" FOR EACH ROW EXECUTE
        FUNCTION announce('inbox');

CREATE TABLE "Ledger" (
    id text NOT NULL,
    account text NOT NULL,
    "startsAt" timestamptz NOT NULL,
    usd double precision NOT NULL,
    "lacksPrice" boolean NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Ledger_pkey" PRIMARY KEY (id)
);
CREATE INDEX "Ledger_account_idx" ON "Ledger" (account, "startsAt");

CREATE TABLE "McpCall" (
    id text NOT NULL,
    server text NOT NULL,
    tool text,
    caller text NOT NULL,
    "runId" text,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "McpCall_server_check" CHECK ((server = ANY (ARRAY['discover', 'todo', 'runs']))),
    CONSTRAINT "McpCall_pkey" PRIMARY KEY (id),
    CONSTRAINT "McpCall_runId_fkey" FOREIGN KEY ("runId") REFERENCES "Run"(id) ON DELETE SET NULL
);
CREATE UNIQUE INDEX "McpCall_server_idx" ON "McpCall" (server, ((tool IS NULL)));

CREATE TABLE "ModelCall" (
    id text NOT NULL,
    "runId" text NOT NULL,
    "leaseToken" text NOT NULL,
    process text NOT NULL,
    server text NOT NULL,
    model text NOT NULL,
    "isChat" boolean NOT NULL,
    "isLocal" boolean NOT NULL,
    slots integer NOT NULL,
    "passedOver" integer DEFAULT 0 NOT NULL,
    "startedAt" timestamptz,
    "endedAt" timestamptz,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "ModelCall_pkey" PRIMARY KEY (id)
);

CREATE TABLE "PendingFire" (
    id text NOT NULL,
    "scheduleId" text NOT NULL,
    "runId" text,
    paths text[] DEFAULT '{}' NOT NULL,
    "mayBeOwn" boolean DEFAULT false NOT NULL,
    upstream text[] DEFAULT '{}' NOT NULL,
    "notBefore" timestamptz DEFAULT now() NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "PendingFire_pkey" PRIMARY KEY (id),
    CONSTRAINT "PendingFire_scheduleId_fkey" FOREIGN KEY ("scheduleId") REFERENCES "Schedule"(id)
);
CREATE INDEX "PendingFire_notBefore_idx" ON "PendingFire" ("notBefore", id);
CREATE UNIQUE INDEX "PendingFire_scheduleId_idx" ON "PendingFire" ("scheduleId", "mayBeOwn") WHERE
        ("runId" IS NULL);
CREATE TRIGGER "PendingFire_announce" AFTER INSERT ON "PendingFire" FOR EACH ROW EXECUTE FUNCTION
        announce('schedules');

CREATE TABLE "Plan" (
    id text NOT NULL,
    "runId" text NOT NULL,
    revision bigint NOT NULL,
    version integer NOT NULL,
    control jsonb DEFAULT '{}' NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Plan_pkey" PRIMARY KEY (id),
    CONSTRAINT "Plan_runId_fkey" FOREIGN KEY ("runId") REFERENCES "Run"(id)
);
CREATE UNIQUE INDEX "Plan_runId_idx" ON "Plan" ("runId");

CREATE TABLE "PlanVersion" (
    id text NOT NULL,
    "runId" text NOT NULL,
    version integer NOT NULL,
    source text NOT NULL,
    text text NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "PlanVersion_source_check" CHECK ((source = ANY (ARRAY['amended', 'replanned']))),
    CONSTRAINT "PlanVersion_pkey" PRIMARY KEY (id),
    CONSTRAINT "PlanVersion_runId_fkey" FOREIGN KEY ("runId") REFERENCES "Run"(id)
);
CREATE UNIQUE INDEX "PlanVersion_runId_version_idx" ON "PlanVersion" ("runId", version);

CREATE TABLE "RuntimeState" (
    id text NOT NULL,
    runtime text NOT NULL,
    "heldSince" timestamptz,
    "heldUntil" timestamptz,
    "holdMessage" text,
    "configuredSlots" integer,
    "allowedSlots" integer,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "RuntimeState_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "RuntimeState_runtime_idx" ON "RuntimeState" (runtime);
CREATE TRIGGER "RuntimeState_announce" AFTER INSERT OR DELETE OR UPDATE ON "RuntimeState" FOR EACH
        ROW EXECUTE FUNCTION announce('settings');

CREATE TABLE "SearchText" (
    id text NOT NULL,
    "jobId" text NOT NULL,
    text text,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "SearchText_pkey" PRIMARY KEY (id),
    CONSTRAINT "SearchText_jobId_fkey" FOREIGN KEY ("jobId") REFERENCES "AgentJob"(id) ON DELETE
        CASCADE
);
CREATE UNIQUE INDEX "SearchText_jobId_idx" ON "SearchText" ("jobId");

CREATE TABLE "Seat" (
    id text NOT NULL,
    "runId" text NOT NULL,
    "threadId" text NOT NULL,
    "turnRunId" text NOT NULL,
    team text,
    "callId" text,
    "heardInRound" integer,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Seat_pkey" PRIMARY KEY (id),
    CONSTRAINT "Seat_threadId_fkey" FOREIGN KEY ("threadId") REFERENCES "Thread"(id) ON DELETE
        CASCADE
);
CREATE UNIQUE INDEX "Seat_callId_idx" ON "Seat" ("callId") WHERE ("callId" IS NOT NULL);
CREATE UNIQUE INDEX "Seat_runId_idx" ON "Seat" ("runId");
CREATE INDEX "Seat_threadId_idx" ON "Seat" ("threadId", "createdAt", "runId");

CREATE TABLE "Session" (
    id text NOT NULL,
    data bytea NOT NULL,
    expiry_date timestamptz NOT NULL,
    CONSTRAINT "Session_pkey" PRIMARY KEY (id)
);
CREATE TRIGGER "Session_announce" AFTER DELETE ON "Session" FOR EACH ROW EXECUTE FUNCTION
        announce('credentials');

CREATE TABLE "SignInAttempt" (
    id text NOT NULL,
    address text NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "SignInAttempt_pkey" PRIMARY KEY (id)
);
CREATE INDEX "SignInAttempt_createdAt_idx" ON "SignInAttempt" ("createdAt");

CREATE TABLE "Skill" (
    id text NOT NULL,
    path text NOT NULL,
    department text NOT NULL,
    name text NOT NULL,
    description text,
    "whenToUse" text,
    prerequisites jsonb DEFAULT '[]' NOT NULL,
    "allowedTools" jsonb DEFAULT '[]' NOT NULL,
    warnings jsonb DEFAULT '[]' NOT NULL,
    text text NOT NULL,
    digest text NOT NULL,
    "nameStems" text[] NOT NULL,
    stems text[] NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    summary text GENERATED ALWAYS AS (unaccented(((((path || ' ') || name) || COALESCE((' ' ||
        description), '')) || COALESCE((' ' || "whenToUse"), '')))) STORED NOT NULL,
    words tsvector GENERATED ALWAYS AS (strip(to_tsvector('english'::regconfig,
        translate(unaccented("left"(((((name || COALESCE((' ' || description), '')) || COALESCE(('
        ' || "whenToUse"), '')) || ' ') || text), 100000)), '-_/', '   ')))) STORED NOT NULL,
    CONSTRAINT "Skill_pkey" PRIMARY KEY (id)
);
CREATE INDEX "Skill_department_idx" ON "Skill" (lower(department), path);
CREATE INDEX "Skill_names_idx" ON "Skill" USING gin ("namesOfSkill"(path, name)) WITH
        (fastupdate=off);
CREATE UNIQUE INDEX "Skill_path_idx" ON "Skill" (path);
CREATE INDEX "Skill_stems_idx" ON "Skill" USING gin (stems) WITH (fastupdate=off);
CREATE INDEX "Skill_trigrams_idx" ON "Skill" USING gin ("trigramsOf"(summary)) WITH
        (fastupdate=off);
CREATE INDEX "Skill_words_idx" ON "Skill" USING gin (words) WITH (fastupdate=off);
CREATE TRIGGER "Skill_announce" AFTER INSERT OR DELETE OR UPDATE ON "Skill" FOR EACH ROW EXECUTE
        FUNCTION announce('workspace');

CREATE TABLE "Step" (
    id text NOT NULL,
    "planRunId" text NOT NULL,
    name text NOT NULL,
    "runId" text NOT NULL,
    "firstRunId" text,
    stage text NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Step_stage_check" CHECK ((stage = ANY (ARRAY['live', 'completed', 'failed']))),
    CONSTRAINT "Step_pkey" PRIMARY KEY (id),
    CONSTRAINT "Step_planRunId_fkey" FOREIGN KEY ("planRunId") REFERENCES "Run"(id)
);
CREATE INDEX "Step_live_idx" ON "Step" ("planRunId") WHERE (stage = 'live');
CREATE UNIQUE INDEX "Step_planRunId_name_idx" ON "Step" ("planRunId", name);

CREATE TABLE "TeamMessage" (
    id text NOT NULL,
    "turnRunId" text NOT NULL,
    "runId" text NOT NULL,
    sender text NOT NULL,
    recipient text NOT NULL,
    text text NOT NULL,
    "isRead" boolean DEFAULT false NOT NULL,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "TeamMessage_pkey" PRIMARY KEY (id),
    CONSTRAINT "TeamMessage_turnRunId_fkey" FOREIGN KEY ("turnRunId") REFERENCES "Seat"("runId") ON
        DELETE CASCADE
);
CREATE INDEX "TeamMessage_turnRunId_idx" ON "TeamMessage" ("turnRunId", "createdAt");
CREATE TRIGGER "TeamMessage_announce" AFTER INSERT OR UPDATE ON "TeamMessage" FOR EACH ROW EXECUTE
        FUNCTION announce('lists');

CREATE TABLE "TodoChange" (
    id text NOT NULL,
    "todoId" text NOT NULL,
    actor text NOT NULL,
    "runId" text,
    action text NOT NULL,
    fields jsonb DEFAULT '[]' NOT NULL,
    note text,
    "createdAt" timestamptz DEFAULT clock_timestamp() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "TodoChange_action_check" CHECK ((action = ANY (ARRAY['created', 'changed',
        'deleted', 'restored']))),
    CONSTRAINT "TodoChange_pkey" PRIMARY KEY (id),
    CONSTRAINT "TodoChange_runId_fkey" FOREIGN KEY ("runId") REFERENCES "Run"(id) ON DELETE SET
        NULL,
    CONSTRAINT "TodoChange_todoId_fkey" FOREIGN KEY ("todoId") REFERENCES "Todo"(id) ON DELETE
        CASCADE
);
CREATE INDEX "TodoChange_runId_idx" ON "TodoChange" ("runId") WHERE ("runId" IS NOT NULL);
CREATE INDEX "TodoChange_todoId_idx" ON "TodoChange" ("todoId", "createdAt", id);

CREATE TABLE "Token" (
    id text NOT NULL,
    name text NOT NULL,
    scopes jsonb DEFAULT '[]' NOT NULL,
    hash text NOT NULL,
    "lastUsedAt" timestamptz,
    "revokedAt" timestamptz,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "Token_pkey" PRIMARY KEY (id)
);
CREATE UNIQUE INDEX "Token_hash_idx" ON "Token" (hash);
CREATE UNIQUE INDEX "Token_name_idx" ON "Token" (name) WHERE ("revokedAt" IS NULL);
CREATE TRIGGER "Token_announce" AFTER INSERT OR UPDATE OF "revokedAt" ON "Token" FOR EACH ROW
        EXECUTE FUNCTION announce('lists');
CREATE TRIGGER "Token_announceRevoked" AFTER UPDATE OF "revokedAt" ON "Token" FOR EACH ROW EXECUTE
        FUNCTION announce('credentials');

CREATE TABLE "Workspace" (
    id text NOT NULL,
    source text,
    generation bigint DEFAULT 0 NOT NULL,
    "readAt" timestamptz,
    revision text,
    problem text,
    warnings jsonb DEFAULT '[]' NOT NULL,
    definitions jsonb DEFAULT '{}' NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    followed text,
    head text,
    CONSTRAINT "Workspace_pkey" PRIMARY KEY (id)
);
CREATE TRIGGER "Workspace_announce" AFTER UPDATE ON "Workspace" FOR EACH ROW WHEN (((((old.problem
        IS DISTINCT FROM new.problem) OR (old.warnings IS DISTINCT FROM new.warnings)) OR
        (old.definitions IS DISTINCT FROM new.definitions)) OR (old.source IS DISTINCT FROM
        new.source))) EXECUTE FUNCTION announce('workspace');

CREATE TABLE "WorkspaceFile" (
    id text NOT NULL,
    path text NOT NULL,
    digest text NOT NULL,
    name text NOT NULL,
    "createdAt" timestamptz DEFAULT now() NOT NULL,
    "updatedAt" timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT "WorkspaceFile_pkey" PRIMARY KEY (id)
);
CREATE INDEX "WorkspaceFile_name_idx" ON "WorkspaceFile" (name);
CREATE UNIQUE INDEX "WorkspaceFile_path_idx" ON "WorkspaceFile" (path);

CREATE TYPE "RunSearch" AS (
	statuses text[],
	agents text[],
	"scheduleId" text,
	"parentId" text,
	"projectId" text,
	"todoId" text,
	"withoutChildren" boolean,
	text text,
	"from" timestamptz,
	before timestamptz,
	"newestAt" timestamptz,
	"newestId" text,
	"oldestAt" timestamptz,
	"oldestId" text,
	"exceptId" text
);

CREATE SEQUENCE "Todo_position_seq"
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE SEQUENCE "FileChange_seq_seq"
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE "FileChange_seq_seq" OWNED BY "FileChange".seq;

CREATE VIEW "QueuedRun" AS
 SELECT r.id,
    r.runtime,
    r.agent,
    r.lane,
        CASE
            WHEN (r.runner IS NULL) THEN r.lock
            ELSE NULL::text
        END AS lock,
    r."parentId",
    r."followsId",
    r."chargedTo",
    r."listedAt",
    r."startedAt",
        CASE
            WHEN r.held THEN 'held'::text
            WHEN (r.preflight IS NOT NULL) THEN 'preflight'::text
            WHEN (r.review IS NOT NULL) THEN 'review'::text
            WHEN (r."notBefore" > now()) THEN 'retryDelay'::text
            WHEN (( SELECT "agentCalled".sync
               FROM "agentCalled"(r.agent) "agentCalled"(id, name, path, spec, revision,
        "remoteId", synced, sync, details, "removedAt", "createdAt", "updatedAt")) =
        'pending'::text) THEN 'agentSync'::text
            ELSE NULL::text
        END AS delay,
    r.origin,
    "capsOver"(r.id, r.delegates, r.caps) AS caps,
    (r.step -> 'price'::text) AS fee
   FROM "Run" r
  WHERE (r.status = 'queued'::text);

CREATE VIEW "ListedRun" AS
 SELECT "Run".id,
    "Run".name,
    "Run".runner,
    "Run".runtime,
    "Run".agent,
    "Run".prompt,
    "Run".lock,
    "Run".limits,
    "Run"."doneWhen",
    "Run".mode,
    "Run".reason,
    "Run".message,
    "Run"."scheduleId",
    "Run"."dueAt",
    "Run"."listedAt",
    "Run"."idempotencyKey",
    "Run"."requestDigest",
    "Run"."createdAt",
    "Run"."updatedAt",
    "Run".status,
    "Run".origin,
    "Run"."completedAt",
    "Run"."lastSeq",
    "Run"."transcriptExpired",
    "Run".output,
    "Run".confirmed,
    "Run"."parentId",
    "Run"."followsId",
    "Run".continues,
    "Run"."tickId",
    "Run"."todoId",
    "Run"."projectId",
    "Run".phase,
    "Run"."startedAt",
    "Run"."abortReason",
    "Run"."abortRequestedAt",
    "Run"."waitingFor",
    "Run"."fallbackFor",
    "Run".deliver
   FROM "Run"
UNION ALL
 SELECT "SkippedFire".id,
    "SkippedFire".name,
    "SkippedFire".runner,
    "SkippedFire".runtime,
    "SkippedFire".agent,
    "SkippedFire".prompt,
    "SkippedFire".lock,
    "SkippedFire".limits,
    "SkippedFire"."doneWhen",
    "SkippedFire".mode,
    "SkippedFire".reason,
    "SkippedFire".message,
    "SkippedFire"."scheduleId",
    "SkippedFire"."dueAt",
    "SkippedFire"."listedAt",
    "SkippedFire"."idempotencyKey",
    "SkippedFire"."requestDigest",
    "SkippedFire"."createdAt",
    "SkippedFire"."updatedAt",
    'skipped'::text AS status,
        CASE
            WHEN ("SkippedFire"."dueAt" IS NULL) THEN 'run_now'::text
            ELSE 'schedule'::text
        END AS origin,
    "SkippedFire"."createdAt" AS "completedAt",
    0 AS "lastSeq",
    false AS "transcriptExpired",
    NULL::text AS output,
    NULL::boolean AS confirmed,
    NULL::text AS "parentId",
    NULL::text AS "followsId",
    NULL::jsonb AS continues,
    NULL::text AS "tickId",
    NULL::text AS "todoId",
    NULL::text AS "projectId",
    NULL::text AS phase,
    NULL::timestamptz AS "startedAt",
    NULL::text AS "abortReason",
    NULL::timestamptz AS "abortRequestedAt",
    NULL::text AS "waitingFor",
    NULL::text AS "fallbackFor",
    '{}'::text[] AS deliver
   FROM "SkippedFire";

CREATE VIEW "TimelineBar" AS
 SELECT COALESCE("ListedRun"."scheduleId", ''::text) AS lane,
    "ListedRun".id AS run,
    "ListedRun".status,
    1 AS count,
    (("ListedRun".status = 'failed'::text))::integer AS failed,
    "ListedRun"."listedAt" AS "queuedAt",
    "ListedRun"."startedAt",
        CASE
            WHEN ("ListedRun".status = 'skipped'::text) THEN "ListedRun"."listedAt"
            ELSE "ListedRun"."completedAt"
        END AS "endedAt",
    "ListedRun"."scheduleId",
    "ListedRun"."completedAt"
   FROM "ListedRun"
  WHERE (("ListedRun".origin <> ALL (ARRAY['review'::text, 'step'::text])) AND (("ListedRun".runner
        IS NULL) OR ("ListedRun".reason IS DISTINCT FROM 'no_work'::text)));

CREATE VIEW "A2aTask" AS
 SELECT task.id,
    task."contextId",
    task.verdict,
    task.status,
    task."updatedAt",
    task."isSubmitted",
    COALESCE(( SELECT
                CASE
                    WHEN ((NOT "TaskMessage"."isFromSender") AND ("TaskMessage"."createdAt" >=
        task."updatedAt")) THEN "TaskMessage".text
                    ELSE NULL::text
                END AS "case"
           FROM "TaskMessage"
          WHERE ("TaskMessage"."taskId" = task.id)
          ORDER BY "TaskMessage"."createdAt" DESC
         LIMIT 1), task.message) AS message
   FROM ( SELECT t.id,
            t."contextId",
            t.verdict,
            r.message,
            true AS "isSubmitted",
            COALESCE(r."updatedAt", t."updatedAt") AS "updatedAt",
            COALESCE(r.status,
                CASE (t.verdict -> 'valid'::text)
                    WHEN 'true'::jsonb THEN 'completed'::text
                    ELSE 'failed'::text
                END) AS status
           FROM ("Task" t
             LEFT JOIN "Run" r ON ((r.id = t.id)))
        UNION ALL
         SELECT r.id,
            r.id,
            NULL::jsonb,
            r.message,
            false,
            r."updatedAt",
            r.status
           FROM "ListedRun" r
          WHERE ((r.runtime = 'plan'::text) AND (NOT (EXISTS ( SELECT
                   FROM "Task"
                  WHERE ("Task".id = r.id)))))) task;

CREATE VIEW "ActiveSchedule" AS
 SELECT "Schedule".id,
    "Schedule".runner,
    "Schedule".agent,
    "Schedule"."doneWhen"
   FROM "Schedule"
  WHERE ("Schedule".enabled AND ("Schedule"."deletedAt" IS NULL) AND (("Schedule".at IS NULL) OR
        ("Schedule"."nextFireAt" IS NOT NULL)));

CREATE VIEW "AgentAlias" AS
 SELECT "Agent".name AS alias,
    "Agent".name AS key,
    1 AS rank
   FROM "Agent"
  WHERE ("Agent"."removedAt" IS NULL)
UNION ALL
 SELECT ("Agent".spec ->> 'title'::text) AS alias,
    "Agent".name AS key,
    2 AS rank
   FROM "Agent"
  WHERE (("Agent"."removedAt" IS NULL) AND ("Agent".spec ? 'title'::text))
UNION ALL
 SELECT (listed.value ->> 'name'::text) AS alias,
    COALESCE(( SELECT "agentCalled".name
           FROM "agentCalled"((listed.value ->> 'id'::text)) "agentCalled"(id, name, path, spec,
        revision, "remoteId", synced, sync, details, "removedAt", "createdAt", "updatedAt")
         LIMIT 1), (listed.value ->> 'id'::text)) AS key,
    2 AS rank
   FROM "Setting",
    LATERAL jsonb_array_elements(
        CASE
            WHEN (jsonb_typeof("Setting".value) = 'array'::text) THEN "Setting".value
            ELSE NULL::jsonb
        END) listed(value)
  WHERE ("Setting".name = 'librechatAgents'::text);

CREATE VIEW "AwaitedDocument" AS
 SELECT d."projectId",
    p."projectName",
    p."optedIn",
    d.path,
    d.phase,
    d.status,
    d."selfApproved",
    d."changedSinceApproval",
    d.digest,
    d.warnings
   FROM ("Document" d
     JOIN "Project" p ON ((p.id = d."projectId")))
  WHERE ((d.status = 'review'::text) AND (p.status <> 'archived'::text) AND (NOT (EXISTS ( SELECT
           FROM "Run"
          WHERE (("Run"."projectId" = p.id) AND ("Run".phase = d.phase) AND ("Run"."completedAt" IS
        NULL))))));

CREATE VIEW "BusyTool" AS
 SELECT j."runId",
    j."busyUntil",
    r.lane,
    r."parentId",
    ( SELECT "Run".lane
           FROM "Run"
          WHERE ("Run".id = r."parentId")) AS "parentLane"
   FROM "AgentJob" j,
    LATERAL ( SELECT "Run".lane,
            "Run"."parentId"
           FROM "Run"
          WHERE ("Run".id = j."runId")
         OFFSET 0) r
  WHERE (j."busyUntil" > now());

CREATE VIEW "ClaimedRun" AS
 SELECT r.id,
    r.name,
    r.runtime,
    r.agent,
    r.prompt,
    r.limits,
    r."doneWhen",
    r.mode,
    r.lock,
    r.origin,
    r.depth,
    r."parentId",
    r."scheduleId",
    r."followsId",
    r."todoId",
    r."projectId",
    r.phase,
    r.step,
    r.spent,
    r."lastSeq",
    r.caps,
    r."followUp",
    r.outage,
    r."handOff",
    r."abortReason",
    r."listedAt",
        CASE
            WHEN (r."followUp" IS NULL) THEN r.continues
            ELSE ( SELECT jsonb_build_object('conversationId', "AgentJob"."conversationId",
        'turnId', "AgentJob"."turnId") AS jsonb_build_object
               FROM "AgentJob"
              WHERE (("AgentJob"."runId" = r.id) AND ("AgentJob".status <> 'running'::text))
              ORDER BY "AgentJob"."position" DESC
             LIMIT 1)
        END AS continues,
    ( SELECT to_jsonb(a.*) AS to_jsonb
           FROM "agentCalled"(r.agent) a(id, name, path, spec, revision, "remoteId", synced, sync,
        details, "removedAt", "createdAt", "updatedAt")) AS defined,
    ( SELECT count(*) AS count
           FROM "AgentJob"
          WHERE ("AgentJob"."runId" = r.id)) AS "jobCount",
    COALESCE(r.steers, '[]'::jsonb) AS steers
   FROM "Run" r;

CREATE VIEW "Delegation" AS
 SELECT r.id,
    r."parentId",
    r.runtime,
    r.output,
    r."createdAt",
    jsonb_build_object('runId', r.id, 'agent', r.agent, 'name', r.name, 'status', r.status,
        'message', r.message, 'brief', "left"(COALESCE(( SELECT "AgentJob"."taskPrompt"
           FROM "AgentJob"
          WHERE ("AgentJob"."runId" = r.id)
          ORDER BY "AgentJob"."position"
         LIMIT 1), r.prompt), 8000)) AS json
   FROM "Run" r;

CREATE VIEW "Deleted" AS
 SELECT each.id,
    each.kind,
    each.name,
    each."deletedAt"
   FROM ( SELECT "Schedule".id,
            'schedule'::text AS kind,
            "Schedule".name,
            "Schedule"."deletedAt"
           FROM "Schedule"
        UNION ALL
         SELECT "Todo".id,
            'todo'::text,
            "Todo".title,
            "Todo"."deletedAt"
           FROM "Todo"
        UNION ALL
         SELECT "Thread".id,
            'thread'::text,
            "Thread".title,
            "Thread"."deletedAt"
           FROM "Thread"
        UNION ALL
         SELECT "WorkItem".id,
            'work_item'::text,
            "WorkItem".title,
            "WorkItem"."deletedAt"
           FROM "WorkItem"
        UNION ALL
         SELECT "Note".id,
            'note'::text,
            "left"("Note".text, 200) AS "left",
            "Note"."deletedAt"
           FROM "Note"
        UNION ALL
         SELECT "Destination".id,
            'destination'::text,
            "Destination".name,
            "Destination"."deletedAt"
           FROM "Destination"
        UNION ALL
         SELECT "ModelServer".id,
            'model_server'::text,
            "ModelServer".name,
            "ModelServer"."deletedAt"
           FROM "ModelServer") each
  WHERE (each."deletedAt" IS NOT NULL);

CREATE VIEW "HourTallyEnd" AS
 SELECT COALESCE((max("HourTally"."startsAt") + '01:00:00'::interval), '-infinity'::timestamptz) AS
        at
   FROM "HourTally";

CREATE VIEW "InboxItemDetails" AS
 SELECT i.id,
    i.kind,
    i."runId",
    i."createdAt",
    i."resolvedAt",
    i."dismissedAt",
    jsonb_build_array((to_jsonb(i.*) || jsonb_build_object('runName', r.name, 'call', ( SELECT
        jsonb_build_object('id', "AuditEntry".id, 'tool', "AuditEntry".action, 'expiresAt',
        "AuditEntry"."expiresAt", 'arguments', COALESCE("AuditEntry"."editedArguments",
        "AuditEntry".arguments)) AS jsonb_build_object
           FROM "AuditEntry"
          WHERE ((i.kind = 'tool_call'::text) AND ("AuditEntry".id = i.digest))), 'canRetry',
        COALESCE(((i."resolvedAt" IS NULL) AND (r.id = ANY (i."failedRunIds")) AND
        ("retryState"(r.id) = 'open'::text)), false), 'canReply', COALESCE(((i."resolvedAt" IS
        NULL) AND (r.reason = 'blocked'::text) AND (r.mode = 'stream'::text) AND (r.runtime = ANY
        (ARRAY['librechat'::text, 'model'::text])) AND ("retryState"(r.id) = 'open'::text)),
        false))), ( SELECT "AgentJob"."conversationId"
           FROM "AgentJob"
          WHERE (("AgentJob"."runId" = r.id) AND ("AgentJob".status = 'running'::text) AND (i.kind
        = 'waiting'::text)))) AS json
   FROM ("InboxItem" i
     LEFT JOIN "Run" r ON ((r.id = i."runId")));

CREATE VIEW "LeasedRun" AS
 SELECT "Run".id,
    "Run".runtime,
    "Run"."leasedUntil"
   FROM "Run"
  WHERE (("Run".status = ANY (ARRAY['running'::text, 'waiting'::text])) AND ((NOT "Run".held) OR
        ("Run"."abortReason" IS NOT NULL) OR (NOT (EXISTS ( SELECT
           FROM "Setting"
          WHERE (("Setting".name = 'preferences'::text) AND (("Setting".value -> 'paused'::text) =
        'true'::jsonb)))))));

CREATE VIEW "ModelQueue" AS
 SELECT queue.calls,
    md5((queue.calls)::text) AS version
   FROM ( SELECT COALESCE(json_agg(c.* ORDER BY (c.server COLLATE "C"), c."createdAt", c.id),
        '[]'::json) AS calls
           FROM "ModelCall" c) queue;

CREATE VIEW "NextDelivery" AS
 SELECT DISTINCT ON ("Delivery".destination) "Delivery".id,
    "Delivery".destination,
    "Delivery"."notBefore"
   FROM "Delivery"
  WHERE ("Delivery".status = 'pending'::text)
  ORDER BY "Delivery".destination, "Delivery"."createdAt", "Delivery".id;

CREATE VIEW "PlanText" AS
 SELECT r.id AS "runId",
    COALESCE(( SELECT "PlanVersion".text
           FROM "PlanVersion"
          WHERE ("PlanVersion"."runId" = r.id)
          ORDER BY "PlanVersion".version DESC
         LIMIT 1), r.prompt) AS text
   FROM "ListedRun" r;

CREATE VIEW "ProjectDetails" AS
 SELECT p.id,
    p.department,
    p."projectName",
    p.path,
    p.phase,
    p.status,
    p."optedIn",
    (to_jsonb(p.*) || jsonb_build_object('documents', ARRAY( SELECT to_jsonb(d.*) AS to_jsonb
           FROM ( SELECT "Document".path,
                    "Document".phase,
                    "Document".status,
                    "Document"."selfApproved",
                    "Document"."changedSinceApproval",
                    "Document".owner,
                    "Document".approver,
                    "Document".digest,
                    "Document".warnings
                   FROM "Document"
                  WHERE ("Document"."projectId" = p.id)) d
          ORDER BY d.path), 'runs', ARRAY( SELECT to_jsonb(r.*) AS to_jsonb
           FROM ( SELECT DISTINCT ON ("Run".phase) "Run".id,
                    "Run".phase,
                    "Run".status,
                    "Run"."listedAt"
                   FROM "Run"
                  WHERE (("Run"."projectId" = p.id) AND ("Run".phase IS NOT NULL) AND ("Run".status
        <> 'skipped'::text) AND (NOT ("Run"."overBudget" AND ("Run"."startedAt" IS NULL))))
                  ORDER BY "Run".phase, "Run"."listedAt" DESC) r
          ORDER BY r."listedAt"))) AS json
   FROM "Project" p
  WHERE (p."removedAt" IS NULL);

CREATE VIEW "TodoDetails" AS
 SELECT t.id,
    t.state,
    t.list,
    t."position",
    t.agent,
    t."dependsOn",
    t."runId",
    t.held,
    t."deletedAt",
    ((to_jsonb(t.*) - 'position'::text) || jsonb_build_object('project', ( SELECT
        (("Project".department || '/'::text) || "Project"."projectName")
           FROM "Project"
          WHERE ("Project".id = t."projectId")), 'waitsFor', ARRAY( SELECT "Todo".title
           FROM "Todo"
          WHERE (("Todo".id = ANY (t."dependsOn")) AND ("Todo".state <> 'completed'::text) AND
        ("Todo"."deletedAt" IS NULL))), 'openRun', ( SELECT "Run".status
           FROM "Run"
          WHERE (("Run".status = ANY (ARRAY['queued'::text, 'running'::text, 'waiting'::text])) AND
        (("Run"."todoId" = t.id) OR (t.held AND ("Run".id = t."runId")) OR ("Run"."doneWhen" @>
        jsonb_build_array(jsonb_build_object('todo', t.id)))))
         LIMIT 1))) AS json,
    t.priority,
    t."dueAt",
    t."notBefore",
    t.mine
   FROM "Todo" t;

CREATE VIEW "ReadyTodo" AS
 SELECT t.id,
    t.list,
    t."position",
    t.agent,
    t.json,
    t."dueAt",
    array_position('{urgent,high,normal,low}'::text[], t.priority) AS rank
   FROM "TodoDetails" t
  WHERE ((t."deletedAt" IS NULL) AND (t.state = 'empty'::text) AND (NOT t.mine) AND ((t."notBefore"
        > now()) IS NOT TRUE) AND (NOT (EXISTS ( SELECT
           FROM unnest(t."dependsOn") needed(needed)
          WHERE ( SELECT (("Todo".state <> 'completed'::text) AND ("Todo"."deletedAt" IS NULL))
                   FROM "Todo"
                  WHERE ("Todo".id = needed.needed))))) AND (NOT (EXISTS ( SELECT
           FROM "Run"
          WHERE (("Run".status = ANY (ARRAY['queued'::text, 'running'::text, 'waiting'::text])) AND
        (("Run"."todoId" = t.id) OR (t.held AND ("Run".id = t."runId")) OR ("Run"."doneWhen" @>
        jsonb_build_array(jsonb_build_object('todo', t.id)))))))));

CREATE VIEW "RunJson" AS
 SELECT r.id,
    (to_jsonb(r.*) || jsonb_build_object('jobs', COALESCE(( SELECT jsonb_agg(j.* ORDER BY
        j."position") AS jsonb_agg
           FROM "AgentJob" j
          WHERE (j."runId" = r.id)), '[]'::jsonb), 'changedFiles', COALESCE(( SELECT
        "ChangeCount".files
           FROM "ChangeCount"
          WHERE ("ChangeCount"."runId" = r.id)), 0), 'deliveries',
        CASE
            WHEN (r.deliver = '{}'::text[]) THEN '{}'::jsonb[]
            ELSE ARRAY( SELECT to_jsonb(d.*) AS to_jsonb
               FROM "Delivery" d
              WHERE (d."runId" = r.id)
              ORDER BY d.destination)
        END, 'retry',
        CASE
            WHEN (r."completedAt" IS NOT NULL) THEN "retryState"(r.id)
            ELSE NULL::text
        END)) AS json
   FROM "ListedRun" r;

CREATE VIEW "SpendingTallyEnd" AS
 SELECT COALESCE((max("tallyBefore"."startsAt") + '00:15:00'::interval), '-infinity'::timestamptz)
        AS at
   FROM "tallyBefore"('all'::text, "seriesOf"(NULL::text), 'infinity'::timestamptz)
        "tallyBefore"(id, "grouping", series, "startsAt", key, "pricedUsd", "assumedUsd", input,
        output, "unpricedRuns", "unpricedTokens", "pricedAt", "assumedAt", "estimatedAt",
        "createdAt", "updatedAt");

CREATE VIEW "Stray" AS
 SELECT j."runId",
    r.runtime,
    r.lane,
    r.lock,
    r."parentId",
    ( SELECT "Run".lane
           FROM "Run"
          WHERE ("Run".id = r."parentId")) AS "parentLane"
   FROM "AgentJob" j,
    LATERAL ( SELECT "Run".runtime,
            "Run".lane,
            "Run".lock,
            "Run"."parentId"
           FROM "Run"
          WHERE ("Run".id = j."runId")
         OFFSET 0) r
  WHERE (j."mayBeLive" AND (j."acceptedAt" IS NOT NULL) AND (j."completedAt" > (now() - '1
        day'::interval)));

CREATE VIEW "TodayRun" AS
 SELECT "ListedRun".id,
    "ListedRun".status,
    "ListedRun"."scheduleId",
    "ListedRun"."listedAt",
    "ListedRun"."completedAt",
    (("ListedRun"."parentId" IS NULL) AND ("ListedRun".reason IS DISTINCT FROM 'no_work'::text) AND
        (("ListedRun".runner IS NULL) OR ("ListedRun".status = ANY (ARRAY['failed'::text,
        'aborted'::text])))) AS "isCounted",
    "ListedRun".confirmed,
    "ListedRun".reason,
    "ListedRun".origin,
    "ListedRun".runner
   FROM "ListedRun";

CREATE VIEW "UnbrokenHold" AS
 SELECT s.runtime,
    s."heldSince",
    s."holdMessage"
   FROM "RuntimeState" s
  WHERE ((s."heldUntil" > (now() - '00:00:30'::interval)) AND (NOT (EXISTS ( SELECT
           FROM ("AgentJob" j
             JOIN "Run" r ON ((r.id = j."runId")))
          WHERE ((r.runtime = s.runtime) AND (j."acceptedAt" > s."heldSince") AND ((j.status =
        'running'::text) OR (j."completedAt" > s."heldSince")))))));

CREATE VIEW "UnstoppedJob" AS
 SELECT j.id,
    j."runId",
    j."completedAt"
   FROM "AgentJob" j
  WHERE (j."mayBeLive" AND (j."acceptedAt" IS NOT NULL) AND (NOT (EXISTS ( SELECT
           FROM "AgentJob" later
          WHERE ((later."conversationId" = j."conversationId") AND (later."startedAt" >
        j."startedAt"))))));

CREATE FUNCTION "accountsOf"(schedule text, caps jsonb) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE
    AS $$
DECLARE
    accounts TEXT[] := ARRAY["schedule"];
BEGIN
    FOR place IN 0 .. jsonb_array_length("caps") - 1 LOOP
        accounts := accounts || ("caps"->place->>'account');
    END LOOP;
    RETURN array_remove(accounts, NULL);
END $$;

CREATE FUNCTION "agentCalled"(called text) RETURNS SETOF "Agent"
    LANGUAGE sql STABLE
    AS $$
    SELECT * FROM "Agent" WHERE "name" = "called" AND "removedAt" IS NULL
    UNION ALL SELECT * FROM "Agent" WHERE "remoteId" = "called" AND "removedAt" IS NULL
$$;

CREATE FUNCTION "capsOver"(run text, delegates boolean, above jsonb) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $_$
    SELECT CASE WHEN $2 THEN coalesce((
        SELECT "caps" FROM "Run" WHERE "parentId" = $1 AND "origin" = 'delegation' LIMIT 1), $3)
    ELSE $3 END
$_$;

CREATE FUNCTION admission(kind text, configured integer, terms jsonb, given "QueuedRun"[], most integer) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
DECLARE
    answers JSONB := '{}';
    "blockedBy" TEXT;
    answer JSONB;
    -- The last run's limits and expected cost are kept, since the next run most often shares them.
    limits JSONB;
    limits_for TEXT;
    expected DOUBLE PRECISION;
    expected_for TEXT;
    is_new BOOLEAN;
    place INTEGER := 0;
    taken JSONB := '{}';
    runs REFCURSOR;
    run "QueuedRun";
    capacity RECORD;
    agent_limit INTEGER;
    live_by_agent JSONB;
    lanes TEXT[] := '{}';
    locks TEXT[] := '{}';
BEGIN
    SELECT * INTO capacity FROM "capacityOf"("kind", "configured");
    agent_limit := capacity."preferences"->>'maxConcurrentPerAgent';
    IF agent_limit IS NOT NULL THEN
        SELECT coalesce(jsonb_object_agg("agent", live), '{}') INTO live_by_agent FROM (
            SELECT "agent", count(*) AS live FROM "Run" WHERE "status" = 'running' GROUP BY 1
        ) AS counted;
    END IF;
    IF "given" IS NULL THEN
        OPEN runs FOR SELECT * FROM "QueuedRun"
            WHERE "runtime" = "kind" AND "agent" <> '' AND "delay" IS NULL
            ORDER BY "parentId" IS NULL, "listedAt", "id";
    END IF;
    LOOP
        IF "given" IS NULL THEN
            EXIT WHEN capacity."blocker" IS NOT NULL OR capacity."free" <= 0 OR "most" = 0;
            FETCH runs INTO run;
        ELSE
            place := place + 1;
            run := "given"[place];
        END IF;
        EXIT WHEN run."id" IS NULL;
        -- A run with no agent uses no runtime, so only the pause of everything applies to it.
        IF run."agent" <> '' THEN
            "blockedBy" := capacity."blocker";
        ELSE
            "blockedBy" := CASE WHEN capacity."preferences"->'paused' = 'true' THEN 'paused' END;
        END IF;
        "blockedBy" := coalesce("blockedBy", run."delay");
        -- Each query stands behind a test of its own, so that a plain run costs none.
        IF "blockedBy" IS NULL AND run."startedAt" IS NOT NULL THEN
            SELECT 'children' INTO "blockedBy" FROM "Run"
            WHERE "parentId" = run."id" AND "completedAt" IS NULL LIMIT 1;
        END IF;
        IF "blockedBy" IS NULL AND run."lane" IS NOT NULL THEN
            SELECT 'lane' INTO "blockedBy" WHERE run."lane" = ANY(lanes) OR EXISTS (
                SELECT FROM "Run" ahead
                WHERE ahead."lane" = run."lane"
                    AND ahead."status" IN ('queued', 'running', 'waiting')
                    AND (ahead."status" <> 'queued'
                        OR (ahead."listedAt", ahead."id") < (run."listedAt", run."id")));
            lanes := lanes || CASE WHEN "given" IS NOT NULL THEN ARRAY[run."lane"] END;
        END IF;
        -- A run keeps its lock between attempts, but not while it waits for a person. While it
        -- waits for children it lends the lock to any run's child, or two parents could each hold
        -- what the other's child needs.
        IF "blockedBy" IS NULL AND run."lock" IS NOT NULL THEN
            SELECT 'lock' INTO "blockedBy" WHERE run."lock" = ANY(locks) OR EXISTS (
                SELECT FROM "Run" holder
                WHERE holder."lock" = run."lock" AND holder."completedAt" IS NULL AND (
                    holder."status" = 'running' OR (
                        holder."status" = 'queued' AND holder."startedAt" IS NOT NULL
                        AND run."startedAt" IS NULL AND (
                            run."parentId" IS NULL OR NOT EXISTS (
                                SELECT FROM "Run"
                                WHERE "parentId" = holder."id" AND "completedAt" IS NULL
                                OFFSET 0)))));
        END IF;
        IF "blockedBy" IS NULL AND (live_by_agent->>run."agent")::int >= agent_limit
                AND run."agent" <> '' THEN
            "blockedBy" := 'agentLimit';
        END IF;
        IF "blockedBy" IS NULL AND coalesce(run."lane", run."followsId", run."lock") IS NOT NULL
        THEN
            SELECT 'stray' INTO "blockedBy" FROM "Stray"
            WHERE run."lane" IN ("lane", "parentLane") OR run."followsId" IN ("runId", "parentId")
                OR run."lock" = "lock" LIMIT 1;
        END IF;
        -- A person who writes to an agent does not wait for its earlier call.
        IF "blockedBy" IS NULL AND coalesce(run."lane", run."followsId") IS NOT NULL
                AND run."origin" NOT IN ('message', 'reply') THEN
            SELECT 'toolCall' INTO "blockedBy" FROM "BusyTool"
            WHERE run."lane" IN ("lane", "parentLane") OR run."followsId" IN ("runId", "parentId")
            LIMIT 1;
        END IF;
        IF "blockedBy" IS NULL AND capacity."free" <= 0 AND run."agent" <> '' THEN
            "blockedBy" := 'noSlot';
        END IF;
        answer := coalesce(to_jsonb("blockedBy"), '0');
        IF "blockedBy" IS NULL AND run."agent" <> '' THEN
            IF limits_for IS DISTINCT FROM concat(run."chargedTo", run."caps") THEN
                limits_for := concat(run."chargedTo", run."caps");
                limits := "limitsOver"(
                    run."chargedTo", run."caps", capacity."preferences", "terms");
            END IF;
            IF expected_for IS DISTINCT FROM concat(run."agent", run."fee") THEN
                expected_for := concat(run."agent", run."fee");
                expected := "expectedCost"(run."agent", run."fee", capacity."preferences", "terms");
            END IF;
            is_new := run."startedAt" IS NULL AND run."origin" <> 'review';
            answer := coalesce(
                "spendingVerdict"(
                    limits, taken, expected, jsonb_typeof(run."fee") = 'number', is_new),
                to_jsonb(coalesce(expected, 0)));
        END IF;
        IF "given" IS NULL THEN
            CONTINUE WHEN jsonb_typeof(answer) = 'string';
            PERFORM FROM "Run" WHERE "id" = run."id" AND "completedAt" IS NULL AND NOT "held"
                FOR NO KEY UPDATE SKIP LOCKED;
            CONTINUE WHEN NOT FOUND;
            "most" := "most" - 1;
        END IF;
        IF jsonb_typeof(answer) = 'number' THEN
            capacity."free" := capacity."free" - 1;
            locks := locks || array_remove(ARRAY[run."lock"], NULL);
            live_by_agent := live_by_agent || jsonb_build_object(
                run."agent", coalesce((live_by_agent->>run."agent")::int, 0) + 1);
            taken := "takeFrom"(limits, taken, answer::float8, is_new);
        END IF;
        answers := answers || jsonb_build_object(run."id", answer);
    END LOOP;
    IF "given" IS NULL THEN
        CLOSE runs;
    END IF;
    RETURN answers;
END $$;

CREATE FUNCTION "admitNew"(kind text, configured integer, terms jsonb, given "QueuedRun"[], "lockSpace" integer, "lockKey" integer) RETURNS jsonb
    LANGUAGE plpgsql STRICT
    AS $$
BEGIN
    IF cardinality("given") = 0 THEN
        RETURN NULL;
    END IF;
    -- The queue is most often empty, which the table shows at far less cost than the view.
    PERFORM FROM "Run" WHERE "status" = 'queued' AND "runtime" = "kind" LIMIT 1;
    IF FOUND THEN
        PERFORM FROM "QueuedRun" WHERE "runtime" = "kind" AND "agent" <> '' AND "delay" IS NULL
        LIMIT 1;
    END IF;
    IF NOT FOUND AND pg_try_advisory_xact_lock("lockSpace", "lockKey") THEN
        RETURN "admission"("kind", "configured", "terms", "given", NULL);
    END IF;
    RETURN (
        SELECT jsonb_object_agg(run."id", coalesce(capacity."blocker", 'noSlot'))
        FROM "capacityOf"("kind", "configured") AS capacity, unnest("given") AS run);
END $$;

CREATE FUNCTION "agentKey"(called text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF "called" = '' OR starts_with("called", 'agent_') THEN
        RETURN "called";
    ELSIF EXISTS (SELECT FROM "agentCalled"("called")) THEN
        RETURN "called";
    END IF;
    RETURN (
        SELECT CASE WHEN count(*) = 1 THEN min(meant) ELSE "called" END
        FROM "agentsMeant"("called") AS meant);
END $$;

CREATE FUNCTION "agentsMeant"(called text) RETURNS SETOF text
    LANGUAGE sql STABLE
    AS $$
    SELECT DISTINCT "key" FROM (
        SELECT "key", rank() OVER (ORDER BY "alias" <> "called", "rank") AS place FROM "AgentAlias"
        WHERE lower(btrim("alias")) = lower("called")) AS found
    WHERE place = 1
$$;

CREATE FUNCTION announce() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_notify('forge', TG_ARGV[0]);
    RETURN NULL;
END $$;

CREATE FUNCTION "announceRun"() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION "announceStepEnd"() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_notify('forge', 'plan ' || NEW."parentId") FROM "Step"
    WHERE "planRunId" = NEW."parentId" AND "stage" = 'live' AND "runId" = NEW."id";
    RETURN NULL;
END $$;

CREATE FUNCTION "bookCharge"() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    quarter TIMESTAMPTZ := date_bin('15 minutes', now(), 'epoch');
    payer TEXT;
BEGIN
    FOREACH payer IN ARRAY NEW."accounts" || 'all'::text LOOP
        INSERT INTO "Ledger" AS booked ("id", "account", "startsAt", "usd", "lacksPrice")
        VALUES ("ledgerRowId"(payer, quarter, pg_backend_pid()), payer, quarter,
            NEW."chargedUsd" - OLD."chargedUsd", NEW."usage"->>'costUsd' IS NULL)
        ON CONFLICT ("id") DO UPDATE SET "usd" = booked."usd" + excluded."usd",
            "lacksPrice" = booked."lacksPrice" OR excluded."lacksPrice", "updatedAt" = now();
    END LOOP;
    RETURN NULL;
END $$;

CREATE FUNCTION "capacityOf"(kind text, configured integer) RETURNS TABLE(slots integer, free bigint, blocker text, preferences jsonb)
    LANGUAGE sql STABLE
    AS $$
    SELECT slots,
        slots - (SELECT count(*) FROM "Stray" WHERE "runtime" = "kind") - (
            SELECT count(*) FROM "Run" WHERE "status" = 'running' AND "runtime" = "kind"),
        CASE WHEN "configured" IS NULL THEN 'noRuntime'
            WHEN p."value"->'paused' = 'true' THEN 'paused'
            WHEN s."heldUntil" > now() THEN 'outage' END,
        p."value"
    FROM (SELECT) AS one
        LEFT JOIN "Setting" p ON p."name" = 'preferences'
        LEFT JOIN "RuntimeState" s ON s."runtime" = "kind",
        LATERAL (SELECT least("configured", (p."value"->>'maxConcurrent')::int,
            CASE WHEN s."configuredSlots" = "configured" THEN s."allowedSlots" END)) AS most (slots)
$$;

CREATE FUNCTION "dayTotals"("dayStarts" timestamptz[], "dayEnds" timestamptz[], until timestamptz) RETURNS TABLE("startsAt" timestamptz, "endsAt" timestamptz, number bigint, "newJobs" bigint, usd double precision, estimated boolean, unknown bigint)
    LANGUAGE sql STABLE
    AS $$
    SELECT day.starts, day.ends, day.n, later.jobs,
        CASE WHEN t."id" IS NULL AND later.jobs = 0 THEN 0
            ELSE coalesce(t."usd" + later.usd, t."usd", later.usd) END,
        (t."estimated" OR later.estimated) IS TRUE, coalesce(t."unknown", 0) + later.unknown
    FROM unnest("dayStarts", "dayEnds") WITH ORDINALITY AS day (starts, ends, n)
        LEFT JOIN "DayTally" t ON (t."startsAt", t."endsAt") = (day.starts, day.ends),
        LATERAL (
            SELECT count(*) AS jobs, sum(cost) AS usd,
                bool_or(j."usage"->'estimated' = 'true' AND cost IS NOT NULL) AS estimated,
                count(DISTINCT j."runId") FILTER (WHERE cost IS NULL AND (j."position" = 1 OR (
                    SELECT count(*) = 0 FROM "AgentJob" tallied
                    WHERE tallied."runId" = j."runId" AND tallied."acceptedAt" IS NOT NULL
                        AND tallied."usage"->>'costUsd' IS NULL
                        AND tallied."completedAt" >= day.starts
                        AND tallied."completedAt" < t."countedUntil"))) AS unknown
            FROM (
                SELECT "runId", "position", "usage", "acceptedAt" FROM "AgentJob"
                WHERE "completedAt" >= coalesce(t."countedUntil", day.starts)
                    AND "completedAt" < least(day.ends, "until")
                UNION ALL SELECT "runId", "position", "usage", "acceptedAt" FROM "AgentJob"
                WHERE "status" = 'running' AND "until" IS NULL AND day.n = cardinality("dayStarts")
            ) AS j, LATERAL (SELECT (j."usage"->>'costUsd')::float8) AS its (cost)
            WHERE j."acceptedAt" IS NOT NULL) AS later
$$;

CREATE FUNCTION "earlierBars"(since timestamptz) RETURNS SETOF "TimelineBar"
    LANGUAGE sql STABLE
    AS $$
    SELECT * FROM "TimelineBar"
    WHERE "status" IN ('queued', 'running', 'waiting') AND "queuedAt" < "since"
    UNION ALL SELECT * FROM "TimelineBar"
    WHERE "completedAt" - "queuedAt" > interval '1 hour' AND "status" <> 'skipped'
        AND "completedAt" >= "since" AND "since" - "queuedAt" > interval '1 hour'
$$;

CREATE FUNCTION "exchangeCalls"(writer text, seen text, changed jsonb, gone text[], "lockSpace" integer, "lockKey" integer) RETURNS json
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION "expectedCost"(agent text, fee jsonb, preferences jsonb, terms jsonb) RETURNS double precision
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    known_as TEXT := "agent";
    price JSONB;
    recent DOUBLE PRECISION;
BEGIN
    IF jsonb_typeof("fee") = 'number' THEN
        RETURN nullif("fee"::float8, 0);
    ELSIF "terms"->>'billing' <> 'tokens' THEN
        RETURN CASE WHEN "terms"->>'billing' = 'unknown' THEN 0 END;
    END IF;
    SELECT coalesce("remoteId", "agent") INTO known_as FROM "agentCalled"("agent");
    known_as := coalesce(known_as, "agent");
    price := coalesce("preferences"->'prices'->known_as, "preferences"->'prices'->'default');
    recent := "recentCost"(known_as);
    IF price @> '{"input": 0, "output": 0}' THEN
        RETURN nullif(recent, 0);
    END IF;
    RETURN coalesce(recent, ("terms"->'assumedUsd')::float8);
END $$;

CREATE FUNCTION "failureResolution"(run text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    r RECORD;
BEGIN
    SELECT "scheduleId", "todoId", "projectId", "phase", "reason", "listedAt" INTO r
    FROM "Run" WHERE "id" = run;
    IF r."todoId" IS NOT NULL THEN
        RETURN CASE WHEN NOT EXISTS (
            SELECT FROM "Todo" WHERE "id" = r."todoId" AND "deletedAt" IS NULL
                AND "runId" = run AND ("state" = 'blocked' OR "held")
        ) THEN 'The todo is blocked no longer.' END;
    ELSIF EXISTS (SELECT FROM "followUpsOf"(run) WHERE "reported" AND "status" = 'completed') THEN
        RETURN 'You followed it up, and that run completed.';
    -- A follow-up that a budget has refused gets no item of its own that could take this one's
    -- place.
    ELSIF EXISTS (
        SELECT FROM "followUpsOf"(run) f JOIN "Run" later USING ("id")
        WHERE f."reported" AND f."status" = 'failed' AND NOT later."overBudget"
    ) THEN
        RETURN 'You followed it up, and that run failed too.';
    ELSIF r."phase" IS NOT NULL THEN
        IF NOT EXISTS (
            SELECT FROM "Project" WHERE "id" = r."projectId" AND "removedAt" IS NULL
                AND "status" <> 'archived'
        ) THEN
            RETURN 'Its project has been archived or removed.';
        END IF;
        RETURN CASE WHEN EXISTS (
            SELECT FROM "Run" WHERE "projectId" = r."projectId" AND "phase" IS NOT NULL
                AND "listedAt" > r."listedAt" AND "status" IN ('completed', 'failed')
        ) THEN 'A later run of its project has ended.' END;
    ELSIF r."scheduleId" IS NULL THEN
        RETURN NULL;
    ELSIF (SELECT "deletedAt" IS NOT NULL FROM "Schedule" WHERE "id" = r."scheduleId") THEN
        RETURN 'You deleted its schedule.';
    ELSIF r."reason" = 'unreachable' AND EXISTS (
        SELECT FROM "ListedRun" WHERE "scheduleId" = r."scheduleId" AND "listedAt" > r."listedAt"
            AND "reason" = 'no_work'
    ) THEN
        RETURN 'A later check worked, and found nothing new.';
    END IF;
    -- A later fire does not answer a blocked run, and a reply to a good run mends nothing.
    RETURN CASE WHEN EXISTS (
        SELECT FROM "Run" later, LATERAL (
            SELECT max("status") AS "status", max("reason") AS "reason"
            FROM "Run" WHERE "id" = later."followsId") AS followed
        WHERE later."scheduleId" = r."scheduleId" AND later."listedAt" > r."listedAt"
            AND later."status" || '' = 'completed' AND later."reported"
            AND CASE WHEN r."reason" = 'blocked' THEN followed."reason" = 'blocked'
                ELSE later."continues" IS NULL OR followed."status" = 'failed' END
    ) THEN 'A later run completed.' END;
END $$;

CREATE FUNCTION "fallbackOf"(run text) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT other
    FROM "Run" r, "agentCalled"(r."agent") own, "agentKey"(own."spec"->>'fallback') other
        LEFT JOIN "agentCalled"(other) defined ON true
    WHERE r."id" = "run" AND r."mode" = 'stream'
        AND num_nonnulls(r."fallbackFor", r."continues", r."followUp", r."review") = 0
        AND (defined."name" IS NOT NULL OR starts_with(other, 'agent_'))
        AND (r."lock" <> defined."spec"->>'lock') IS NOT TRUE
        AND NOT EXISTS (
            SELECT FROM (
                SELECT "check"->>'reviewer' FROM jsonb_array_elements(r."doneWhen") "check"
                UNION ALL
                SELECT "agent" FROM "Run" WHERE "id" = r."parentId" AND r."origin" = 'review'
            ) AS barred ("name")
            WHERE "agentKey"(barred."name") IN (other, defined."name", defined."remoteId"))
$$;

CREATE FUNCTION "followRunEnd"() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_notify('forge', 'preflights') FROM "Run"
    WHERE "preflight" IS NOT NULL AND "status" = 'queued' AND "lane" = NEW."lane" LIMIT 1;
    IF NEW."status" NOT IN ('completed', 'failed') THEN
        RETURN NULL;
    END IF;
    INSERT INTO "Delivery" ("id", "destination", "runId")
    SELECT 'dlv_' || left(md5(NEW."id" || name), 24), name, NEW."id"
    FROM unnest(NEW."deliver") AS name
    -- The results of a runner are those of the runs that it starts.
    WHERE NEW."runner" IS NULL OR NEW."status" = 'failed' ON CONFLICT DO NOTHING;
    -- A schedule that has paused itself still hears of the event, and records a skipped fire.
    INSERT INTO "PendingFire" ("id", "scheduleId", "runId", "upstream")
    SELECT 'pfr_' || left(md5(NEW."id" || s."id"), 24), s."id", NEW."id",
        NEW."upstream" || NEW."scheduleId"
    FROM "Schedule" s
    WHERE s."after" IS NOT NULL AND s."after"->>'scheduleId' = NEW."scheduleId"
        AND s."after"->>'on' IN ('any', NEW."status") AND NEW."continues" IS NULL
        AND s."deletedAt" IS NULL AND (s."enabled" OR s."pausedReason" IS NOT NULL)
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE FUNCTION "followUpsOf"(run text) RETURNS TABLE(id text, status text, reported boolean)
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE later AS (
        SELECT "id", "status", "reported" FROM "Run" WHERE "followsId" = run
        UNION ALL SELECT next.* FROM later, LATERAL (
            SELECT "id", "status", "reported" FROM "Run" WHERE "followsId" = later."id" OFFSET 0
        ) AS next)
    SELECT * FROM later
$$;

CREATE FUNCTION "inheritedCharge"(source text, "runnerName" text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    charged TEXT;
BEGIN
    IF "source" IS NOT NULL THEN
        SELECT "chargedTo" INTO charged FROM "Run" WHERE "id" = "source";
    END IF;
    IF charged IS NULL AND "runnerName" IS NOT NULL THEN
        SELECT "id" INTO charged FROM "scheduleOf"("runnerName");
    END IF;
    RETURN charged;
END $$;

CREATE FUNCTION "ledgerRowId"(account text, "startsAt" timestamptz, writer integer) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT 'ldg_'
        || left(md5(concat_ws(' ', "account", extract(epoch FROM "startsAt"), "writer")), 24)
$$;

CREATE FUNCTION "limitState"(payer text, name text, amount jsonb, terms jsonb) RETURNS jsonb
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    since TIMESTAMPTZ := CASE "name" WHEN 'maxCostUsd' THEN '-infinity'
        WHEN 'maxCostUsdPerMonth' THEN "terms"->>'monthStart' ELSE "terms"->>'dayStart' END;
    used DOUBLE PRECISION;
    reserved DOUBLE PRECISION := 0;
    unpriced BOOLEAN := false;
BEGIN
    IF "name" = 'maxRunsPerDay' THEN
        SELECT "runs" INTO used FROM "usedSince"(since, nullif("payer", 'all'));
    ELSE
        SELECT coalesce(sum("usd"), 0), bool_or("lacksPrice") IS TRUE, (
            SELECT coalesce(sum("reservedUsd" - "chargedUsd"), 0) FROM "AgentJob"
            WHERE "status" = 'running' AND "reservedUsd" > "chargedUsd"
                AND ("payer" IN ('all', "runId") OR "payer" = ANY("accounts")))
        INTO used, unpriced, reserved
        FROM "Ledger" WHERE "account" = "payer" AND "startsAt" >= since;
    END IF;
    IF "name" = 'maxCostUsd' THEN
        SELECT used + coalesce(sum("chargedUsd"), 0) INTO used FROM "AgentJob"
        WHERE "runId" = "payer";
    END IF;
    RETURN jsonb_build_object('account', "payer", 'limit', "name", 'used', used,
        'amount', CASE WHEN jsonb_typeof("amount") = 'number' THEN "amount" END,
        'reserved', reserved, 'lacksPrice', unpriced);
END $$;

CREATE FUNCTION "limitsOver"(schedule text, caps jsonb, preferences jsonb, terms jsonb) RETURNS jsonb
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    limits JSONB := '[]';
    payer TEXT;
    amounts JSONB;
    field TEXT;
BEGIN
    FOREACH payer IN ARRAY array_remove(ARRAY["schedule", 'all'], NULL) LOOP
        IF payer = 'all' THEN
            amounts := "terms"->'defaultBudget'
                || jsonb_strip_nulls(coalesce("preferences"->'budget', '{}'));
        ELSE
            SELECT jsonb_strip_nulls("budget") INTO amounts FROM "Schedule"
            WHERE "id" = payer AND "deletedAt" IS NULL;
        END IF;
        IF jsonb_typeof(amounts) <> 'object' THEN
            amounts := '{"maxRunsPerDay": "unreadable"}';
        END IF;
        FOREACH field IN ARRAY '{maxCostUsdPerMonth, maxCostUsdPerDay, maxRunsPerDay}'::text[] LOOP
            IF amounts ? field THEN
                limits := limits || "limitState"(payer, field, amounts->field, "terms");
            END IF;
        END LOOP;
    END LOOP;
    IF jsonb_typeof("caps") = 'array' THEN
        FOR place IN 0 .. jsonb_array_length("caps") - 1 LOOP
            limits := limits || "limitState"(
                "caps"->place->>'account', 'maxCostUsd', "caps"->place->'amount', "terms");
        END LOOP;
    END IF;
    RETURN limits;
END $$;

CREATE FUNCTION "membershipOf"(member text) RETURNS jsonb
    LANGUAGE plpgsql STABLE
    AS $$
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

CREATE FUNCTION "mergeBars"(bars "TimelineBar"[]) RETURNS TABLE(lane text, run text, status text, count bigint, failed bigint, "queuedAt" timestamptz, "startedAt" timestamptz, "endedAt" timestamptz)
    LANGUAGE sql STABLE
    AS $$
    SELECT "lane", (array_agg("run" ORDER BY rank))[1], (array_agg("status" ORDER BY rank))[1],
        sum("count"), sum("failed"), min("queuedAt"), min("startedAt"),
        CASE WHEN count("endedAt") = count(*) THEN max("endedAt") END
    FROM (
        SELECT *, sum("count") OVER (PARTITION BY "lane", hour) > 3 AS crowded
        FROM unnest("bars"), date_bin('1 hour', "queuedAt", 'epoch') AS hour, array_position(
            '{failed,waiting,aborted,running,queued,completed,skipped}'::text[], "status") AS rank
    ) AS shown
    GROUP BY "lane", hour, CASE WHEN NOT crowded THEN "run" END
$$;

CREATE FUNCTION "namesOfSkill"(path text, name text) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $_$
    SELECT ARRAY[md5(lower("path")), md5(lower("name")),
        md5(lower(regexp_replace("path", '/[^/]*$', ''))), md5(lower(split_part("path", '/', 3)))]
$_$;

CREATE FUNCTION "newestRuns"(search "RunSearch", most bigint) RETURNS TABLE("listedAt" timestamptz, id text)
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
DECLARE
    "status" TEXT;
    "agent" TEXT;
BEGIN
    FOREACH "status" IN ARRAY coalesce(nullif("search"."statuses", '{}'), '{NULL}') LOOP
        FOREACH "agent" IN ARRAY coalesce(nullif("search"."agents", '{}'), '{NULL}') LOOP
            RETURN QUERY SELECT * FROM "runsMatching"("search", "status", "agent")
                ORDER BY 1 DESC, 2 DESC LIMIT "most";
        END LOOP;
    END LOOP;
END $$;

CREATE FUNCTION "nextWholeHour"(after timestamptz) RETURNS timestamptz
    LANGUAGE sql STABLE
    AS $$
    SELECT date_bin('1 hour', "after" + interval '1 hour', 'epoch')
$$;

CREATE FUNCTION "noteUnreadSteer"() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW."message" := concat_ws(' ', NEW."message",
        'It ended before the agent had read a message that was sent to it.');
    RETURN NEW;
END $$;

CREATE FUNCTION "omitRepeatedRun"() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NEW."dueAt" IS NULL THEN
        PERFORM FROM "ListedRun" WHERE "idempotencyKey" = NEW."idempotencyKey";
    ELSE
        -- The order keeps Postgres to the indexes by due time, even if it plans on empty tables.
        PERFORM WHERE NEW."dueAt" = (
            SELECT "dueAt" FROM "ListedRun"
            WHERE "scheduleId" = NEW."scheduleId" AND "dueAt" >= NEW."dueAt"
            ORDER BY "dueAt" LIMIT 1);
    END IF;
    IF FOUND THEN
        RETURN NULL;
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION "recentBars"(since timestamptz) RETURNS SETOF "TimelineBar"
    LANGUAGE sql STABLE
    AS $$
    SELECT * FROM "TimelineBar"
    WHERE "queuedAt" BETWEEN "since" - interval '1 hour' AND 'infinity'
        AND ("queuedAt" >= "since" OR ("completedAt" >= "since" AND "status" <> 'skipped'))
$$;

CREATE FUNCTION "recentCost"(agent text) RETURNS double precision
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN (SELECT max("chargedUsd") FROM (
        SELECT "chargedUsd" FROM "AgentJob"
        WHERE "agentId" = "agent" AND "completedAt" IS NOT NULL AND "status" = 'completed'
        ORDER BY "completedAt" DESC LIMIT 5) AS recent);
END $$;

CREATE FUNCTION "reserveCall"(job text, caps jsonb, "atLeast" double precision, "isFirst" boolean, terms jsonb, "lockSpace" integer, "lockKey" integer) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
DECLARE
    own RECORD;
    expected DOUBLE PRECISION := "atLeast";
    verdict JSONB;
BEGIN
    PERFORM pg_advisory_xact_lock("lockSpace", "lockKey");
    UPDATE "AgentJob" j SET "reservedUsd" = 0 WHERE "id" = "job"
    RETURNING "agentId", (SELECT "chargedTo" FROM "Run" WHERE "id" = j."runId") AS schedule
    INTO own;
    IF "isFirst" THEN
        expected := greatest(
            expected, coalesce("recentCost"(own."agentId"), ("terms"->'assumedUsd')::float8));
    END IF;
    verdict := "spendingVerdict"("limitsOver"(own.schedule, "caps",
        (SELECT "value" FROM "Setting" WHERE "name" = 'preferences'), "terms"
    ), '{}', expected, false, false);
    IF verdict IS NULL THEN
        UPDATE "AgentJob" SET "reservedUsd" = "chargedUsd" + expected WHERE "id" = "job";
    END IF;
    RETURN verdict;
END $$;

CREATE FUNCTION "retryState"(run text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    r RECORD;
    first TEXT := run;
    earlier TEXT;
    above TEXT;
    todo RECORD;
BEGIN
    SELECT "origin", "followsId", "parentId", "todoId", "projectId", "phase" INTO r
    FROM "ListedRun" WHERE "id" = run;
    IF r."origin" = 'step' THEN
        RETURN 'step';
    END IF;
    above := CASE WHEN r."origin" = 'delegation' THEN r."parentId" END;
    WHILE above IS NOT NULL LOOP
        IF EXISTS (SELECT FROM "Seat" WHERE "runId" IN (run, above) AND "turnRunId" <> run) THEN
            RETURN 'delegated';
        END IF;
        above := (SELECT "parentId" FROM "Run" WHERE "id" = above);
    END LOOP;
    IF r."todoId" IS NOT NULL THEN
        SELECT "state", "deletedAt" INTO todo FROM "Todo" WHERE "id" = r."todoId";
        IF todo."deletedAt" IS NOT NULL THEN
            RETURN 'todo_deleted';
        ELSIF todo."state" = 'completed' THEN
            RETURN 'todo_completed';
        ELSIF EXISTS (SELECT FROM "Run" WHERE "todoId" = r."todoId" AND "completedAt" IS NULL) THEN
            RETURN 'under_way';
        END IF;
    ELSIF r."phase" IS NOT NULL THEN
        IF EXISTS (
            SELECT FROM "Run"
            WHERE "projectId" = r."projectId" AND "phase" IS NOT NULL AND "completedAt" IS NULL
        ) THEN
            RETURN 'under_way';
        END IF;
    END IF;
    earlier := r."followsId";
    WHILE earlier IS NOT NULL LOOP
        first := earlier;
        earlier := (SELECT "followsId" FROM "Run" WHERE "id" = first);
    END LOOP;
    IF NOT EXISTS (SELECT FROM "Run" WHERE "followsId" = first) THEN
        RETURN 'open';
    ELSIF EXISTS (
        SELECT FROM "followUpsOf"(first) WHERE "status" IN ('queued', 'running', 'waiting')
    ) THEN
        RETURN 'under_way';
    ELSIF EXISTS (SELECT FROM "followUpsOf"(run) WHERE "status" = 'completed') THEN
        RETURN 'redone';
    END IF;
    RETURN 'open';
END $$;

CREATE FUNCTION "runsFrom"(tops text[]) RETURNS SETOF text
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE below (run) AS (
        SELECT unnest("tops")
        UNION SELECT child."id" FROM below, LATERAL (SELECT "id" FROM "Run" WHERE "parentId" = below.run OFFSET 0) AS child)
    TABLE below
$$;

CREATE FUNCTION "runsMatching"(s "RunSearch", "oneStatus" text, "oneAgent" text) RETURNS TABLE("listedAt" timestamptz, id text)
    LANGUAGE sql STABLE
    AS $$
    SELECT r."listedAt", r."id" FROM "ListedRun" r
    WHERE ("oneStatus" IS NULL OR r."status" = "oneStatus")
        AND ("oneAgent" IS NULL OR r."agent" = "oneAgent")
        AND (s."scheduleId" IS NULL OR r."scheduleId" = s."scheduleId")
        AND (s."parentId" IS NULL OR s."parentId" IN (r."parentId", r."tickId"))
        AND (s."projectId" IS NULL OR (r."projectId" = s."projectId" AND r."runner" IS NULL))
        AND (s."todoId" IS NULL OR r."todoId" = s."todoId")
        AND (NOT s."withoutChildren" OR r."parentId" IS NULL)
        AND ('skipped' = ANY(s."statuses")
            OR r."runner" IS NULL OR r."reason" IS DISTINCT FROM 'no_work')
        AND (s."from" IS NULL OR r."listedAt" >= s."from")
        AND (s."before" IS NULL OR r."listedAt" < s."before")
        AND (s."newestId" IS NULL OR (r."listedAt", r."id") <= (s."newestAt", s."newestId"))
        AND (s."oldestId" IS NULL OR (r."listedAt", r."id") >= (s."oldestAt", s."oldestId"))
        AND (s."exceptId" IS NULL OR r."id" <> s."exceptId")
        AND (s."text" IS NULL
            OR strpos(lower(concat_ws(' ', r."name", r."prompt", r."output")), lower(s."text")) > 0
            OR EXISTS (
                SELECT FROM "AgentJob" j LEFT JOIN "SearchText" t ON t."jobId" = j."id"
                WHERE j."runId" = r."id" AND strpos(
                    CASE WHEN t."id" IS NULL THEN "textOfJob"(r."id", j."id") ELSE t."text" END,
                    lower(s."text")) > 0))
$$;

CREATE FUNCTION "scheduleOf"(wanted text) RETURNS SETOF "Schedule"
    LANGUAGE sql STABLE STRICT
    AS $$
    SELECT * FROM "Schedule" WHERE "runner" = "wanted" AND "deletedAt" IS NULL
    ORDER BY "nextFireAt" IS NULL, "createdAt" LIMIT 1
$$;

CREATE FUNCTION "seriesOf"(key text) RETURNS uuid
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT md5(quote_nullable(key))::uuid
$$;

CREATE FUNCTION "spendingOfJobs"(by text, since timestamptz, until timestamptz, "withLive" boolean) RETURNS TABLE("startsAt" timestamptz, key text, "pricedUsd" double precision, "assumedUsd" double precision, input numeric, output numeric, estimated boolean, "unpricedRuns" bigint, "unpricedTokens" numeric)
    LANGUAGE sql STABLE
    AS $$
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

CREATE FUNCTION "spendingVerdict"(limits jsonb, taken jsonb, expected double precision, "isFee" boolean, "isNew" boolean) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE
    AS $$
DECLARE
    one JSONB;
    remaining NUMERIC;
    in_flight NUMERIC;
    verdict JSONB;
BEGIN
    FOR place IN 0 .. jsonb_array_length("limits") - 1 LOOP
        one := "limits"->place;
        -- The rounding lets three prices of 0.1 fit a limit of 0.3.
        remaining := round((one->>'amount')::numeric - (one->>'used')::numeric, 9);
        in_flight := round((one->>'reserved')::numeric
            + coalesce(("taken"->>concat(one->'account', one->'limit'))::numeric, 0), 9);
        IF remaining IS NULL THEN
            RETURN one;
        ELSIF one->>'limit' = 'maxRunsPerDay' THEN
            IF "isNew" AND remaining <= in_flight THEN
                RETURN one;
            END IF;
        ELSIF "expected" IS NULL THEN
            CONTINUE;
        ELSIF remaining <= 0 OR ("isFee" AND "expected"::numeric > remaining) THEN
            RETURN one;
        ELSIF in_flight > 0 AND "expected"::numeric > remaining - in_flight THEN
            verdict := '"spending"';
        END IF;
    END LOOP;
    RETURN verdict;
END $$;

CREATE FUNCTION "stemsOf"(words text) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT tsvector_to_array(to_tsvector('english', translate(left("words", 5000), '-_/', '   ')))
$$;

CREATE FUNCTION "takeFrom"(limits jsonb, taken jsonb, usd double precision, "isNew" boolean) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE
    AS $$
DECLARE
    key TEXT;
BEGIN
    FOR place IN 0 .. coalesce(jsonb_array_length("limits"), 0) - 1 LOOP
        key := concat("limits"->place->'account', "limits"->place->'limit');
        "taken" := "taken" || jsonb_build_object(key, coalesce(("taken"->>key)::float8, 0)
            + CASE "limits"->place->>'limit' WHEN 'maxRunsPerDay' THEN "isNew"::int ELSE "usd" END);
    END LOOP;
    RETURN "taken";
END $$;

CREATE FUNCTION "tallyBefore"(by text, wanted uuid, until timestamptz) RETURNS SETOF "SpendingTally"
    LANGUAGE sql STABLE
    AS $$
    SELECT * FROM "SpendingTally" WHERE "grouping" = by AND "series" = wanted AND "startsAt" < until
    ORDER BY "startsAt" DESC LIMIT 1
$$;

CREATE FUNCTION "textOfEvent"(body jsonb) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN body->>'type' <> 'usage' THEN coalesce(body->>'text', concat_ws(E'\n', '',
        body->>'name', body->>'arguments', body->>'output', body->>'message', '')) END
$$;

CREATE FUNCTION "textOfJob"(run text, job text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN (SELECT lower(string_agg("textOfEvent"("body"), '' ORDER BY "seq"))
        FROM "Event" WHERE "runId" = run AND "jobId" = job);
END $$;

CREATE FUNCTION "trigramsOf"(words text) RETURNS integer[]
    LANGUAGE sql IMMUTABLE STRICT COST 100000
    AS $$
    SELECT ARRAY(
        SELECT (ascii(a) << 14) # (ascii(b) << 7) # ascii(c)
        FROM string_to_array(lower("words"), NULL) AS letters,
            unnest(letters, letters[2:], letters[3:]) AS three (a, b, c)
        WHERE c IS NOT NULL)
$$;

CREATE FUNCTION unaccented(words text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT
    AS $$
BEGIN
    IF getdatabaseencoding() <> 'UTF8' THEN
        RETURN lower(words);
    END IF;
    RETURN lower(translate(
        regexp_replace(normalize(words, NFD), '[\u0300-\u036f]', '', 'g'), 'øØłŁđĐı', 'oOlLdDi'));
END $$;

CREATE FUNCTION "usedSince"(since timestamptz, schedule text) RETURNS TABLE(runs bigint, "chargedUsd" double precision, "lacksPrice" boolean)
    LANGUAGE sql STABLE
    AS $$
    SELECT count(*) FILTER (
            WHERE j."position" = 1 AND r."origin" <> 'review' AND j."startedAt" >= "since"),
        coalesce(sum(j."chargedUsd"), 0),
        coalesce(bool_or(j."chargedUsd" > 0 AND j."usage"->>'costUsd' IS NULL), false)
    FROM (
        SELECT "runId", "position", "startedAt", "chargedUsd", "usage" FROM "AgentJob"
        WHERE "completedAt" >= "since"
        UNION ALL SELECT "runId", "position", "startedAt", "chargedUsd", "usage" FROM "AgentJob"
        WHERE "status" = 'running'
    ) AS j, LATERAL (SELECT "origin", "chargedTo" FROM "Run" WHERE "id" = j."runId" OFFSET 0) AS r
    WHERE "schedule" IS NULL OR r."chargedTo" = "schedule"
$$;

CREATE FUNCTION "wordsQuery"(words text) RETURNS tsquery
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT plainto_tsquery('english', translate("unaccented"(words), '-_/', '   '))
$$;
