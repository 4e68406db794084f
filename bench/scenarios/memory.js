import { makePrompts, runAll, verify } from "../lib/load.js";
import { residentMb } from "../lib/usage.js";

/** @type {import("../lib/types.js").Scenario} */
export const memory = {
  name: "memory",
  title: "Resident memory after 120 runs",
  systems: ["forge", "graphile", "dbos", "floor"],
  rounds: 3,
  concurrency: 50,
  columns: [{ key: "resident", label: "Resident, MB", digits: 1 }],
  targets: [{ key: "resident", of: "ratio", is: "at most", bound: 0.35 }],

  async measure({ start, simulator }) {
    const system = await start();
    const prompts = makePrompts(120, 50);
    await runAll(system, simulator, prompts);
    const resident = residentMb(system.pid);
    await verify(system, simulator, prompts);
    return { resident };
  },
};
