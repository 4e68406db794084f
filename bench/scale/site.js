// One size: its database, its workspace, its simulator and its Forge.

import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { until } from "../lib/clock.js";
import { Client } from "../lib/http.js";
import { startSimulator } from "../lib/simulator.js";
import { AUTHORIZATION, startSystem } from "../lib/systems.js";

/**
 * @import { Database, Postgres } from "../lib/postgres.js"
 * @typedef {{runs: number, schedules: number, todos: number, skills: number}} Size
 * @typedef {Awaited<ReturnType<typeof openSite>>} Site
 */

const SYLLABLES = "ba ke mi no pu ral sen tor vi wu da fe gol hin jo lu".split(" ");
const PROJECTS = 50;
const DEPARTMENTS = 5;

/** No fire may fall due, however long ago a kept database was seeded. */
const POSTPONE = `UPDATE "Schedule" SET "nextFireAt" = date_trunc('hour', now()) + interval '2 h'
  + abs(hashtext("id") % 96) * interval '15 min' WHERE "enabled"`;

/** Forge tallies a seeded past a day at a time, as it would after an upgrade. */
const TALLIED = `SELECT FROM "SpendingTallyEnd"
  WHERE at > (SELECT max("completedAt") FROM "AgentJob") - interval '1 day'`;

/**
 * Seeds the database, unless it has been.
 * @param {Postgres} postgres
 * @param {string} scratch
 * @param {string} name
 * @param {Size} size
 */
export async function openSite(postgres, scratch, name, size) {
  const folder = mkdtempSync(join(scratch, `${name}-`));
  const simulator = await startSimulator();
  const isKept = await postgres.administer(`SELECT FROM pg_database WHERE datname = '${name}'`);
  const database = await (isKept.length ? postgres.openDatabase : postgres.createDatabase)(name);
  const log = join(folder, "log");
  const setup = { account: simulator.account, database, concurrency: 50, folder, log };

  const migrator = await startSystem("forge", setup);
  await migrator.stop();
  if ((await database.query(`SELECT FROM "Run" LIMIT 1`)).length === 0) await seed(database, size);
  // What an earlier Forge stored is of another simulator, under another key.
  await database.query(`DELETE FROM "Setting"`);
  await database.query(POSTPONE);
  await database.query(`VACUUM ANALYZE "Schedule"`);

  const workspace = writeWorkspace(join(folder, "workspace"), size.skills);
  const forge = await startSystem("forge", { ...setup, workspace });
  const accept = "application/json, text/event-stream, text/html";
  const client = new Client(forge.url, { ...AUTHORIZATION, accept });
  await client.json("/api/workspace/refresh", {});
  await until("the tallies", async () => (await database.query(TALLIED)).length > 0, {
    everyMs: 1000,
    seconds: 3600,
  });
  await database.query(`VACUUM ANALYZE "Skill", "Document", "SpendingTally"`);
  return { forge, client, simulator, database };
}

/**
 * @param {Database} database
 * @param {Size} size
 */
async function seed(database, { runs, schedules, todos }) {
  console.error(`Seeding ${runs.toLocaleString("en")} runs`);
  const script = readFileSync(join(import.meta.dirname, "seed.sql"), "utf8");
  const sizes = Object.entries({ runs, schedules, todos }).map(
    ([kind, n]) => `SET seed.${kind} = ${n};`,
  );
  await database.query(sizes.join("") + script);
  await database.query("VACUUM ANALYZE");
  await database.query("CHECKPOINT");
}

/**
 * The projects that the seed names, and skills of which one in ten is about an invoice.
 * @param {string} root
 * @param {number} skills
 */
function writeWorkspace(root, skills) {
  /** @type {(n: number, path: string, text: string) => void} */
  const write = (n, path, text) => {
    const file = join(root, `Department${n % DEPARTMENTS}`, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  };
  let state = 1;
  const syllable = () => SYLLABLES[(state = (state * 48271) % 2147483647) % SYLLABLES.length];
  const words = (/** @type {number} */ length) =>
    Array.from({ length }, () => syllable() + syllable() + syllable()).join(" ");

  for (let n = 0; n < PROJECTS; n++) {
    const text = `---\nstatus: approved\n---\n${words(200)}\n`;
    write(n, `Projects/Project ${n}/Requirements.md`, text);
  }
  for (let n = 0; n < skills; n++) {
    const name = `${words(1)}-${n}`;
    const description = words(15) + (n % 50 < DEPARTMENTS ? " invoice" : "");
    const body = `# ${name}\n\n## When to use\n\n${words(10)}\n\n## Steps\n\n${words(250)}\n`;
    const text = `---\nname: ${name}\ndescription: ${description}\n---\n${body}`;
    write(n, `Skills/${name}/SKILL.md`, text);
  }
  return root;
}
