// One committed row, then the call. It stores no reply, and would recover nothing after a crash.

import { converseInTurn, openPool, runSteps, serve } from "./common.js";

const pool = openPool(10);
await pool.query("CREATE TABLE run (id bigserial PRIMARY KEY, prompt text NOT NULL)");
const INSERT = { name: "insert", text: "INSERT INTO run (prompt) VALUES ($1) RETURNING id" };
await pool.query("CREATE TABLE step (id bigserial PRIMARY KEY, output text NOT NULL)");
const STORE = { name: "store", text: "INSERT INTO step (output) SELECT unnest($1::text[])" };

/** @type {import("../lib/types.js").Reply[]} */
const replies = [];
let accepted = 0;

/** @param {string} prompt */
async function submit(prompt) {
  accepted++;
  const { rows } = await pool.query({ ...INSERT, values: [prompt] });
  converseInTurn(prompt).then((reply) => replies.push({ prompt, reply }));
  return rows[0];
}

/** @type {string[]} */
const unstored = [];
/** @type {Promise<unknown>} */
let commit = Promise.resolve();

/**
 * Outputs that arrive during a commit share the next one.
 * @param {() => Promise<string>} ask
 */
async function step(ask) {
  const output = await ask();
  if (unstored.push(output) === 1)
    commit = commit.then(() => pool.query({ ...STORE, values: [unstored.splice(0)] }));
  await commit;
  return output;
}

serve({
  "/api/plans": ({ shape, requests }) => runSteps(shape, requests, step),
  "/api/runs": ({ prompt }) => submit(prompt),
  "/api/schedules": (/** @type {import("./common.js").Schedules} */ { prompts, due }) => {
    setTimeout(() => prompts.forEach(submit), due - Date.now());
  },
  "/busy": () => replies.length < accepted,
  "/replies": () => replies,
});
