// Each test gets its own Forge and a page that is signed in. A console error fails the test.

import { test as base, expect } from "@playwright/test";
import { Forge, LibreChat, PASSWORD } from "./programs.js";

export { expect };

// The browser logs these for a refused request and a dropped socket, which some tests cause.
const NETWORK_NOISE = /Failed to load resource|WebSocket connection to/;

export const test = base.extend({
  version: [undefined, { option: true }],

  librechat: async ({ version }, use) => {
    const librechat = new LibreChat();
    await librechat.start(version);
    await use(librechat);
    librechat.stop();
  },

  // The demo brings its own LibreChat and workspace.
  isDemo: [false, { option: true }],

  forge: async ({ librechat, isDemo }, use, info) => {
    const forge = new Forge(librechat.account, isDemo ? ["demo"] : []);
    await forge.start();
    await expect.poll(async () => (await forge.list("agents"))[0]?.id ?? "").toMatch(/^agent_/);
    await use(forge);
    await forge.remove();
    if (info.status !== info.expectedStatus) console.log(forge.log);
  },

  baseURL: ({ forge }, use) => use(forge.url),

  // What the console may say, in a test that breaks something on purpose.
  expectedErrors: [undefined, { option: true }],

  page: async ({ page, expectedErrors }, use) => {
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => {
      const isError = message.type() === "error" && !NETWORK_NOISE.test(message.text());
      if (isError && !expectedErrors?.test(message.text())) errors.push(message.text());
    });
    await page.request.post("/sign-in", { form: { password: PASSWORD }, maxRedirects: 0 });
    await use(page);
    // A route's handler that is still at work would fail once the page closes.
    await page.unrouteAll({ behavior: "ignoreErrors" });
    expect(errors).toEqual([]);
  },
});

export async function open(page, path) {
  // A form that is left before its answer comes back as a draft, although Forge has it.
  await expect(page.locator("button[aria-busy]")).toHaveCount(0);
  await page.goto(path);
  await page.locator("body[data-hydrated]").waitFor();
}

/** The pages that need no id. */
export const LISTS = [
  "/",
  "/inbox",
  "/settings",
  "/runs/abort",
  "/runs",
  "/runs/new",
  "/plans/new",
  "/schedules",
  "/schedules/new",
  "/schedules/import",
  "/spending",
  "/settings/add-destination",
  "/todos",
  "/projects",
  "/projects/new",
  "/review",
  "/skills",
  "/skills/new",
  "/agents/new",
  "/agents",
  "/audit",
  "/deleted",
  "/teams",
  "/threads",
  "/work-items",
  "/work-items/new",
  "/settings/add-model-server",
  "/runners/tasks",
  "/runners/projects",
];

export const numbers = (count, from = 1) =>
  Array.from({ length: count }, (_, index) => from + index);

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const field = (scope, name) => scope.getByLabel(name, { exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const status = (page, name) => page.getByRole("status", { name, exact: true });

/** Types cron text in the schedule editor. */
export async function typeCron(page, text) {
  await field(page, "Starts").selectOption("By cron text");
  await field(page, "Cron text").fill(text);
}

export async function ended(forge, run) {
  await expect
    .poll(async () => (await forge.api("GET", `runs/${run.id}`)).completedAt)
    .not.toBeNull();
  return run;
}

/** A part of a model's reply. */
export const call = (tool, fields) => ({ call: [tool, JSON.stringify(fields)] });
export const addsTodo = (title) => [call("create_item", { title })];

export function toolCall(
  number,
  { output = `result ${number}`, until = { pause: { secs: 0, nanos: 0 } } } = {},
) {
  return {
    tool: { name: "search_mcp_web", arguments: `{"query":"query ${number}"}`, output, until },
  };
}
