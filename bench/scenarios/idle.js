import { setTimeout as sleep } from "node:timers/promises";
import { makePrompts, runAll } from "../lib/load.js";
import { commonest, logStatements } from "../lib/statements.js";
import { meterCpu, residentMb } from "../lib/usage.js";

const SETTLE_MS = 5000;
const FAR_OFF_MS = 12 * 3600 * 1000;

/** @type {import("../lib/types.js").Scenario} */
export const idle = {
  name: "idle",
  title: "An idle Forge",
  systems: ["forge"],
  rounds: 1,
  minutes: 5,
  concurrency: 2,
  columns: [
    { key: "rate", label: "Statements a second", digits: 2 },
    { key: "systemCpu", label: "CPU ms a second: Forge", digits: 2 },
    { key: "resident", label: "Resident, MB", digits: 1 },
  ],
  targets: [{ key: "rate", of: "value", is: "at most", bound: 1 }],

  async measure(trial) {
    const { simulator } = trial;
    const beginCount = await logStatements(trial);
    const forge = await trial.start();
    await forge.schedule(makePrompts(5, 1), Date.now() + FAR_OFF_MS);
    await runAll(forge, simulator, makePrompts(5, 1));
    await sleep(SETTLE_MS);

    const seconds = trial.minutes * 60;
    const endCount = beginCount();
    const cpuPer = meterCpu(trial, forge.pid);
    await sleep(seconds * 1000);
    const statements = endCount();
    trial.notes.push(...commonest(statements));
    const rate = statements.length / seconds;
    return { rate, systemCpu: cpuPer(seconds).systemCpu, resident: residentMb(forge.pid) };
  },
};
