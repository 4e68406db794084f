// How to start each system, and where each keeps what it has finished.

import { randomUUID } from "node:crypto";
import { openSync } from "node:fs";
import { join } from "node:path";
import { runOnForge } from "./a2a.js";
import { until } from "./clock.js";
import { Client } from "./http.js";
import { freePort, launch } from "./processes.js";

/**
 * @import { System, SystemName } from "./types.js"
 * @typedef {object} Setup
 * @property {import("./librechat.js").Account} account
 * @property {import("./postgres.js").Database} database
 * @property {number} concurrency
 * @property {string} folder
 * @property {string} log
 * @property {string} [workspace]
 */

export const AUTHORIZATION = { authorization: `Bearer ${randomUUID()}` };

const QUERIES = {
  forge: {
    unfinished: `SELECT FROM "Run" WHERE "status" IN ('queued', 'running', 'waiting') LIMIT 1`,
    replies: `SELECT "prompt", "output" AS reply FROM "Run" WHERE "status" = 'completed'`,
  },
  graphile: {
    unfinished: "SELECT FROM graphile_worker._private_jobs LIMIT 1",
    replies: "SELECT prompt, reply FROM reply",
  },
  dbos: {
    unfinished: "SELECT FROM dbos.workflow_status WHERE status IN ('PENDING', 'ENQUEUED') LIMIT 1",
    replies: `SELECT o.output::json #>> '{json,prompt}' AS prompt, o.output::json #>> '{json,reply}' AS reply
      FROM dbos.operation_outputs o JOIN dbos.workflow_status w USING (workflow_uuid)
      WHERE w.status = 'SUCCESS'`,
  },
};

/**
 * @param {SystemName} name
 * @param {Setup} setup
 * @returns {Promise<System & {stop: () => Promise<void>}>}
 */
export async function startSystem(name, setup) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const client = new Client(url, AUTHORIZATION);
  const { program, args, env } = name === "forge" ? forge(setup) : peer(name, setup);
  const log = openSync(setup.log, "a");
  const server = await launch(program, args, {
    cwd: setup.folder,
    env: { ...env, PATH: process.env.PATH, PORT: String(port) },
    stdio: ["ignore", log, log],
  });
  const isUp = () => (server.checkAlive(), client.json("/health").then(Boolean, () => false));
  await until(`${name} to start`, isUp, { everyMs: 20 });

  if (name === "forge") {
    const budget = { maxCostUsdPerDay: 100_000 };
    await client.json("/api/settings", { budget }, "PATCH");
  }

  const { agent } = setup.account;
  const { query } = setup.database;
  const stored = name === "floor" || name === "direct" ? undefined : QUERIES[name];
  return {
    ...server,
    url,
    client,
    submit: async (prompt, fields) =>
      (await client.json("/api/runs", { agent, prompt, ...fields })).id,
    async schedule(prompts, due) {
      if (name !== "forge")
        return client.json("/api/schedules", { prompts, due, cron: cronAt(due) });
      for (const prompt of prompts) {
        const schedule = { name: prompt, cron: cronAt(due), timezone: "UTC", agent, prompt };
        await client.json("/api/schedules", schedule);
      }
    },
    runPlan(shape, requests) {
      const work = { url: setup.account.a2a, shape, requests, concurrency: setup.concurrency };
      return name === "forge" ? runOnForge(client, work) : client.json("/api/plans", work);
    },
    isBusy: async () =>
      stored ? (await query(stored.unfinished)).length > 0 : client.json("/busy"),
    replies: () => (stored ? query(stored.replies) : client.json("/replies")),
  };
}

/** @param {Setup} setup */
function forge({ account, database, concurrency, folder, workspace }) {
  const env = {
    API_KEY: AUTHORIZATION.authorization.replace("Bearer ", ""),
    FORGE_AGENT_HOSTS: new URL(account.a2a).host,
    FORGE_DATA_DIR: join(folder, "data"),
    FORGE_DB_URL: database.url,
    FORGE_ENCRYPTION_KEY: randomUUID(),
    FORGE_PASSWORD: randomUUID(),
    FORGE_WORKSPACE: workspace,
    LIBRECHAT_URL: account.url,
    LIBRECHAT_EMAIL: account.email,
    LIBRECHAT_PASSWORD: account.password,
    LIBRECHAT_MAX_CONCURRENT: String(concurrency),
  };
  return { program: String(process.env.FORGE_BIN), args: [], env };
}

/**
 * @param {SystemName} name
 * @param {Setup} setup
 */
function peer(name, { account, database, concurrency }) {
  const settings = JSON.stringify({ account, databaseUrl: database.url, concurrency });
  const env = {
    PEER_SETTINGS: settings,
    PEER_POOL_SIZE: process.env.PEER_POOL_SIZE,
    NODE_ENV: "production",
    NO_LOG_SUCCESS: "1",
    TZ: "UTC",
  };
  return {
    program: process.execPath,
    args: [join(import.meta.dirname, `../peers/${name}.js`)],
    env,
  };
}

/**
 * Daily. To name the date too would send each system on a year's search for the next fire.
 * @param {number} time
 */
function cronAt(time) {
  const at = new Date(time);
  return `${at.getUTCSeconds()} ${at.getUTCMinutes()} ${at.getUTCHours()} * * *`;
}
