// The simulated LibreChat, and the starts that have reached it.

import { createInterface } from "node:readline";
import { until } from "./clock.js";
import { launch } from "./processes.js";

/** @typedef {Awaited<ReturnType<typeof startSimulator>>} Simulator */

export async function startSimulator() {
  const program = String(process.env.SIMULATOR_BIN);
  const { child, ...server } = await launch(program, [], { stdio: ["pipe", "pipe", "inherit"] });
  const input = /** @type {import("node:stream").Readable} */ (child.stdout);

  /** @type {Map<string, number[]>} When each prompt arrived. */
  const starts = new Map();
  let greeting = "";
  createInterface({ input }).on("line", (line) => {
    if (!greeting) return void (greeting = line);
    const space = line.indexOf(" ");
    const prompt = line.slice(space + 1);
    starts.set(prompt, [...(starts.get(prompt) ?? []), Number(line.slice(0, space)) / 1000]);
  });
  await until("the simulator to start", () => (server.checkAlive(), greeting !== ""));

  /**
   * Waits until all have arrived, and tells when the last did.
   * @param {string[]} prompts
   */
  async function lastStart(prompts) {
    let seen = 0;
    const haveArrived = () => {
      while (starts.has(prompts[seen])) seen++;
      return seen === prompts.length;
    };
    await until(`${prompts.length} starts`, haveArrived, { everyMs: 10 });
    return Math.max(...prompts.map((prompt) => Number(starts.get(prompt)?.[0])));
  }

  /** @type {import("./librechat.js").Account} */
  const account = JSON.parse(greeting);
  return { ...server, account, starts, lastStart };
}
