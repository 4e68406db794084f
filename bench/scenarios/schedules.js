import { now, sleepUntil } from "../lib/clock.js";
import { makePrompts, runAll, untilIdle, verify } from "../lib/load.js";

/** Time to store the schedules, and for a system that polls to find them. */
const NOTICE_MS = 1500;

/** @type {import("../lib/types.js").Scenario} */
export const schedules = {
  name: "schedules",
  title: "100 schedules due together",
  systems: ["forge", "graphile", "dbos", "floor"],
  rounds: 3,
  concurrency: 100,
  columns: [
    { key: "last", label: "Until the last start, ms", digits: 0 },
    { key: "first", label: "Until the first, ms", digits: 0 },
  ],
  targets: [{ key: "last", of: "ratio", is: "at most", bound: 0.75 }],

  async measure({ start, simulator }) {
    const system = await start();
    await runAll(system, simulator, makePrompts(500, 1));
    await fire(system, simulator);
    return fire(system, simulator);
  },
};

/**
 * @param {import("../lib/types.js").System} system
 * @param {import("../lib/simulator.js").Simulator} simulator
 */
async function fire(system, simulator) {
  const prompts = makePrompts(100, 1);
  const due = Math.ceil((now() + NOTICE_MS) / 1000) * 1000;
  await system.schedule(prompts, due);
  if (now() > due) throw new Error("The schedules fell due before all were stored.");
  await sleepUntil(due);
  const last = (await simulator.lastStart(prompts)) - due;
  await untilIdle(system);
  await verify(system, simulator, prompts);
  const first = Math.min(...prompts.flatMap((prompt) => simulator.starts.get(prompt) ?? [])) - due;
  return { last, first };
}
