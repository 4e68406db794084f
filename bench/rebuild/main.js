// Times a debug rebuild after a one-line change in a feature, together with that feature's tests.
// It edits the checkout itself, so that cargo's cache is the one that a developer has.

import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { atEnd, cleanUp } from "../lib/processes.js";
import { verdictOn } from "../lib/report.js";

const TARGET_SECONDS = 60;
const FILE = "server/crates/features/src/today/report.rs";
const [LINE, CHANGED] = ["const CHANGES_READ: u32 = 5_000;", "const CHANGES_READ: u32 = 5_001;"];
const TEST = ["test", "--locked", "--workspace", "--test", "forge", "briefs::"];

if (process.argv.length > 2) {
  console.log(`Usage: bench/run rebuild\n\nIt changes one line of ${FILE}, and changes it back.`);
  process.exit(process.argv[2] === "--help" ? 0 : 2);
}

const repository = resolve(import.meta.dirname, "../..");

function timeTests() {
  const began = performance.now();
  const { status } = spawnSync("cargo", TEST, {
    cwd: repository,
    stdio: ["ignore", process.stderr, process.stderr],
  });
  if (status !== 0) throw new Error("The tests failed.");
  return (performance.now() - began) / 1000;
}

/** @type {(from: string, to: string) => void} */
function edit(from, to) {
  const path = join(repository, FILE);
  const text = readFileSync(path, "utf8");
  if (!text.includes(from)) throw new Error(`${FILE} does not have the line: ${from}`);
  writeFileSync(path, text.replace(from, to));
}

timeTests();
edit(LINE, CHANGED);
atEnd(async () => edit(CHANGED, LINE));
const seconds = timeTests();
await cleanUp();
const verdict = verdictOn(seconds, "under", TARGET_SECONDS);
console.log(
  `- A rebuild with its tests took ${seconds.toFixed(0)} s. Target, under ${TARGET_SECONDS}: ${verdict}.`,
);
