// What the peers share: settings, the call to LibreChat and a bare HTTP server.

import http from "node:http";
import pg from "pg";
import { agentAt } from "../lib/a2a.js";
import { readBody } from "../lib/http.js";
import { signIn } from "../lib/librechat.js";

/**
 * @typedef {{prompts: string[], due: number, cron: string}} Schedules
 * @type {{account: import("../lib/librechat.js").Account, databaseUrl: string, concurrency: number}}
 */
const { account, databaseUrl, concurrency } = JSON.parse(String(process.env.PEER_SETTINGS));

export { concurrency, databaseUrl };
export const { converse } = await signIn(account);
const askAgent = agentAt(account.a2a);

/**
 * Its connections stay open, so that no measurement pays for a new one.
 * @param {number} advisedSize
 */
export function openPool(advisedSize) {
  const max = Number(process.env.PEER_POOL_SIZE) || advisedSize;
  const pool = new pg.Pool({ connectionString: databaseUrl, max, idleTimeoutMillis: 0 });
  return pool
    .on("error", console.error)
    .on("connect", (client) => client.on("error", console.error));
}

/** @param {Record<string, (body: any) => unknown>} routes */
export function serve(routes) {
  const server = http.createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = await readBody(request);
    const route = request.url === "/health" ? () => ({}) : routes[String(request.url)];
    const answer = await route(body.length > 0 ? JSON.parse(String(body)) : undefined);
    response.setHeader("content-type", "application/json").end(JSON.stringify(answer ?? {}));
  });
  server.listen(Number(process.env.PORT), "127.0.0.1");
}

let freeSlots = concurrency;
/** @type {((value?: unknown) => void)[]} */
const waiting = [];

/**
 * The cheapest way to keep to the limit on calls at once: it holds in one process only.
 * @template T
 * @param {() => Promise<T>} call
 */
async function inTurn(call) {
  if (--freeSlots < 0) await new Promise((resolve) => waiting.push(resolve));
  try {
    return await call();
  } finally {
    freeSlots++;
    waiting.shift()?.();
  }
}

/**
 * Takes the steps of a chain in order. In a fan, all wait for the first and then go together.
 * @param {import("../lib/types.js").Shape} shape
 * @param {string[]} requests
 * @param {(ask: () => Promise<string>) => Promise<string>} step Asks, and stores the output.
 */
export async function runSteps(shape, requests, step) {
  /** @type {Record<string, {text: string}>} */
  const upstream = {};
  const take = (/** @type {string} */ request) =>
    step(() => inTurn(() => askAgent(request, { upstream })));
  const inOrder = shape === "chain" ? requests : requests.slice(0, 1);
  for (const [place, request] of inOrder.entries())
    upstream[`S${place}`] = { text: await take(request) };
  const rest = await Promise.all(requests.slice(inOrder.length).map(take));
  return [...Object.values(upstream).map(({ text }) => text), ...rest];
}

/** @param {string} prompt */
export const converseInTurn = (prompt) => inTurn(() => converse(prompt));
