// One committed row, then the call. It stores no reply, and would recover nothing after a crash.

import { converseInTurn, openPool, serve } from "./common.js";

const pool = openPool(10);
await pool.query("CREATE TABLE run (id bigserial PRIMARY KEY, prompt text NOT NULL)");
const INSERT = { name: "insert", text: "INSERT INTO run (prompt) VALUES ($1) RETURNING id" };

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

serve({
  "/api/runs": ({ prompt }) => submit(prompt),
  "/api/schedules": (/** @type {import("./common.js").Schedules} */ { prompts, due }) => {
    setTimeout(() => prompts.forEach(submit), due - Date.now());
  },
  "/busy": () => replies.length < accepted,
  "/replies": () => replies,
});
