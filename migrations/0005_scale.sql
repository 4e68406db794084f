-- First, and in the order in which a Forge at work takes them.
LOCK TABLE "Schedule", "Todo", "Run";

-- Tallies of what can no longer change. A reader adds whatever came after them.
CREATE TABLE "HourTally" (
    "id" TEXT PRIMARY KEY,
    "startsAt" TIMESTAMPTZ NOT NULL,
    -- The runs that ended in this hour, as Today counts them.
    "completed" INTEGER NOT NULL,
    "failed" INTEGER NOT NULL,
    "aborted" INTEGER NOT NULL,
    "skipped" INTEGER NOT NULL,
    -- The timeline's bars for those with no schedule, if it still showed this hour.
    "otherBars" JSONB NOT NULL DEFAULT '[]',
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "HourTally_startsAt_idx" ON "HourTally" ("startsAt");

-- A day is known by its two ends, so another display zone has other rows.
CREATE TABLE "DayTally" (
    "id" TEXT PRIMARY KEY,
    "startsAt" TIMESTAMPTZ NOT NULL,
    "endsAt" TIMESTAMPTZ NOT NULL,
    -- It holds the day's jobs that ended before this.
    "countedUntil" TIMESTAMPTZ NOT NULL,
    "usd" DOUBLE PRECISION,
    "estimated" BOOLEAN NOT NULL,
    "unknown" INTEGER NOT NULL,
    "createdAt" TIMESTAMPTZ NOT NULL DEFAULT now(),
    "updatedAt" TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX "DayTally_startsAt_endsAt_idx" ON "DayTally" ("startsAt", "endsAt");

-- An ordinary run enters neither of these.
CREATE INDEX "Run_long_idx" ON "Run" ("completedAt")
    WHERE "completedAt" - "listedAt" > interval '1 hour' AND "status" <> 'skipped';
CREATE INDEX "Run_phase_idx" ON "Run" ("projectId") WHERE "phase" IS NOT NULL;

DROP INDEX "Schedule_nextFireAt_idx";
CREATE INDEX "Schedule_nextFireAt_idx" ON "Schedule" ("nextFireAt", "id") WHERE "nextFireAt" IS NOT NULL;
CREATE INDEX "Schedule_name_idx" ON "Schedule" (lower("name"), "id") WHERE "deletedAt" IS NULL;
CREATE INDEX "Schedule_failing_idx" ON "Schedule" (lower("name"), "id")
    WHERE "deletedAt" IS NULL AND ("failureStreak" > 0 OR "pausedReason" IS NOT NULL);
CREATE INDEX "Schedule_runner_idx" ON "Schedule" ("runner") WHERE "runner" IS NOT NULL;

CREATE INDEX "InboxItem_open_idx" ON "InboxItem" ("createdAt", "id")
    WHERE "resolvedAt" IS NULL AND "dismissedAt" IS NULL;
CREATE INDEX "InboxItem_closed_idx" ON "InboxItem" ("createdAt", "id")
    WHERE "resolvedAt" IS NOT NULL OR "dismissedAt" IS NOT NULL;

-- A number for each three letters in a row, since pg_trgm is an extension. A text has all the
-- trigrams of any part of it. The cost makes the planner use an index rather than call this.
CREATE FUNCTION "trigramsOf"("words" TEXT) RETURNS INTEGER[] LANGUAGE sql IMMUTABLE STRICT COST 100000 AS $$
    SELECT ARRAY(
        SELECT (ascii(a) << 14) # (ascii(b) << 7) # ascii(c)
        FROM string_to_array(lower("words"), NULL) AS letters,
            unnest(letters, letters[2:], letters[3:]) AS three (a, b, c)
        WHERE c IS NOT NULL)
$$;

-- Without fastupdate a search has no list of recent writes to read through.
CREATE INDEX "Todo_trigrams_idx" ON "Todo" USING gin ("trigramsOf"("title" || ' ' || "description"))
    WITH (fastupdate = off);
ALTER INDEX "Todo_trigrams_idx" ALTER COLUMN 1 SET STATISTICS 0;
CREATE INDEX "Todo_agent_idx" ON "Todo" ("agent", "state", "list", "position", "id")
    WHERE "agent" IS NOT NULL AND "deletedAt" IS NULL;
CREATE INDEX "Todo_ready_idx" ON "Todo" ("position", "id") WHERE "state" = 'empty' AND "deletedAt" IS NULL;
DROP INDEX "Todo_projectId_idx";
CREATE INDEX "Todo_projectId_idx" ON "Todo" ("projectId", "state", "list", "position", "id")
    WHERE "projectId" IS NOT NULL;

CREATE INDEX "Skill_trigrams_idx" ON "Skill" USING gin ("trigramsOf"(
    "path" || ' ' || "name" || coalesce(' ' || "description", '') || coalesce(' ' || "whenToUse", '')))
    WITH (fastupdate = off);
-- What a skill can be called by: its path, its name, and its folder with or without the path to it.
CREATE FUNCTION "namesOfSkill"("path" TEXT, "name" TEXT) RETURNS TEXT[] LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY[md5(lower("path")), md5(lower("name")),
        md5(lower(regexp_replace("path", '/[^/]*$', ''))), md5(lower(split_part("path", '/', 3)))]
$$;
CREATE INDEX "Skill_names_idx" ON "Skill" USING gin ("namesOfSkill"("path", "name")) WITH (fastupdate = off);
CREATE INDEX "Skill_department_idx" ON "Skill" (lower("department"), "path");
ALTER INDEX "Skill_stems_idx" SET (fastupdate = off);
