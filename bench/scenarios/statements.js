import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { untilIdle } from "../lib/load.js";
import { commonest, logStatements } from "../lib/statements.js";
import { timePlan } from "./plans.js";

const RUNS = 20;
const STEPS = 100;
/** What follows the end of a run counts too. */
const SETTLE_MS = 150;

/** @type {import("../lib/types.js").Scenario} */
export const statements = {
  name: "statements",
  title: "Statements for one piece of work, with nothing else going on",
  systems: ["forge"],
  rounds: 1,
  concurrency: 50,
  columns: [
    { key: "model", label: "A model run of one call", digits: 1 },
    { key: "step", label: "A step of a chain", digits: 1 },
  ],
  targets: [{ key: "model", of: "value", is: "at most", bound: 15 }],

  async measure(trial) {
    const beginCount = await logStatements(trial);
    const forge = await trial.start({ hasAgents: true });
    async function runInTurn() {
      for (let run = 0; run < RUNS; run++) {
        await forge.submit(randomUUID(), { agent: "scribe" });
        await untilIdle(forge);
        await sleep(SETTLE_MS);
      }
    }
    const runChain = () => timePlan(forge, trial.simulator, "chain", STEPS);
    /** @type {(title: string, work: () => Promise<unknown>) => Promise<number>} */
    async function count(title, work) {
      await work();
      const endCount = beginCount();
      await work();
      const sent = endCount();
      trial.notes.push([title, ...commonest(sent)].join("\n  - "));
      return sent.length;
    }
    const model = (await count(`In ${RUNS} model runs:`, runInTurn)) / RUNS;
    return { model, step: (await count(`In ${STEPS} steps:`, runChain)) / STEPS };
  },
};
