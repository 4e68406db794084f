import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import os from "node:os";
import { join } from "node:path";

/**
 * @param {import("./postgres.js").Postgres} postgres
 * @param {string} scratch
 */
export async function describeMachine(postgres, scratch) {
  const manifest = readFileSync(join(import.meta.dirname, "../package.json"), "utf8");
  const { dependencies } = JSON.parse(manifest);
  const [{ version, fsync, commit }] = await postgres.administer(
    `SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
      current_setting('fsync') AS fsync, current_setting('synchronous_commit') AS commit`,
  );
  const disk = output("df", ["--output=fstype", scratch]).split("\n")[1];
  const gibibytes = Math.round(os.totalmem() / 2 ** 30);
  return [
    `${os.availableParallelism()} cores of ${os.cpus()[0].model}, ${gibibytes} GiB, Linux ${os.release()}`,
    `Load average before the run: ${os.loadavg()[0].toFixed(2)}`,
    `Postgres ${version} on ${disk}, fsync ${fsync}, synchronous_commit ${commit}`,
    `${output(String(process.env.FORGE_BIN), ["--version"])}, Node.js ${process.versions.node}, ` +
      `Graphile Worker ${dependencies["graphile-worker"]}, DBOS ${dependencies["@dbos-inc/dbos-sdk"]}`,
  ];
}

/**
 * @param {string} program
 * @param {string[]} args
 */
const output = (program, args) => execFileSync(program, args, { encoding: "utf8" }).trim();
