// Times a run's changes, the review queue and the start of a run in a large git workspace.

import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { calibrate, now } from "../lib/clock.js";
import { Client, readBody } from "../lib/http.js";
import { makePrompts, untilIdle } from "../lib/load.js";
import { describeMachine } from "../lib/machine.js";
import { startPostgres } from "../lib/postgres.js";
import { cleanUp, makeScratch } from "../lib/processes.js";
import { verdictOn } from "../lib/report.js";
import { startSimulator } from "../lib/simulator.js";
import { median, quantile } from "../lib/statistics.js";
import { AUTHORIZATION, startSystem } from "../lib/systems.js";
import { addCommits, pathOf, textOf } from "./repository.js";

const DOCUMENTS = 10_000;
const COMMITS = 50_000;
const CHANGED = 20;
const ROUNDS = 41;
const STARTS = 200;
const TARGET_MS = 200;
const QUIET_MS = 15;

const options = process.argv.slice(2);
if (options.length > 0) {
  const isPlan = options.join() === "--plan";
  console.log(
    isPlan ? `Measuring a workspace of ${DOCUMENTS} documents` : "Usage: bench/run workspace",
  );
  process.exit(0);
}

const scratch = makeScratch();
try {
  const postgres = await startPostgres(scratch);
  console.log((await describeMachine(postgres, scratch)).map((line) => `- ${line}`).join("\n"));
  const remote = join(scratch, "remote.git");
  /** @type {(n: number, version: number) => [string, string]} */
  const file = (n, version) => [pathOf(n), textOf(n, version)];
  const commit = (/** @type {number} */ n) => ({
    message: `Edit ${n}`,
    files: [file(n % DOCUMENTS, n)],
  });
  addCommits(
    remote,
    Array.from({ length: COMMITS }, (_, n) => commit(n)),
    true,
  );

  const simulator = await startSimulator();
  const open = async (/** @type {string} */ name, /** @type {string | undefined} */ workspace) => {
    const [folder, database] = [
      mkdtempSync(join(scratch, name)),
      await postgres.createDatabase(name),
    ];
    const setup = { account: simulator.account, database, concurrency: 50, folder, workspace };
    return { database, ...(await startSystem("forge", { ...setup, log: join(folder, "log") })) };
  };
  const [without, large] = [await open("none", undefined), await open("large", remote)];
  const client = new Client(large.url, AUTHORIZATION);
  const get = async (/** @type {string} */ path) => readBody(await client.open(path));
  const refresh = () => client.json("/api/workspace/refresh", {});
  console.log(
    "\n| Request | Median, ms | 95th percentile, ms | Target |\n| --- | --- | --- | --- |",
  );
  await report("The first reading", 1, refresh);

  const run = await large.submit(makePrompts(1, 1)[0]);
  await untilIdle(large);
  const files = Array.from({ length: CHANGED }, (_, n) => file(n * 10 + 5, -1));
  addCommits(remote, [{ message: `Work\n\nForge-Run: ${run}`, files }], false);
  await report("A reading after a push", 1, refresh);
  await report("A reading with nothing new", 5, refresh);
  const { total } = await client.json(`/api/runs/${run}/changes`);
  if (total !== CHANGED) throw new Error(`The run shows ${total} changed files.`);
  await large.database.query("ANALYZE");
  for (const path of [
    `/api/runs/${run}/changes`,
    `/runs/${run}/changes`,
    "/api/review",
    "/review",
  ]) {
    await report(`\`GET ${path.replace(run, "{id}")}\``, ROUNDS, () => get(path), TARGET_MS);
  }

  /** @type {number[][]} */
  const delays = [[], []];
  calibrate();
  for (const [index, prompt] of makePrompts(STARTS * 2, 1).entries()) {
    const system = [without, large][index % 2];
    await sleep(QUIET_MS);
    const sent = now();
    await system.submit(prompt);
    delays[index % 2].push((await simulator.lastStart([prompt])) - sent);
    await untilIdle(system);
  }
  printRow("Starting a run with no workspace", delays[0], undefined);
  printRow(
    "Starting a run in this workspace",
    delays[1],
    Number((quantile(delays[0], 0.5) * 1.1).toFixed(1)),
  );
  for (const { database } of [without, large]) await database.close();
} catch (error) {
  console.error(error);
  process.exitCode = 1;
} finally {
  await cleanUp();
}

/**
 * @param {string} name
 * @param {number} rounds
 * @param {() => Promise<unknown>} request
 * @param {number} [target]
 */
async function report(name, rounds, request, target) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const sent = performance.now();
    await request();
    times.push(performance.now() - sent);
  }
  printRow(name, times, target);
}

/**
 * @param {string} name
 * @param {number[]} times
 * @param {number | undefined} target The most that the median may be.
 */
function printRow(name, times, target) {
  const verdict = !target ? "none" : `${target}: ${verdictOn(median(times), "at most", target)}`;
  console.log(
    `| ${name} | ${median(times).toFixed(1)} | ${quantile(times, 0.95).toFixed(1)} | ${verdict} |`,
  );
}
