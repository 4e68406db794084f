// Each trial has its own simulator, database and process, so that nothing else is at work and no
// system inherits another's leavings.

import { existsSync, mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { calibrate } from "./clock.js";
import { startSimulator } from "./simulator.js";
import { startSystem } from "./systems.js";
import { writeAgents } from "./workspace.js";

const MODEL_CALLS_AT_ONCE = 50;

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

  /** @param {import("./types.js").StartOptions} options */
  async function start({ hasAgents = false, databaseUrl = database.url } = {}) {
    const { account } = simulator;
    const workspace = hasAgents ? writeAgents(join(folder, "workspace"), account) : undefined;
    const reached = { ...database, url: databaseUrl };
    const setup = { account, database: reached, concurrency, folder, log, workspace };
    const system = await startSystem(name, setup);
    stops.unshift(system.stop);
    if (hasAgents) {
      await system.client.json("/api/workspace/refresh", {});
      const server = { url: account.model, maxConcurrent: MODEL_CALLS_AT_ONCE };
      await system.client.json("/api/model-servers/default", server, "PUT");
    }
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
