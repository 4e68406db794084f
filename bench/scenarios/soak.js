import { setTimeout as sleep } from "node:timers/promises";
import { now, sleepUntil } from "../lib/clock.js";
import { makePrompts, untilIdle, verify } from "../lib/load.js";
import { median } from "../lib/statistics.js";
import { residentMb } from "../lib/usage.js";
import { watch } from "../lib/watcher.js";

const RUNS_A_MINUTE = 300;
const DELTAS = 40;
const PACE_MS = 50;

/** @type {import("../lib/types.js").Scenario} */
export const soak = {
  name: "soak",
  title: "A soak at five runs a second, with watchers that come and go",
  systems: ["forge"],
  rounds: 1,
  minutes: 30,
  concurrency: 50,
  columns: [
    { key: "runs", label: "Runs", digits: 0 },
    { key: "early", label: "Resident in the second quarter, MB", digits: 1 },
    { key: "late", label: "In the last, MB", digits: 1 },
    { key: "growth", label: "Growth, %", digits: 1 },
  ],
  targets: [{ key: "growth", of: "value", is: "at most", bound: 5 }],

  async measure({ start, simulator, minutes, notes }) {
    if (minutes < 2) throw new Error("A soak compares two samples. Give it 2 minutes or more.");
    const forge = await start();
    const prompts = makePrompts(minutes * RUNS_A_MINUTE, DELTAS, PACE_MS);
    const samples = [];
    /** @type {unknown[]} */
    const errors = [];
    const began = now();
    for (const [index, prompt] of prompts.entries()) {
      visit(forge.url, await forge.submit(prompt), index).catch((error) => errors.push(error));
      await sleepUntil(began + ((index + 1) * 60_000) / RUNS_A_MINUTE);
      if (errors.length > 0) throw errors[0];
      if ((index + 1) % RUNS_A_MINUTE > 0) continue;
      samples.push(residentMb(forge.pid));
      console.error(`soak, minute ${samples.length}: ${samples.at(-1)?.toFixed(1)} MB`);
    }
    await untilIdle(forge);
    await verify(forge, simulator, prompts);

    notes.push(`MB after each minute: ${samples.map((sample) => sample.toFixed(1)).join(", ")}`);
    // The first quarter is left out, since pools and caches fill in it.
    const early = median(samples.slice(Math.floor(minutes / 4), Math.ceil(minutes / 2)));
    const late = median(samples.slice(Math.floor((minutes * 3) / 4)));
    return { runs: prompts.length, early, late, growth: (late / early - 1) * 100 };
  },
};

/**
 * Of four runs, one is watched throughout, one is left halfway, one is joined halfway, and one is
 * not watched.
 * @param {string} url
 * @param {string} id
 * @param {number} index
 */
async function visit(url, id, index) {
  const manner = ["stays", "leaves", "joins", "absent"][index % 4];
  const halfway = (DELTAS * PACE_MS) / 2;
  if (manner === "absent") return;
  if (manner === "joins") await sleep(halfway);
  const { ended, leave } = watch(url, id, { onAttach() {}, onText() {} });
  if (manner === "leaves") setTimeout(leave, halfway);
  await ended;
}
