// Times the README's install command on a commit of this repository, with nothing built yet.

import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { cleanUp, makeScratch } from "../lib/processes.js";

const USAGE = `Usage: bench/run install [options]

  --rev COMMIT   The commit to install (the present one)
  --keep FOLDER  Keep the program and cargo's timings there. It must be empty for a true time`;

const { values } = parseArgs({
  options: {
    rev: { type: "string", default: "HEAD" },
    keep: { type: "string" },
    help: { type: "boolean", short: "h" },
  },
});
if (values.help) {
  console.log(USAGE);
  process.exit(0);
}

const repository = resolve(import.meta.dirname, "../..");
const git = spawnSync("git", ["-C", repository, "rev-parse", "--verify", values.rev]);
if (git.status !== 0) throw new Error(`There is no commit ${values.rev}.`);
const commit = String(git.stdout).trim();
const root = resolve(values.keep ?? makeScratch());
const source = ["--git", pathToFileURL(repository).href, "--rev", commit];
const places = ["--root", root, "--target-dir", join(root, "target")];
const began = performance.now();
const { status } = spawnSync("cargo", ["install", "--timings", ...source, ...places], {
  stdio: ["ignore", process.stderr, process.stderr],
});
if (status === 0) {
  const minutes = ((performance.now() - began) / 60_000).toFixed(1);
  const megabytes = (statSync(join(root, "bin/forge")).size / 1e6).toFixed(1);
  console.log(
    `Installing ${commit.slice(0, 7)} took ${minutes} minutes, and gave ${megabytes} MB.`,
  );
  console.log("The targets are half the time of 7ac671e on this machine, and at most 50 MB.");
}
await cleanUp();
process.exitCode = status ?? 1;
