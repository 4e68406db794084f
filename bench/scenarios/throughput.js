import { now } from "../lib/clock.js";
import { makePrompts, runAll, verify } from "../lib/load.js";
import { cpuColumns, meterCpu } from "../lib/usage.js";

const RUNS = 2000;
const DELTAS = 50;

/** @type {import("../lib/types.js").Scenario} */
export const throughput = {
  name: "throughput",
  title: "2,000 runs of 50 deltas, 50 at once",
  systems: ["forge", "graphile", "dbos", "floor"],
  rounds: 3,
  concurrency: 50,
  columns: [{ key: "rate", label: "Runs a second", digits: 0 }, ...cpuColumns("ms a run")],
  targets: [{ key: "rate", of: "ratio", is: "at least", bound: 1.6 }],

  async measure(trial) {
    const { simulator } = trial;
    const system = await trial.start();
    await runAll(system, simulator, makePrompts(1000, DELTAS));

    const prompts = makePrompts(RUNS, DELTAS);
    const cpuPer = meterCpu(trial, system.pid);
    const began = now();
    await runAll(system, simulator, prompts);
    const figures = { rate: RUNS / ((now() - began) / 1000), ...cpuPer(RUNS) };
    await verify(system, simulator, prompts);
    return figures;
  },
};
