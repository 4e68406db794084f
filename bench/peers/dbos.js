// DBOS. docs/performance.md gives the reasons for its settings.

import { DBOS } from "@dbos-inc/dbos-sdk";
import { converseInTurn, databaseUrl, openPool, runSteps, serve } from "./common.js";

/**
 * The step's checkpoint is the stored reply. Returning it would store it a second time.
 * @param {string} prompt
 */
async function converseOnce(prompt) {
  await DBOS.runStep(async () => ({ prompt, reply: await converseInTurn(prompt) }), {
    name: "ask",
  });
}

/**
 * One workflow with a step for each request, which is cheaper than a child workflow for each.
 * @param {import("../lib/types.js").Shape} shape
 * @param {string[]} requests
 */
const runWorkflow = (shape, requests) =>
  runSteps(shape, requests, (ask) => DBOS.runStep(ask, { name: "step" }));

const runPlan = DBOS.registerWorkflow(runWorkflow, { name: "plan" });
const ask = DBOS.registerWorkflow(converseOnce, { name: "ask" });
const askWhenDue = DBOS.registerWorkflow(
  (/** @type {Date} */ _due, /** @type {unknown} */ prompt) => converseOnce(String(prompt)),
  { name: "askWhenDue" },
);

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: databaseUrl,
  systemDatabasePool: openPool(10),
  schedulerPollingIntervalMs: 500,
});
await DBOS.launch();

serve({
  "/api/runs": async ({ prompt }) => ({ id: (await DBOS.startWorkflow(ask)(prompt)).workflowID }),
  "/api/plans": ({ shape, requests }) => runPlan(shape, requests),
  "/api/schedules": async (/** @type {import("./common.js").Schedules} */ { prompts, cron }) => {
    // Scheduled workflows always pass through a queue, and the default one is read once a second.
    await DBOS.registerQueue("due", { minPollingIntervalMs: 10 });
    const common = { workflowFn: askWhenDue, schedule: cron, queueName: "due" };
    await DBOS.applySchedules(
      prompts.map((prompt) => ({ ...common, scheduleName: prompt, context: prompt })),
    );
  },
});
