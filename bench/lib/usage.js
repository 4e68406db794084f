// Memory and CPU time, from /proc.

import { readFileSync, readdirSync } from "node:fs";

const MS_PER_TICK = 10;

/**
 * @param {number} pid
 * @param {"VmRSS" | "VmHWM"} field Now, or at its peak.
 */
export function residentMb(pid, field = "VmRSS") {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const kibibytes = Number(status.match(new RegExp(`^${field}:\\s+(\\d+)`, "m"))?.[1]);
  return (kibibytes * 1024) / 1e6;
}

/** @param {number} pid */
export const openFiles = (pid) => readdirSync(`/proc/${pid}/fd`).length;

/**
 * Gives a function that tells the CPU milliseconds used since, divided by its argument.
 * @param {import("./types.js").Trial} trial
 * @param {number} [pid] The system's, if there is one.
 */
export function meterCpu({ postgres, simulator }, pid) {
  const pids = { postgresCpu: postgres.pid, simulatorCpu: simulator.pid, systemCpu: pid };
  const before = readProcesses();
  const own = process.cpuUsage();
  return (/** @type {number} */ divisor) => {
    const { user, system } = process.cpuUsage(own);
    const after = readProcesses();
    /** @type {import("./types.js").Figures} */
    const figures = { clientCpu: (user + system) / 1000 / divisor };
    for (const [key, pid] of Object.entries(pids)) {
      if (pid) figures[key] = (familyMs(after, pid) - familyMs(before, pid)) / divisor;
    }
    return figures;
  };
}

/** @param {string} unit */
export const cpuColumns = (unit) => [
  { key: "systemCpu", label: `CPU ${unit}: system`, digits: 2 },
  { key: "postgresCpu", label: "Postgres", digits: 2 },
  { key: "simulatorCpu", label: "Simulator", digits: 2 },
  { key: "clientCpu", label: "Load client", digits: 2 },
];

/**
 * @param {ReturnType<typeof readProcesses>} processes
 * @param {number} head
 */
function familyMs(processes, head) {
  const family = processes.filter(({ pid, parent }) => pid === head || parent === head);
  return family.reduce((sum, { ticks }) => sum + ticks, 0) * MS_PER_TICK;
}

function readProcesses() {
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  return pids.flatMap((pid) => {
    try {
      const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
      const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      // User and system time, of the process and of its children that have ended.
      const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
      return [{ pid, parent: Number(fields[1]), ticks }];
    } catch {
      return []; // It has ended since the listing.
    }
  });
}
