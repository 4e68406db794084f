// Every kind of work that Forge does, in turn, for a soak.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "./clock.js";
import { Client } from "./http.js";
import { makePrompts, verify } from "./load.js";
import { watch } from "./watcher.js";

const DELTAS = 40;
const PACE_MS = 50;

/**
 * @param {import("./types.js").System} forge
 * @param {import("./types.js").Trial} trial
 */
export async function prepareMixedWork(forge, { simulator, database }) {
  const { client } = forge;
  const receiver = await startReceiver();
  await client.json("/api/destinations", { name: "receiver", kind: "webhook", url: receiver.url });
  /** @type {(name: string, trigger: object) => Promise<{id: string, webhookToken: string}>} */
  const schedule = (name, trigger) =>
    client.json("/api/schedules", {
      name,
      agent: "scribe",
      prompt: name,
      overlap: "queue",
      ...trigger,
    });
  const hook = await schedule("On a webhook", { webhook: true });
  await schedule("After the webhook", { after: { scheduleId: hook.id } });
  await schedule("Each minute", { cron: "* * * * *", timezone: "UTC" });
  const sender = new Client(forge.url, { authorization: `Bearer ${hook.webhookToken}` });

  /** @type {string[]} */
  const streamed = [];
  let deliveries = 0;
  const stream = async () => {
    const [prompt] = makePrompts(1, DELTAS, PACE_MS);
    const place = streamed.push(prompt);
    await visit(forge.url, await forge.submit(prompt), place);
  };
  const steps = () => Array.from({ length: 4 }, () => randomUUID());
  /** @type {(() => Promise<unknown>)[]} */
  const kinds = [
    stream,
    () => forge.submit(randomUUID(), { agent: "scribe" }),
    () => forge.runPlan("chain", steps()),
    () => sender.json(`/api/hooks/${hook.id}`, { order: randomUUID() }),
    stream,
    () => (deliveries++, forge.submit(randomUUID(), { agent: "remote", deliver: ["receiver"] })),
    () => forge.runPlan("fan", steps()),
    async () => {
      const { id } = await client.json("/api/threads", {});
      await client.json(`/api/threads/${id}/turns`, { message: `@crew ${randomUUID()}` });
    },
  ];

  return {
    begin: (/** @type {number} */ piece) => kinds[piece % kinds.length](),
    /** Throws unless all the work was done, and tells how many runs it took. */
    async verify() {
      await verify(forge, simulator, streamed);
      await until("the deliveries", () => receiver.count() >= deliveries);
      if (receiver.count() > deliveries) throw new Error("A result was delivered twice.");
      const [{ runs, undone }] = await database.query(`SELECT count(*)::int AS runs,
        count(*) FILTER (WHERE "status" IN ('failed', 'aborted'))::int AS undone FROM "Run"`);
      if (undone > 0) throw new Error(`${undone} runs did not complete.`);
      return Number(runs);
    },
  };
}

async function startReceiver() {
  let count = 0;
  const server = createServer((request, answer) => {
    request.resume().on("end", () => (count++, answer.end()));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}/`, count: () => count };
}

/**
 * Of four runs, one is watched throughout, one is left halfway, one is joined halfway, and one is
 * not watched.
 * @param {string} url
 * @param {string} id
 * @param {number} place
 */
async function visit(url, id, place) {
  const manner = ["stays", "leaves", "joins", "absent"][place % 4];
  const halfway = (DELTAS * PACE_MS) / 2;
  if (manner === "absent") return;
  if (manner === "joins") await sleep(halfway);
  const { ended, leave } = watch(url, id, { onAttach() {}, onText() {} });
  if (manner === "leaves") setTimeout(leave, halfway);
  await ended;
}
