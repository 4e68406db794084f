// The statements that Postgres has logged.

import { readFileSync, statSync } from "node:fs";

/**
 * Turns logging on for the connections that are made from now on. Calling the result begins a count,
 * and calling that result lists the statements since.
 * @param {import("./types.js").Trial} trial
 */
export async function logStatements({ postgres, database }) {
  await postgres.administer(`ALTER DATABASE ${database.name} SET log_statement = 'all'`);
  return () => {
    const offset = statSync(postgres.log).size;
    return () => findStatements(readFileSync(postgres.log).toString("utf8", offset));
  };
}

/** @param {string} log */
function findStatements(log) {
  const entries = log.replaceAll("\n\t", " ").matchAll(/ LOG: {2}(statement|execute [^:]*): (.*)/g);
  // Only a simple query can hold several statements.
  const statements = [...entries].flatMap(([, kind, sql]) =>
    kind === "statement" ? sql.split(";") : [sql],
  );
  return statements.map((sql) => sql.replace(/\s+/g, " ").trim()).filter(Boolean);
}

/** @param {string[]} statements */
export function commonest(statements) {
  const groups = [...Map.groupBy(statements, (sql) => sql).values()];
  groups.sort((a, b) => b.length - a.length);
  return groups.slice(0, 20).map((group) => `${group.length} times \`${group[0].slice(0, 90)}\``);
}
