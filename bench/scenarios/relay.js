import { setTimeout as sleep } from "node:timers/promises";
import { finished } from "node:stream/promises";
import { now } from "../lib/clock.js";
import { finalReply, signIn, textOf } from "../lib/librechat.js";
import { checkWhole, makePrompts, verify } from "../lib/load.js";
import { median, quantile } from "../lib/statistics.js";
import { cpuColumns, meterCpu, residentMb } from "../lib/usage.js";
import { watch } from "../lib/watcher.js";

/** @import { Trial } from "../lib/types.js" */

const RUNS = 2000;
const PACE_MS = 200;
const RAMP_MS = 10_000;
const FULL_LOAD_MS = 20_000;
const DELTAS = (RAMP_MS + FULL_LOAD_MS) / PACE_MS;
const DELTA_CHARS = 17;
const PATIENCE_MS = 180_000;

/** @type {import("../lib/types.js").Scenario} */
export const relay = {
  name: "relay",
  title: "2,000 live runs at 5 deltas a second, each with a watcher",
  systems: ["forge", "direct"],
  rounds: 3,
  concurrency: RUNS,
  columns: [
    { key: "p50", label: "Delay at p50, ms", digits: 1 },
    { key: "p99", label: "Delay at p99, ms", digits: 1 },
    { key: "peak", label: "Peak resident, MB", digits: 0 },
    { key: "fullLoad", label: "Seconds with all live", digits: 1 },
    ...cpuColumns("cores"),
  ],
  targets: [
    { key: "p99", of: "excess", is: "at most", bound: 20 },
    { key: "peak", of: "value", is: "under", bound: 250 },
  ],
  measure: (trial) => (trial.name === "direct" ? readDirectly(trial) : readThroughForge(trial)),
};

/** What one watcher has read, and how late. */
class Reader {
  text = "";
  /** @type {number[]} When each delta arrived. */
  arrivals = [];
  attachedAt = Infinity;

  onAttach() {
    this.attachedAt = now();
  }

  /** @param {string} text Whole deltas, each the time at which it was sent. */
  onText(text) {
    const arrived = now();
    this.text += text;
    for (let left = text.length / DELTA_CHARS; left > 0; left--) this.arrivals.push(arrived);
  }
}

/** @param {Trial} trial */
async function readThroughForge(trial) {
  const forge = await trial.start();
  const prompts = makePrompts(RUNS, DELTAS, PACE_MS);
  const { readers, figures } = await readAll(trial, forge.pid, prompts, async (prompt, reader) => {
    await watch(forge.url, await forge.submit(prompt), reader).ended;
  });
  const replies = await verify(forge, trial.simulator, prompts);
  readers.forEach((reader, index) => checkSame(reader, replies[index]));
  return { ...figures, peak: residentMb(forge.pid, "VmHWM") };
}

/** @param {Trial} trial */
async function readDirectly(trial) {
  const { openStream } = await signIn(trial.simulator.account);
  const prompts = makePrompts(RUNS, DELTAS, PACE_MS);
  const { figures } = await readAll(trial, undefined, prompts, async (prompt, reader) => {
    const stream = await openStream(prompt);
    reader.onAttach();
    let [rest, reply] = ["", ""];
    stream.setEncoding("utf8").on("data", (chunk) => {
      const frames = (rest + chunk).split("\n\n");
      rest = frames.pop() ?? "";
      for (const text of frames) {
        const frame = JSON.parse(text.slice(text.indexOf("{")));
        if (frame.event === "on_message_delta") reader.onText(textOf(frame.data.delta.content));
        if (frame.final) reply = finalReply(frame);
      }
    });
    await finished(stream);
    checkWhole(prompt, reply);
    checkSame(reader, reply);
  });
  return figures;
}

/**
 * @param {Trial} trial
 * @param {number | undefined} pid
 * @param {string[]} prompts
 * @param {(prompt: string, reader: Reader) => Promise<void>} read
 */
async function readAll(trial, pid, prompts, read) {
  const readers = prompts.map(() => new Reader());
  const cpuPer = meterCpu(trial, pid);
  const began = now();
  const reads = prompts.map(async (prompt, index) => {
    await sleep((index * RAMP_MS) / RUNS);
    await read(prompt, readers[index]);
  });
  const tooLong = sleep(PATIENCE_MS, undefined, { ref: false }).then(() => {
    throw new Error(`The runs had not ended after ${PATIENCE_MS / 1000} s.`);
  });
  await Promise.race([Promise.all(reads), tooLong]);
  const cpu = cpuPer(now() - began);

  const sent = readers.map(({ text }) => text.trim().split(" ").map(Number));
  const lastBegan = Math.max(...sent.map((times) => times[0]));
  const firstEnded = Math.min(...sent.map((times) => times[times.length - 1]));
  if (firstEnded < lastBegan) throw new Error(`The ${RUNS} runs were never all live at once.`);
  const delays = readers.flatMap(({ arrivals, attachedAt }, run) =>
    sent[run].flatMap((micros, delta) => {
      const counts = micros >= Math.max(lastBegan, attachedAt * 1000) && micros <= firstEnded;
      return counts ? [arrivals[delta] - micros / 1000] : [];
    }),
  );
  const fullLoad = (firstEnded - lastBegan) / 1e6;
  return {
    readers,
    figures: { p50: median(delays), p99: quantile(delays, 0.99), fullLoad, ...cpu },
  };
}

/**
 * @param {Reader} reader
 * @param {string} reply
 */
function checkSame({ text }, reply) {
  if (text.trim() !== reply.trim()) throw new Error("A watcher lost a delta, or got one twice.");
}
