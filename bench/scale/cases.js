// Turns each request into something that can be timed at either size.

import { setTimeout as sleep } from "node:timers/promises";
import { now, until } from "../lib/clock.js";
import { readBody } from "../lib/http.js";
import { makePrompts } from "../lib/load.js";
import { PATHS, GROWING, TOOLS, VALUES } from "./requests.js";

/**
 * @import { Site } from "./site.js"
 * @typedef {{ms: number, bytes?: number}} Sample
 *
 * @typedef {object} Case
 * @property {string} name
 * @property {number} [bound] The greatest ratio of its two times that meets the target.
 * @property {(site: Site) => Promise<() => Promise<Sample>>} prepare
 */

const FLAT = 2;
/** "No slower", with room for the noise between two equal things. */
const SAME = 1.1;
const QUIET_MS = 15;

/** @type {Case[]} */
export const CASES = [
  ...PATHS.map((path) => ({ ...request(path), bound: FLAT })),
  ...TOOLS.map(([path, name, given]) => ({
    ...request(path, {
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name, arguments: given },
    }),
    name: `${name} ${JSON.stringify(given)}`,
    bound: FLAT,
  })),
  {
    name: "POST /api/runs, until the start arrives",
    bound: SAME,
    prepare: async (site) => () => dispatch(site),
  },
  ...GROWING.map(([path, body]) => request(path, body)),
];

/**
 * @param {string} template
 * @param {object} [body]
 * @returns {Case}
 */
function request(template, body) {
  return {
    name: `${body ? "POST" : "GET"} ${template}`,
    async prepare({ client, database }) {
      let path = template;
      for (const [word, name] of template.matchAll(/\{(\w+)\}/g)) {
        const [row] = await database.query(VALUES[name]);
        path = path.replace(word, encodeURIComponent(String(Object.values(row)[0])));
      }
      return async () => {
        const sent = now();
        const answer = await readBody(await client.open(path, body));
        const ms = now() - sent;
        const mistakes = ['"isError":true', '"error":{', "This filter cannot be used"];
        if (mistakes.some((it) => answer.includes(it))) throw new Error(`${path} gave ${answer}`);
        return { ms, bytes: answer.length };
      };
    },
  };
}

/** @param {Site} site */
async function dispatch({ forge, client, simulator }) {
  const [prompt] = makePrompts(1, 1);
  await sleep(QUIET_MS);
  const sent = now();
  const id = await forge.submit(prompt);
  const ms = (await simulator.lastStart([prompt])) - sent;
  await until(
    "the run to complete",
    async () => (await client.json(`/api/runs/${id}`)).status === "completed",
  );
  return { ms };
}
