import { readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { makePrompts, runAll } from "../lib/load.js";
import { meterCpu, residentMb } from "../lib/usage.js";

const SETTLE_MS = 5000;
const FAR_OFF_MS = 12 * 3600 * 1000;

/** @type {import("../lib/types.js").Scenario} */
export const idle = {
  name: "idle",
  title: "An idle Forge",
  systems: ["forge"],
  rounds: 1,
  minutes: 2,
  concurrency: 2,
  columns: [
    { key: "rate", label: "Statements a second", digits: 2 },
    { key: "systemCpu", label: "CPU ms a second: Forge", digits: 2 },
    { key: "resident", label: "Resident, MB", digits: 1 },
  ],
  targets: [{ key: "rate", of: "value", is: "at most", bound: 1 }],

  async measure(trial) {
    const { postgres, database, simulator } = trial;
    await postgres.administer(`ALTER DATABASE ${database.name} SET log_statement = 'all'`);
    const forge = await trial.start();
    await forge.schedule(makePrompts(5, 1), Date.now() + FAR_OFF_MS);
    await runAll(forge, simulator, makePrompts(5, 1));
    await sleep(SETTLE_MS);

    const seconds = trial.minutes * 60;
    const offset = statSync(postgres.log).size;
    const cpuPer = meterCpu(trial, forge.pid);
    await sleep(seconds * 1000);
    const statements = findStatements(readFileSync(postgres.log).toString("utf8", offset));
    trial.notes.push(...commonest(statements));
    const rate = statements.length / seconds;
    return { rate, systemCpu: cpuPer(seconds).systemCpu, resident: residentMb(forge.pid) };
  },
};

/** @param {string} log */
function findStatements(log) {
  const entries = log.replaceAll("\n\t", " ").matchAll(/ LOG: {2}(statement|execute [^:]*): (.*)/g);
  // Only a simple query can hold several statements.
  const statements = [...entries].flatMap(([, kind, sql]) =>
    kind === "statement" ? sql.split(";") : [sql],
  );
  return statements.map((sql) => sql.replace(/\s+/g, " ").trim()).filter(Boolean);
}

/** @param {string[]} statements */
function commonest(statements) {
  const groups = [...Map.groupBy(statements, (sql) => sql).values()];
  groups.sort((a, b) => b.length - a.length);
  return groups.slice(0, 10).map((group) => `${group.length} times \`${group[0].slice(0, 90)}\``);
}
