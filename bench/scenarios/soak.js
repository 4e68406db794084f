import { now, sleepUntil } from "../lib/clock.js";
import { untilIdle } from "../lib/load.js";
import { prepareMixedWork } from "../lib/mixed-work.js";
import { median } from "../lib/statistics.js";
import { openFiles, residentMb } from "../lib/usage.js";

/** @import { Figures, Scenario } from "../lib/types.js" */

const PIECES_A_MINUTE = 240;

const GAUGES = [
  { key: "resident", label: "Resident, MB", growth: 5 },
  { key: "connections", label: "Database connections", growth: 20 },
  { key: "files", label: "File handles", growth: 20 },
];

const CONNECTIONS = `SELECT count(*)::int AS count FROM pg_stat_activity
  WHERE datname = current_database() AND pid <> pg_backend_pid()`;

/** @type {Scenario} */
export const soak = {
  name: "soak",
  title: "A soak of mixed work: three runtimes, plans, teams, triggers and deliveries",
  systems: ["forge"],
  rounds: 1,
  minutes: 60,
  concurrency: 50,
  columns: [
    { key: "runs", label: "Runs", digits: 0 },
    ...GAUGES.flatMap(({ key, label }) => [
      { key, label: `${label} in the second quarter`, digits: 1 },
      { key: `${key}Growth`, label: `${label}: growth by the last quarter, %`, digits: 1 },
    ]),
  ],
  targets: GAUGES.map(({ key, growth }) => ({
    key: `${key}Growth`,
    of: "value",
    is: "at most",
    bound: growth,
  })),

  async measure(trial) {
    const { database, minutes, notes } = trial;
    if (minutes < 2) throw new Error("A soak compares two samples. Give it 2 minutes or more.");
    const forge = await trial.start({ hasAgents: true });
    const work = await prepareMixedWork(forge, trial);
    /** @type {Figures[]} */
    const samples = [];
    /** @type {unknown[]} */
    const errors = [];
    const begun = [];
    const began = now();
    for (let piece = 1; piece <= minutes * PIECES_A_MINUTE; piece++) {
      begun.push(work.begin(piece).catch((error) => errors.push(error)));
      await sleepUntil(began + (piece * 60_000) / PIECES_A_MINUTE);
      if (errors.length > 0) throw errors[0];
      if (piece % PIECES_A_MINUTE > 0) continue;
      const [{ count: connections }] = await database.query(CONNECTIONS);
      samples.push({ resident: residentMb(forge.pid), connections, files: openFiles(forge.pid) });
      console.error(`soak, minute ${samples.length}: ${JSON.stringify(samples.at(-1))}`);
    }
    await Promise.all(begun);
    if (errors.length > 0) throw errors[0];
    await untilIdle(forge);

    /** @type {Figures} */
    const figures = { runs: await work.verify() };
    for (const { key, label } of GAUGES) {
      const values = samples.map((sample) => sample[key]);
      notes.push(`${label} after each minute: ${values.map(Math.round).join(", ")}`);
      // The first quarter is left out, since pools and caches fill in it.
      figures[key] = median(values.slice(Math.floor(minutes / 4), Math.ceil(minutes / 2)));
      const late = median(values.slice(Math.floor((minutes * 3) / 4)));
      figures[`${key}Growth`] = (late / figures[key] - 1) * 100;
    }
    return figures;
  },
};
