import { randomUUID } from "node:crypto";
import { now, until } from "../lib/clock.js";
import { startDelay } from "../lib/delay.js";
import { readBody } from "../lib/http.js";
import { submitAll } from "../lib/load.js";

const RUNS = 500;
const ROUND_TRIP_MS = 20;

/** @type {import("../lib/types.js").Scenario} */
export const distant = {
  name: "distant",
  title: "500 model runs, with 20 ms to the database",
  systems: ["forge"],
  rounds: 3,
  concurrency: 50,
  columns: [
    { key: "seconds", label: "Until all have completed, s", digits: 1 },
    { key: "takeovers", label: "Takeovers", digits: 0 },
  ],
  targets: [
    { key: "seconds", of: "value", is: "at most", bound: 60 },
    { key: "takeovers", of: "value", is: "at most", bound: 0 },
  ],

  async measure({ start, simulator, database }) {
    const databaseUrl = await startDelay(database.url, ROUND_TRIP_MS);
    const forge = await start({ hasAgents: true, databaseUrl });
    const prompts = Array.from({ length: RUNS }, () => randomUUID());
    const began = now();
    await submitAll(forge, prompts, { agent: "scribe" });
    const isIdle = async () => !(await forge.isBusy());
    await until("the runs to end", isIdle, { everyMs: 100, seconds: 300 });
    const seconds = (now() - began) / 1000;

    await simulator.lastStart(prompts);
    const right = (await forge.replies()).filter(({ prompt, reply }) => prompt === reply);
    if (right.length !== RUNS || prompts.some((it) => simulator.starts.get(it)?.length !== 1)) {
      throw new Error("A run was lost or repeated, or has the wrong output.");
    }
    const metrics = String(await readBody(await forge.client.open("/metrics")));
    return { seconds, takeovers: Number(metrics.match(/^forge_takeovers_total (\d+)/m)?.[1] ?? 0) };
  },
};
