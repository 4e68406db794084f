import { randomUUID } from "node:crypto";
import { now } from "../lib/clock.js";
import { cpuColumns, meterCpu } from "../lib/usage.js";

/** @import { Shape, System } from "../lib/types.js" */

/** @type {import("../lib/types.js").Scenario} */
export const plans = {
  name: "plans",
  title: "Plans on an A2A agent: a chain, and a fan-out at 50 at once",
  systems: ["forge", "dbos", "floor"],
  rounds: 3,
  concurrency: 50,
  columns: [
    { key: "chain", label: "Chain of 100, ms", digits: 0 },
    { key: "wide", label: "Fan-out of 1,000, ms", digits: 0 },
    { key: "narrow", label: "Fan-out of 100, ms", digits: 0 },
    { key: "growth", label: "Time a step, at 1,000 over 100", digits: 2 },
    ...cpuColumns("ms a step of the chain"),
  ],
  targets: [
    { key: "chain", of: "ratio", is: "at most", bound: 0.9 },
    { key: "wide", of: "ratio", is: "at most", bound: 0.6 },
    { key: "growth", of: "value", is: "at most", bound: 1.5 },
  ],

  async measure(trial) {
    const system = await trial.start();
    const time = (/** @type {Shape} */ shape, /** @type {number} */ count) =>
      timePlan(system, trial.simulator, shape, count);
    await time("fan", 1000);
    await time("chain", 100);

    const cpuPer = meterCpu(trial, system.pid);
    const chain = await time("chain", 100);
    const cpu = cpuPer(100);
    const [narrow, wide] = [await time("fan", 100), await time("fan", 1000)];
    return { chain, wide, narrow, growth: wide / 1000 / (narrow / 100), ...cpu };
  },
};

/**
 * From the request until its answer has every step's output.
 * @param {System} system
 * @param {import("../lib/simulator.js").Simulator} simulator
 * @param {Shape} shape
 * @param {number} count
 */
export async function timePlan(system, simulator, shape, count) {
  const requests = Array.from({ length: count }, () => randomUUID());
  const began = now();
  const outputs = await system.runPlan(shape, requests);
  const span = now() - began;
  await simulator.lastStart(requests);
  const isRight = (/** @type {string} */ request, /** @type {number} */ place) =>
    outputs[place] === request && simulator.starts.get(request)?.length === 1;
  if (!requests.every(isRight))
    throw new Error("A step was lost or repeated, or has the wrong output.");
  return span;
}
