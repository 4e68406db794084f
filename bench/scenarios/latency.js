import { setTimeout as sleep } from "node:timers/promises";
import { now } from "../lib/clock.js";
import { makePrompts, runAll, untilIdle, verify } from "../lib/load.js";
import { median, quantile } from "../lib/statistics.js";

const QUIET_MS = 15;
const UNCOUNTED = 10;

/** @type {import("../lib/types.js").Scenario} */
export const latency = {
  name: "latency",
  title: "From POST until the start reaches LibreChat, idle",
  systems: ["forge", "graphile", "dbos", "floor"],
  rounds: 3,
  concurrency: 50,
  columns: [
    { key: "median", label: "Median, ms", digits: 2 },
    { key: "p90", label: "p90, ms", digits: 2 },
  ],
  targets: [{ key: "median", of: "ratio", is: "at most", bound: 0.7 }],

  async measure({ start, simulator }) {
    const system = await start();
    await runAll(system, simulator, makePrompts(1000, 1));

    const prompts = makePrompts(UNCOUNTED + 80, 1);
    const delays = [];
    for (const prompt of prompts) {
      await sleep(QUIET_MS);
      const sent = now();
      await system.submit(prompt);
      delays.push((await simulator.lastStart([prompt])) - sent);
      await untilIdle(system);
    }
    await verify(system, simulator, prompts);
    const counted = delays.slice(UNCOUNTED);
    return { median: median(counted), p90: quantile(counted, 0.9) };
  },
};
