// Times every page and list at full size and at a tenth of it, and prints the ratios.

import { chmodSync, globSync, mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { calibrate } from "../lib/clock.js";
import { describeMachine } from "../lib/machine.js";
import { startPostgres } from "../lib/postgres.js";
import { cleanUp, makeScratch } from "../lib/processes.js";
import { verdictOn } from "../lib/report.js";
import { median, quantile } from "../lib/statistics.js";
import { CASES } from "./cases.js";
import { openSite } from "./site.js";

/**
 * @import { Case, Sample } from "./cases.js"
 * @import { Site } from "./site.js"
 */

const RUNS = 1_000_000;
const TARGET_P95_MS = 100;
/** Postgres may change a prepared statement's plan after five uses on a connection. */
const UNCOUNTED = 40;
const ROUNDS = 41;
const ROUNDS_WITHOUT_TARGET = 3;

const USAGE = `Usage: bench/run scale [options]

  --keep FOLDER  Keep the seeded databases there, and use them again
  --match TEXT   Time only the requests whose names have this text
  --rounds N     How often to time each (${ROUNDS})
  --runs N       The runs at full size (${RUNS}). The target of ${TARGET_P95_MS} ms is for 10000000`;

const { cases, rounds, runs, keep } = readOptions();
const scratch = makeScratch();
try {
  if (keep && mkdirSync(keep, { recursive: true })) chmodSync(keep, 0o711);
  const postgres = await startPostgres(keep ?? scratch);
  const machine = await describeMachine(postgres, keep ?? scratch);
  const sites = [
    await openSite(postgres, scratch, "tenth", {
      runs: runs / 10,
      schedules: 1_000,
      todos: 5_000,
      skills: 500,
    }),
    await openSite(postgres, scratch, "whole", {
      runs,
      schedules: 10_000,
      todos: 50_000,
      skills: 5_000,
    }),
  ];
  console.log(machine.map((line) => `- ${line}`).join("\n"));
  console.log(
    "\n| Request | A tenth, ms | Full, ms | Ratio | Target | Full at p95, ms | Answers, kB |",
  );
  console.log("| --- | --- | --- | --- | --- | --- | --- |");
  for (const each of cases) console.log(formatRow(each, await measure(each, sites)));
  for (const { database } of sites) await database.close();
} catch (error) {
  console.error(error);
  for (const log of globSync(join(scratch, "*/log"))) {
    console.error(`${log} ends:\n${readFileSync(log, "utf8").slice(-2000)}`);
  }
  process.exitCode = 1;
} finally {
  await cleanUp();
}

/**
 * The sizes take turns, and turns to go first.
 * @param {Case} timed
 * @param {Site[]} sites
 */
async function measure({ prepare, bound }, sites) {
  const [uncounted, counted] = bound ? [UNCOUNTED, rounds] : [0, ROUNDS_WITHOUT_TARGET];
  const takes = await Promise.all(sites.map(prepare));
  /** @type {Sample[][]} */
  const samples = [[], []];
  calibrate();
  for (let round = 0; round < uncounted + counted; round++) {
    for (const size of round % 2 ? [1, 0] : [0, 1]) samples[size].push(await takes[size]());
  }
  return samples.map((all) => all.slice(uncounted));
}

/**
 * @param {Case} timed
 * @param {Sample[][]} samples
 */
function formatRow({ name, bound }, samples) {
  const [tenth, full] = samples.map((all) => median(all.map(({ ms }) => ms)));
  const ratio = full / tenth;
  const verdict = !bound ? "none" : `${bound}: ${verdictOn(ratio, "at most", bound)}`;
  const p95 = quantile(
    samples[1].map(({ ms }) => ms),
    0.95,
  );
  const slowest = `${p95.toFixed(1)}${bound && p95 > TARGET_P95_MS ? ": **missed**" : ""}`;
  const sizes = samples.flatMap(([{ bytes }]) => (bytes ? (bytes / 1000).toFixed(1) : []));
  const figures = [tenth, full, ratio].map((figure) => figure.toFixed(2));
  return `| ${[`\`${name}\``, ...figures, verdict, slowest, sizes.join(", ")].join(" | ")} |`;
}

/** Exits on `--help`, `--plan` or a mistake. */
function readOptions() {
  try {
    const { values } = parseArgs({
      options: {
        keep: { type: "string" },
        match: { type: "string", default: "" },
        rounds: { type: "string", default: String(ROUNDS) },
        runs: { type: "string", default: String(RUNS) },
        plan: { type: "boolean" },
        help: { type: "boolean", short: "h" },
      },
    });
    const cases = CASES.filter(({ name }) => name.includes(values.match));
    if (cases.length === 0) throw new Error(`No request's name has "${values.match}".`);
    if (!/^[1-9]\d*$/.test(values.rounds))
      throw new Error("--rounds must be a whole number, 1 or more.");
    if (!/^[1-9]\d*000000$/.test(values.runs)) throw new Error("--runs must be whole millions.");
    if (values.help || values.plan) {
      console.log(values.help ? USAGE : `Measuring ${cases.length} requests at two sizes`);
      process.exit(0);
    }
    return {
      cases,
      rounds: Number(values.rounds),
      runs: Number(values.runs),
      keep: (values.keep && resolve(values.keep)) || undefined,
    };
  } catch (error) {
    console.error(`${error instanceof Error ? error.message : error}\n\n${USAGE}`);
    process.exit(2);
  }
}
