// Owns the child processes and the scratch folder, so that none outlives the benchmark.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** @type {Set<() => Promise<void>>} */
const cleanUps = new Set();
let isEnding = false;

export function makeScratch() {
  const folder = mkdtempSync(join(tmpdir(), "forge-bench-"));
  // Root's Postgres runs as another user.
  chmodSync(folder, 0o711);
  atEnd(async () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** @param {() => Promise<void>} step Runs also if the benchmark is interrupted or fails. */
export function atEnd(step) {
  cleanUps.add(step);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, abandon);
  process.on("uncaughtException", abandon);
}

/** @param {unknown} cause */
async function abandon(cause) {
  if (isEnding) return;
  console.error("Stopping:", cause);
  // What is being measured fails as its processes end, which is no news.
  console.error = console.log = () => {};
  await cleanUp();
  process.exit(1);
}

export async function cleanUp() {
  isEnding = true;
  for (const step of [...cleanUps].reverse()) await step();
}

/**
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions} options
 * @param {NodeJS.Signals} stopSignal
 */
export async function launch(program, args, options, stopSignal = "SIGKILL") {
  if (isEnding) throw new Error("The benchmark is stopping.");
  const child = spawn(program, args, options);
  const exited = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
  async function stop() {
    child.kill(stopSignal);
    await exited;
    cleanUps.delete(stop);
  }
  cleanUps.add(stop);
  await once(child, "spawn");

  function checkAlive() {
    const end = child.exitCode ?? child.signalCode;
    if (end !== null) throw new Error(`${program} has ended (${end}).`);
  }
  return { child, pid: Number(child.pid), stop, checkAlive };
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}
