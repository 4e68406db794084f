// Each trial has its own simulator, database and process, so that nothing else is at work and no
// system inherits another's leavings.

import { existsSync, mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { calibrate } from "./clock.js";
import { startSimulator } from "./simulator.js";
import { startSystem } from "./systems.js";

/**
 * @param {import("./types.js").Scenario} scenario
 * @param {import("./types.js").SystemName} name
 * @param {Pick<import("./types.js").Trial, "postgres" | "minutes" | "notes"> & {scratch: string}} setting
 */
export async function runTrial({ measure, concurrency }, name, { scratch, ...setting }) {
  const folder = mkdtempSync(join(scratch, `${name}-`));
  const log = join(folder, "log");
  const simulator = await startSimulator();
  const database = await setting.postgres.createDatabase(name);
  const stops = [simulator.stop, database.drop];

  async function start() {
    const setup = { account: simulator.account, database, concurrency, folder, log };
    const system = await startSystem(name, setup);
    stops.unshift(system.stop);
    return system;
  }

  try {
    calibrate();
    return await measure({ ...setting, name, start, simulator, database });
  } catch (error) {
    const lines = existsSync(log) ? readFileSync(log, "utf8").trimEnd().split("\n") : [];
    console.error([`The log of ${name} ends:`, ...lines.slice(-15)].join("\n  "));
    throw error;
  } finally {
    for (const stop of stops) await stop();
  }
}
