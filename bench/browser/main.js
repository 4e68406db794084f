// Times the Run page on a transcript of 10,000 events, in Chromium with its CPU slowed four times.
// FORGE_BIN and LIBRECHAT_BIN name the programs, and CHROMIUM the browser.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "@playwright/test";

/** @typedef {import("@playwright/test").Page} Page */
/** @typedef {{ name: string, history: object[], stream: object[] }} Shape */

const FORGE = String(process.env.FORGE_BIN);
const LIBRECHAT = String(process.env.LIBRECHAT_BIN);
const CHROMIUM = process.env.CHROMIUM ?? ["/usr/bin/chromium"].find(existsSync);
const SECRET = "only-for-this-benchmark";
const [SLOWDOWN, LOADS, PRESSES] = [4, 5, 15];
const SETTLING_MS = 2_000;
const LAST_WORDS = "The history ends here.";

/** @type {(count: number, make: (index: number) => object | object[]) => object[]} */
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();
/** @param {number} millis */
const pause = (millis) => ({ pause: { secs: 0, nanos: millis * 1e6 } });
/** Twenty make a paragraph. @param {number} index */
const delta = (index) => ({
  text: `a few **more** words ${index}${index % 20 === 19 ? ".\n\n" : " "}`,
});
/** One in ten has 10 KB of output. @param {number} index */
const call = (index) => ({
  tool: {
    name: "search_mcp_web",
    arguments: JSON.stringify({ query: `query ${index}` }),
    output: `result ${index}, line\n`.repeat(index % 10 === 0 ? 500 : 10),
    until: pause(0),
  },
});
/** 50 deltas a second for two minutes. @param {(index: number) => object[]} beside */
const stream = (beside) => times(6_000, (index) => [delta(index), pause(20), ...beside(index)]);

/**
 * A call is two events. Forge joins deltas that come together, so the long reply is stored as far
 * fewer, but the page draws the same.
 * @type {Shape[]}
 */
const SHAPES = [
  { name: "One reply of 10,000 deltas", history: times(10_000, delta), stream: stream(() => []) },
  {
    name: "3,334 tool calls with text between",
    history: times(3_334, (index) => [delta(index), call(index)]),
    stream: [
      ...times(250, (index) => [delta(index), call(index), pause(20)]),
      ...stream((index) => (index % 10 === 0 ? [call(index)] : [])),
    ],
  },
  {
    name: "5,000 tool calls in a row",
    history: times(5_000, call),
    stream: times(2_400, (index) => [call(index), pause(50)]),
  },
];

/** @type {(program: string, env?: NodeJS.ProcessEnv, cwd?: string) => { tell: (line: string) => void, hear: () => Promise<string>, stop: () => Promise<unknown> }} */
function start(program, env, cwd) {
  const child = spawn(program, { env, cwd, stdio: ["pipe", "pipe", "ignore"] });
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    tell: (line) => void child.stdin.write(`${line}\n`),
    hear: async () => (await lines.next()).value ?? Promise.reject(new Error(`${program} ended`)),
    stop: () => (child.kill(), exited),
  };
}

/** @param {number[]} values */
function spread(values) {
  const sorted = values.map(Math.round).sort((a, b) => a - b);
  return `${sorted[sorted.length >> 1]} (${sorted.at(-1)})`;
}

/** Runs in the page. It marks the end of the first frame in which `words` are on the screen. @param {string} words */
function markWhenShown(words) {
  const look = () => {
    let last = [...document.getElementsByClassName("markdown")].at(-1);
    while (last?.lastElementChild) last = last.lastElementChild;
    const { top = 0, bottom = 0 } = last?.textContent === words ? last.getBoundingClientRect() : {};
    const shown = top < innerHeight && bottom > 0;
    if (shown) setTimeout(() => performance.mark("readable"));
    else requestAnimationFrame(look);
  };
  requestAnimationFrame(look);
}

/** Runs in the page. It measures from the next click until a dialog is shown, and until it is open. */
function measureNextClick() {
  performance.clearMeasures();
  /** @type {(name: string, dialog: string, start: number) => void} */
  const look = (name, dialog, start) => {
    const check = () =>
      document.querySelector(dialog)
        ? performance.measure(name, { start })
        : look(name, dialog, start);
    // A timer that is set in a frame fires once that frame is painted.
    requestAnimationFrame(() => setTimeout(check));
  };
  const begin = (/** @type {Event} */ { timeStamp }) => {
    look("shown", "dialog[open], dialog[inert]", timeStamp);
    look("open", "dialog[open]", timeStamp);
  };
  addEventListener("click", begin, { once: true });
}

/** @type {(page: Page, name: string) => Promise<number>} */
async function endOf(page, name) {
  const entry = await page.waitForFunction(
    (name) => performance.getEntriesByName(name)[0]?.toJSON(),
    name,
    { polling: 200 },
  );
  const { startTime, duration } = await entry.jsonValue();
  return duration || startTime;
}

/** Runs in the page. It adds the floor: a button that only opens an empty modal dialog. */
function addFloor() {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const button = document.body.appendChild(document.createElement("button"));
  button.id = button.textContent = "floor";
  button.style.cssText = "position: fixed; z-index: 99; left: 0; bottom: 0";
  button.addEventListener("click", () => dialog.showModal());
}

/** @type {(page: Page, button: string) => Promise<{shown: number, open: number}>} */
async function press(page, button) {
  await page.locator(button).hover();
  await page.mouse.down();
  await page.evaluate(measureNextClick);
  // So that the click falls anywhere among the frames.
  await sleep(200 + Math.random() * 100);
  await page.mouse.up();
  const millis = { shown: await endOf(page, "shown"), open: await endOf(page, "open") };
  await page.locator("dialog[open]").evaluate((/** @type {HTMLDialogElement} */ it) => it.close());
  return millis;
}

/** @type {(url: string, agent: string, librechat: ReturnType<typeof start>) => Promise<void>} */
async function measure(url, agent, librechat) {
  /** @type {(route: string, body?: object, method?: string) => Promise<any>} */
  const api = async (route, body, method = body ? "POST" : "GET") => {
    const headers = { authorization: `Bearer ${SECRET}` };
    const request = { method, headers, body: JSON.stringify(body) };
    const response = await fetch(new URL(`api/${route}`, url), request);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  /** @param {object} command */
  const control = (command) => (librechat.tell(JSON.stringify(command)), librechat.hear());
  /** Returns how many events there are. @param {string} run */
  const awaitHistory = async (run) => {
    for (let after = 0; ; await sleep(100)) {
      const last = (await api(`runs/${run}/events?after=${after}&limit=1000`)).items.at(-1);
      if (last?.text?.endsWith(LAST_WORDS)) return last.seq;
      const { completedAt, message } = await api(`runs/${run}`);
      if (completedAt) throw new Error(`The run ended early: ${message}`);
      after = last?.seq ?? after;
    }
  };
  /** With an empty cache. @param {string} run */
  const visit = async (run) => {
    const page = await browser.newPage({ baseURL: url, viewport: { width: 1366, height: 800 } });
    await page.request.post("/sign-in", { form: { password: SECRET }, maxRedirects: 0 });
    page.setDefaultTimeout(120_000);
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Emulation.setCPUThrottlingRate", { rate: SLOWDOWN });
    await page.addInitScript(markWhenShown, LAST_WORDS);
    // A new window loads pages of Chromium's own, which would share the cores with this one.
    await sleep(SETTLING_MS);
    await page.goto(`/runs/${run}`, { waitUntil: "commit" });
    return { page, readable: await endOf(page, "readable") };
  };

  await api("settings", { budget: { maxCostUsdPerDay: 1_000_000 } }, "PATCH");
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  const columns = ["Events stored", "First paint", "At its end", "Abort reacts"];
  columns.push("Its dialog takes input", "An empty dialog does", "Blocks");
  console.log(`| Transcript | ${columns.join(" | ")} |\n| --- |${" --: |".repeat(columns.length)}`);
  for (const { name, history, stream } of SHAPES) {
    const ending = [{ text: `\n\n${LAST_WORDS}` }, { gate: name }];
    await control({ scriptNext: [...history, ...ending, ...stream, { gate: "never" }] });
    const limits = { maxToolCalls: 10_000, maxCostUsd: 100_000 };
    const { id } = await api("runs", { agent, prompt: name, limits });
    const events = await awaitHistory(id);
    const [paints, ends, reactions, openings, floors] = /** @type {number[][]} */ ([
      [],
      [],
      [],
      [],
      [],
    ]);
    for (let load = 0; load < LOADS; load++) {
      const { page, readable } = await visit(id);
      paints.push(await endOf(page, "first-contentful-paint"));
      ends.push(readable);
      await page.close();
    }
    const { page } = await visit(id);
    await control({ openGate: name });
    await sleep(25_000);
    const newest = () =>
      page
        .locator("[id^=event-]")
        .last()
        .evaluate((block) => block.id + block.textContent);
    const before = await newest();
    await page.evaluate(addFloor);
    for (let round = 0; round < PRESSES; round++) {
      const { shown, open } = await press(page, "header [data-key=A] button");
      reactions.push(shown);
      openings.push(open);
      floors.push((await press(page, "#floor")).open);
    }
    if ((await newest()) === before) throw new Error("Nothing streamed while Abort was pressed.");
    const blocks = await page.locator("[id^=event-]").count();
    console.log(
      `| ${[name, events, ...[paints, ends, reactions, openings, floors].map(spread), blocks].join(" | ")} |`,
    );
    await page.close();
    await api(`runs/${id}/abort`, {});
  }
  console.log(`\nMilliseconds, as median (worst), of ${LOADS} loads and ${PRESSES} presses.`);
  console.log("The targets are 1,000 to be readable and 100 for Abort.");
  await browser.close();
}

const folder = mkdtempSync(path.join(tmpdir(), "forge-transcript-"));
// Root runs Postgres as another user.
chmodSync(folder, 0o755);
const programs = [start(LIBRECHAT)];
try {
  const account = JSON.parse(await programs[0].hear());
  const settings = {
    PATH: process.env.PATH,
    PORT: "0",
    API_KEY: SECRET,
    FORGE_PASSWORD: SECRET,
    FORGE_DATA_DIR: folder,
    LIBRECHAT_URL: account.url,
    LIBRECHAT_EMAIL: account.email,
    LIBRECHAT_PASSWORD: account.password,
  };
  programs.push(start(FORGE, settings, folder));
  await measure((await programs[1].hear()).replace("Forge is at ", ""), account.agent, programs[0]);
} finally {
  await Promise.all(programs.map((program) => program.stop()));
  rmSync(folder, { recursive: true });
}
