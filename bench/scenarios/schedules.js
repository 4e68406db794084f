import { now, sleepUntil } from "../lib/clock.js";
import { makePrompts, runAll, untilIdle, verify } from "../lib/load.js";

/** For a system that polls to find the schedules, once they are stored. */
const FINDING_MS = 700;
const FAR_OFF_MS = 12 * 3600 * 1000;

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
  targets: [{ key: "last", of: "ratio", is: "at most", bound: 0.55 }],

  async measure({ start, simulator }) {
    const system = await start();
    await runAll(system, simulator, makePrompts(500, 1));
    // Storing some that are far off shows how much notice this system needs on this machine.
    const began = now();
    await system.schedule(makePrompts(100, 1), Date.now() + FAR_OFF_MS);
    const noticeMs = 2 * (now() - began) + FINDING_MS + 200;
    await fire(system, simulator, noticeMs);
    return fire(system, simulator, noticeMs);
  },
};

/**
 * @param {import("../lib/types.js").System} system
 * @param {import("../lib/simulator.js").Simulator} simulator
 * @param {number} noticeMs
 */
async function fire(system, simulator, noticeMs) {
  const prompts = makePrompts(100, 1);
  const due = Math.ceil((now() + noticeMs) / 1000) * 1000;
  await system.schedule(prompts, due);
  if (now() > due - FINDING_MS) throw new Error("The schedules were stored too late.");
  await sleepUntil(due);
  const last = (await simulator.lastStart(prompts)) - due;
  await untilIdle(system);
  await verify(system, simulator, prompts);
  const first = Math.min(...prompts.flatMap((prompt) => simulator.starts.get(prompt) ?? [])) - due;
  return { last, first };
}
