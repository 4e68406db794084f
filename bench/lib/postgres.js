// A throwaway Postgres with the default settings, reached over TCP on loopback.

import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import {
  chownSync,
  existsSync,
  globSync,
  mkdirSync,
  openSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { delimiter, join } from "node:path";
import pg from "pg";
import { until } from "./clock.js";
import { freePort, launch } from "./processes.js";

/**
 * @typedef {Awaited<ReturnType<typeof startPostgres>>} Postgres
 * @typedef {Awaited<ReturnType<Postgres["createDatabase"]>>} Database
 */

/** @param {string} scratch A cluster that is already there is started again. */
export async function startPostgres(scratch) {
  const programs = findPrograms();
  const home = join(scratch, "postgres");
  const owner = process.getuid?.() === 0 ? { uid: nobody("-u"), gid: nobody("-g") } : undefined;
  const options = { ...owner, cwd: home, env: { LC_ALL: "C" } };
  if (!existsSync(home)) {
    mkdirSync(home, { mode: 0o700 });
    writeFileSync(join(home, "password"), randomUUID(), { mode: 0o644 });
    if (owner)
      for (const name of ["", "password"]) chownSync(join(home, name), owner.uid, owner.gid);
    const access = ["--username=bench", "--pwfile=password", "--auth=password"];
    execFileSync(join(programs, "initdb"), ["-D", "data", "--encoding=UTF8", ...access], options);
  }
  const password = readFileSync(join(home, "password"), "utf8");

  const port = await freePort();
  const log = join(scratch, "postgres.log");
  const server = await launch(
    join(programs, "postgres"),
    ["-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", ""],
    { ...options, stdio: ["ignore", "ignore", openSync(log, "a")] },
    "SIGQUIT",
  );
  const urlOf = (/** @type {string} */ name) =>
    `postgres://bench:${password}@127.0.0.1:${port}/${name}`;

  /** @param {string} sql */
  async function administer(sql) {
    const client = new pg.Client(urlOf("postgres"));
    await client.connect();
    return (await client.query(sql).finally(() => client.end())).rows;
  }

  /** @param {string} name */
  async function createDatabase(name) {
    await administer(`CREATE DATABASE ${name}`);
    return openDatabase(name);
  }

  /** @param {string} name */
  async function openDatabase(name) {
    const client = await new pg.Client(urlOf(name)).connect();
    return {
      name,
      url: urlOf(name),
      query: async (/** @type {string} */ sql) => (await client.query(sql)).rows,
      close: () => client.end(),
      async drop() {
        await client.end();
        await administer(`DROP DATABASE ${name} WITH (FORCE)`);
      },
    };
  }

  await until("Postgres to start", () => {
    server.checkAlive();
    return administer("SELECT").then(Boolean, () => false);
  });
  return { pid: server.pid, log, administer, createDatabase, openDatabase };
}

function findPrograms() {
  const newestFirst = globSync("/usr/lib/postgresql/*/bin").sort().reverse();
  const folders = [...newestFirst, ...(process.env.PATH ?? "").split(delimiter)];
  const found = folders.find((folder) => existsSync(join(folder, "initdb")));
  if (!found) throw new Error("Install Postgres, or put the folder that has initdb in PATH.");
  return found;
}

/** @param {"-u" | "-g"} which */
const nobody = (which) => Number(execFileSync("id", [which, "nobody"]));
