// Gives a system runs to do, and checks that it did them.

import { until } from "./clock.js";

/**
 * @import { Simulator } from "./simulator.js"
 * @import { System } from "./types.js"
 */

const CONNECTIONS = 50;
let made = 0;

/**
 * Prompts that differ, and tell the simulator how to reply.
 * @param {number} count
 * @param {number} deltas
 * @param {number} [paceMs]
 */
export function makePrompts(count, deltas, paceMs) {
  const reply = paceMs ? `deltas=${deltas} pace=${paceMs}` : `deltas=${deltas}`;
  return Array.from({ length: count }, () => `Run ${++made} ${reply}`);
}

/**
 * @param {System} system
 * @param {string[]} prompts
 * @param {object} [fields] More fields for each request.
 */
export async function submitAll(system, prompts, fields) {
  const rest = prompts.values();
  const submitRest = async () => {
    for (const prompt of rest) await system.submit(prompt, fields);
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, submitRest));
}

/**
 * Submits the prompts as fast as they are taken, and waits until all are stored as finished.
 * @param {System} system
 * @param {Simulator} simulator
 * @param {string[]} prompts
 */
export async function runAll(system, simulator, prompts) {
  await submitAll(system, prompts);
  // Asking the database any sooner would take CPU from the runs.
  await simulator.lastStart(prompts);
  await untilIdle(system);
}

/** @param {System} system */
export const untilIdle = (system) => until("the runs to end", async () => !(await system.isBusy()));

/**
 * Throws unless each prompt was started once and has one whole reply. Gives the replies.
 * @param {System} system
 * @param {Simulator} simulator
 * @param {string[]} prompts
 */
export async function verify(system, simulator, prompts) {
  const stored = Map.groupBy(await system.replies(), ({ prompt }) => prompt);
  return prompts.map((prompt) => {
    const starts = simulator.starts.get(prompt)?.length ?? 0;
    if (starts !== 1) throw new Error(`"${prompt}" was started ${starts} times.`);
    const replies = stored.get(prompt) ?? [];
    if (replies.length !== 1) throw new Error(`"${prompt}" has ${replies.length} stored replies.`);
    checkWhole(prompt, replies[0].reply);
    return replies[0].reply;
  });
}

/**
 * @param {string} prompt
 * @param {string} reply
 */
export function checkWhole(prompt, reply) {
  const deltas = prompt.match(/deltas=(\d+)/)?.[1];
  if (!new RegExp(`^(\\d{16} ){${deltas}}$`).test(`${reply?.trim()} `)) {
    throw new Error(`The reply to "${prompt}" is not whole.`);
  }
}
