-- Each fire writes its schedule to every index, so this one defers that work. Its list of recent
-- writes, which each search reads through, is as short as Postgres allows.
CREATE INDEX "Schedule_trigrams_idx" ON "Schedule" USING gin ("trigramsOf"("name"))
    WITH (gin_pending_list_limit = 64) WHERE "deletedAt" IS NULL;
ALTER INDEX "Schedule_trigrams_idx" ALTER COLUMN 1 SET STATISTICS 0;
