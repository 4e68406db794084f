// Times the README's install command with nothing built yet, on a commit and on the first release.

import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { cleanUp, makeScratch } from "../lib/processes.js";
import { verdictOn } from "../lib/report.js";

const TARGET_RATIO = 0.5;
const TARGET_MB = 50;
/** The flags are those that this release's README gives. */
const BASELINE = { rev: "7ac671e", args: ["--locked"], RUSTFLAGS: "--cfg erase_components" };

const USAGE = `Usage: bench/run install [options]

  --rev COMMIT   The commit to install (the present one)
  --alone        Do not install ${BASELINE.rev} for comparison
  --keep FOLDER  Keep the programs and cargo's timings there. It must be empty for a true time`;

const { values } = parseArgs({
  options: {
    rev: { type: "string", default: "HEAD" },
    alone: { type: "boolean" },
    keep: { type: "string" },
    help: { type: "boolean", short: "h" },
  },
});
if (values.help) {
  console.log(USAGE);
  process.exit(0);
}

const repository = resolve(import.meta.dirname, "../..");
const folder = resolve(values.keep ?? makeScratch());
try {
  console.log("| Commit | Minutes | Of which other people's crates, at least | Program, MB |");
  console.log("| --- | --- | --- | --- |");
  const own = install({ rev: values.rev });
  const baseline = values.alone ? undefined : install(BASELINE);
  console.log(`\n- The program's size. ${judge(own.megabytes, TARGET_MB)}`);
  if (baseline) {
    const [ratio, floor] = [own.minutes / baseline.minutes, own.floor / baseline.minutes];
    const figures = `${ratio.toFixed(2)} times ${BASELINE.rev}, and the floor ${floor.toFixed(2)}`;
    console.log(`- The time is ${figures}. ${judge(ratio, TARGET_RATIO)}`);
  }
} finally {
  await cleanUp();
}

/**
 * @param {number} value
 * @param {number} bound
 */
function judge(value, bound) {
  return `Target, at most ${bound}: ${verdictOn(value, "at most", bound)}.`;
}

/**
 * Prints its figures as a row.
 * @param {{rev: string, args?: string[], RUSTFLAGS?: string}} what
 */
function install({ rev, args = [], RUSTFLAGS }) {
  const git = spawnSync("git", ["-C", repository, "rev-parse", "--verify", rev]);
  if (git.status !== 0) throw new Error(`There is no commit ${rev}.`);
  const commit = String(git.stdout).trim();
  const root = join(folder, commit);
  const source = ["--git", pathToFileURL(repository).href, "--rev", commit];
  const places = ["--root", root, "--target-dir", join(root, "target")];
  const began = performance.now();
  execFileSync("cargo", ["install", "--timings", ...args, ...source, ...places], {
    cwd: "/",
    env: { ...process.env, RUSTFLAGS },
    stdio: ["ignore", process.stderr, process.stderr],
  });
  const minutes = (performance.now() - began) / 60_000;
  const floor = dependencyMinutes(join(root, "target/cargo-timings/cargo-timing.html"), commit);
  const megabytes = statSync(join(root, "bin/forge")).size / 1e6;
  const figures = [minutes, floor, megabytes].map((figure) => figure.toFixed(1));
  console.log(`| ${[commit.slice(0, 7), ...figures].join(" | ")} |`);
  return { minutes, floor, megabytes };
}

/**
 * The time that the dependencies would take by themselves, spread evenly over the cores. It leaves
 * out those of the wasm, which cargo counts as one build script of Forge's.
 * @param {string} timings
 * @param {string} commit
 */
function dependencyMinutes(timings, commit) {
  const [, data] = /const UNIT_DATA = (\[.*?\n\]);/s.exec(readFileSync(timings, "utf8")) ?? [];
  /** @type {{name: string, version: string, duration: number}[]} */
  const units = JSON.parse(data);
  const lock = String(execFileSync("git", ["-C", repository, "show", `${commit}:Cargo.lock`]));
  const seconds = units
    .filter(({ name, version }) => lock.includes(`"${name}"\nversion = "${version}"\nsource`))
    .reduce((sum, { duration }) => sum + duration, 0);
  return seconds / 60 / availableParallelism();
}
