// Graphile Worker. docs/performance.md gives the reasons for its settings.

import { parseCronItems, run } from "graphile-worker";
import { concurrency, converse, openPool, serve } from "./common.js";

// Postgres allows 100 connections by default.
const pgPool = openPool(Math.min(concurrency + 2, 90));
await pgPool.query("CREATE TABLE reply (id bigint PRIMARY KEY, prompt text, reply text)");
const INSERT = { name: "insert", text: "INSERT INTO reply VALUES ($1, $2, $3)" };

/** @type {import("graphile-worker").Task} */
async function ask(payload, { job }) {
  const { prompt } = /** @type {{prompt: string}} */ (payload);
  await pgPool.query({ ...INSERT, values: [job.id, prompt, await converse(prompt)] });
}

/** @param {import("graphile-worker").CronItem[]} cronItems */
function startRunner(cronItems) {
  const worker = {
    concurrentJobs: concurrency,
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const parsedCronItems = parseCronItems(cronItems);
  return run({ pgPool, taskList: { ask }, parsedCronItems, preset: { worker } });
}

const RealDate = Date;

/**
 * Its cron fires on whole minutes only. With this process's clock set back by under a minute, any
 * second can be one, so a round need not wait.
 * @param {number} lagMs
 */
function setClockBack(lagMs) {
  const now = () => RealDate.now() - lagMs;
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args) => Reflect.construct(target, args.length > 0 ? args : [now()]),
    get: (target, name) => (name === "now" ? now : Reflect.get(target, name)),
  });
}

let runner = await startRunner([]);

serve({
  "/api/runs": async ({ prompt }) => ({ id: (await runner.addJob("ask", { prompt })).id }),
  // A runner's cron items are fixed when it starts.
  "/api/schedules": async (/** @type {import("./common.js").Schedules} */ schedules) => {
    await runner.stop();
    setClockBack(schedules.due % 60_000);
    const match = schedules.cron.replace(/^\d+ /, "");
    const items = schedules.prompts.map((prompt) => ({ identifier: prompt, payload: { prompt } }));
    runner = await startRunner(items.map((item) => ({ ...item, task: "ask", match })));
  },
});
