import { randomUUID } from "node:crypto";
import { now } from "../lib/clock.js";
import { readBody } from "../lib/http.js";
import { makePrompts, untilIdle } from "../lib/load.js";
import { residentMb } from "../lib/usage.js";
import { timePlan } from "./plans.js";

/**
 * @import { Figures, Scenario, System, Trial } from "../lib/types.js"
 * @typedef {(forge: System, size: number, trial: Trial) => Promise<void>} Work
 */

const LINEAR = 1.5;

/** @type {{key: string, unit: string, usual: number, work: Work}[]} */
const KINDS = [
  { key: "plan", unit: "A step of a chain", usual: 100, work: runChain },
  { key: "todos", unit: "A todo of a chain", usual: 100, work: workThroughTodos },
  { key: "thread", unit: "A turn of a thread", usual: 30, work: converse },
  { key: "transcript", unit: "A delta", usual: 10_000, work: streamAndExport },
];

/** @type {Scenario} */
export const growth = {
  name: "growth",
  title: "The time for one piece of work, at the usual size and at ten times that",
  systems: ["forge"],
  rounds: 3,
  concurrency: 50,
  columns: [
    ...KINDS.flatMap(({ key, unit, usual }) => [
      { key: `${key}Ms`, label: `${unit} of ${usual.toLocaleString("en")}, ms`, digits: 3 },
      { key, label: `${unit}, tenfold over usual`, digits: 2 },
    ]),
    { key: "peak", label: "Peak resident after the long chain, MB", digits: 0 },
  ],
  targets: KINDS.map(({ key }) => ({ key, of: "value", is: "at most", bound: LINEAR })),

  async measure(trial) {
    const forge = await trial.start({ hasAgents: true });
    /** @type {Figures} */
    const figures = {};
    for (const { key, usual, work } of KINDS) {
      const timeEach = async (/** @type {number} */ size) => {
        const began = now();
        await work(forge, size, trial);
        return (now() - began) / size;
      };
      await timeEach(usual);
      figures[`${key}Ms`] = await timeEach(usual);
      figures[key] = (await timeEach(usual * 10)) / figures[`${key}Ms`];
      figures.peak ??= residentMb(forge.pid, "VmHWM");
    }
    return figures;
  },
};

/** @type {Work} */
async function runChain(forge, size, { simulator }) {
  await timePlan(forge, simulator, "chain", size);
}

/**
 * Makes todos that each wait for the one before. Then it asks for the ready one and completes it,
 * until none is left.
 * @type {Work}
 */
async function workThroughTodos({ client }, size) {
  /** @type {string[]} */
  const ids = [];
  while (ids.length < size) {
    const todo = { title: randomUUID(), agent: "scribe", dependsOn: ids.slice(-1) };
    ids.push((await client.json("/api/todos", todo)).id);
  }
  for (const id of ids) {
    const { items } = await client.json("/api/runners/tasks/dry-run");
    if (items.length !== 1 || items[0].todoId !== id) throw new Error("The wrong todo is ready.");
    await client.json(`/api/todos/${id}`, { state: "completed" }, "PATCH");
  }
}

/** @type {Work} */
async function converse(forge, size) {
  const turns = `/api/threads/${(await forge.client.json("/api/threads", {})).id}/turns`;
  for (let turn = 0; turn < size; turn++) {
    await forge.client.json(turns, { message: `@scribe ${randomUUID()}` });
    await untilIdle(forge);
  }
  const [last] = (await forge.client.json(`${turns}?limit=1`)).items;
  if (!JSON.stringify(last).includes('"completed"')) throw new Error("The last turn failed.");
}

/** @type {Work} */
async function streamAndExport(forge, size) {
  const id = await forge.submit(makePrompts(1, size)[0]);
  await untilIdle(forge);
  const text = String(
    await readBody(await forge.client.open(`/api/runs/${id}/export?format=markdown`)),
  );
  if ((text.match(/\d{16} /g)?.length ?? 0) < size - 1) throw new Error("The export lost a delta.");
}
