// Runs the chosen scenarios in interleaved rounds, and prints their tables.

import { writeFileSync } from "node:fs";
import { describeMachine } from "./lib/machine.js";
import { readOptions } from "./lib/options.js";
import { startPostgres } from "./lib/postgres.js";
import { cleanUp, makeScratch } from "./lib/processes.js";
import { formatFigures, formatResult } from "./lib/report.js";
import { runTrial } from "./lib/trial.js";

/** @import { Plan, Result } from "./lib/types.js" */

const options = readOptions(process.argv.slice(2));
const scratch = makeScratch();
try {
  const postgres = await startPostgres(scratch);
  const machine = await describeMachine(postgres, scratch);
  console.log(machine.map((line) => `- ${line}`).join("\n"));

  const results = [];
  for (const plan of options.plans) {
    const result = await runRounds(plan, postgres);
    console.log(`\n${formatResult(plan.scenario, result)}`);
    results.push(result);
    if (options.json) writeFileSync(options.json, JSON.stringify({ machine, results }, null, 2));
  }
  if (results.some((result) => result.failures.length > 0)) process.exitCode = 1;
} finally {
  await cleanUp();
}

/**
 * @param {Plan} plan
 * @param {import("./lib/postgres.js").Postgres} postgres
 * @returns {Promise<Result>}
 */
async function runRounds({ scenario, systems, rounds, minutes }, postgres) {
  /** @type {Result} */
  const result = { scenario: scenario.name, rounds: {}, notes: [], failures: [] };
  for (let round = 0; round < rounds; round++) {
    for (const turn of systems.keys()) {
      const name = systems[(turn + round) % systems.length];
      const label = `${scenario.name}, round ${round + 1}, ${name}`;
      const setting = { postgres, scratch, minutes, notes: result.notes };
      try {
        const figures = await runTrial(scenario, name, setting);
        (result.rounds[name] ??= []).push(figures);
        console.error(`${label}: ${formatFigures(scenario, figures)}`);
      } catch (error) {
        result.failures.push(`${label}: ${error instanceof Error ? error.message : error}`);
        console.error(`${label}:`, error);
      }
    }
  }
  return result;
}
