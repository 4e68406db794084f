import {
  button,
  ended,
  expect,
  field,
  link,
  numbers,
  open,
  region,
  status,
  test,
  toolCall,
} from "./support/fixtures.js";

const paragraphs = (count, from) =>
  numbers(count, from).map((number) => ({ text: `Paragraph ${number}.\n\n` }));

test("tool calls show their state, fold when many, and stay as the operator left them", async ({
  page,
  forge,
  librechat,
}) => {
  const long = numbers(60)
    .map((number) => `line ${number}`)
    .join("\n");
  await librechat.scriptNext(
    { text: "Searching." },
    { gate: "call" },
    toolCall(1, { output: long, until: { gate: "first" } }),
    { gate: "rest" },
    ...numbers(5, 2).map((number) => toolCall(number)),
    toolCall(7, { output: "Error: it broke" }),
    { text: "Finished." },
  );
  await open(page, `/runs/${(await forge.run()).id}`);
  await expect(page.getByText("Searching.")).toBeVisible();
  await librechat.openGate("call");
  const first = page.locator("summary", { hasText: "query 1" });
  await expect(first).toContainText("running");
  await first.click();
  await librechat.openGate("first");
  await expect(first).toContainText("completed");
  await expect(page.getByText("line 60")).toBeHidden();
  await page.getByText("Show all").click();
  await expect(page.getByText("line 60")).toBeVisible();

  await librechat.openGate("rest");
  await expect(page.getByText(/^6 tool calls/)).toBeVisible();
  await expect(page.getByText("Error: it broke")).toBeVisible();
  await expect(page.getByText("line 40")).toBeVisible();
  await expect(page.getByText("result 2")).toBeHidden();
});

test("the page follows the end until the operator scrolls up or selects", async ({
  page,
  forge,
  librechat,
}) => {
  const gated = ["a", "b", "c"].flatMap((gate, index) => [
    ...paragraphs(40, index * 40 + 1),
    { gate },
  ]);
  await librechat.scriptNext(...gated, ...paragraphs(1, 121), { gate: "never" });
  await open(page, `/runs/${(await forge.run()).id}`);
  await expect(page.getByText("Paragraph 40.")).toBeInViewport();
  await librechat.openGate("a");
  await expect(page.getByText("Paragraph 80.")).toBeInViewport();
  await expect(button(page, "Abort")).toBeInViewport();

  await page.mouse.wheel(0, -10_000);
  await expect(page.getByText("Paragraph 1.")).toBeInViewport();
  await librechat.openGate("b");
  await expect(page.getByText("Paragraph 120.")).toBeAttached();
  await expect(page.getByText("Paragraph 1.")).toBeInViewport();
  await button(page, "Jump to latest").click();
  await expect(page.getByText("Paragraph 120.")).toBeInViewport();

  await page.getByText("Paragraph 118.").selectText();
  await librechat.openGate("c");
  await expect(page.getByText("Paragraph 121.")).toBeAttached();
  expect(await page.evaluate(() => getSelection().toString())).toContain("Paragraph 118.");
});

test("the page keeps its height as the button that jumps to the end comes and goes", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext(...paragraphs(40, 1), { gate: "never" });
  await open(page, `/runs/${(await forge.run()).id}`);
  await expect(page.getByText("Paragraph 40.")).toBeInViewport();
  const height = () => page.evaluate(() => document.documentElement.scrollHeight);
  await page.mouse.wheel(0, -10_000);
  await expect(button(page, "Jump to latest")).toBeVisible();
  const withButton = await height();
  await page.mouse.wheel(0, 10_000);
  await expect(button(page, "Jump to latest")).toBeHidden();
  expect(await height()).toBe(withButton);
});

test("a long transcript loads from its end, and an event has an address", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext(
    ...numbers(150).flatMap((number) => [toolCall(number), { text: `Step ${number}.` }]),
  );
  const run = await ended(forge, await forge.run());
  await open(page, `/runs/${run.id}`);
  const step = (number) => region(page, "Transcript").getByText(`Step ${number}.`);
  await expect(step(51)).toBeInViewport();
  await expect(step(50)).toHaveCount(0);
  await link(page, "Load earlier, 100 more").click();
  await expect(step(1)).toBeAttached();
  await expect(step(51)).toBeInViewport();

  const event = (await forge.list(`runs/${run.id}/events?limit=1000`)).find(
    ({ text }) => text === "Step 20.",
  );
  await open(page, `/runs/${run.id}?event=${event.seq}`);
  await expect(step(20)).toBeInViewport();
});

test("the page moves on to a new attempt, and each has a tab", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext({ text: "Shall I proceed?" }, { gate: "first" });
  await librechat.scriptNext({ text: "All done.\nDONE" });
  const run = await forge.run({ doneWhen: [{ marker: "DONE" }], limits: { retryDelaySeconds: 0 } });
  await open(page, `/runs/${run.id}`);
  await expect(region(page, "Transcript").locator(".markdown")).toHaveText("Shall I proceed?");
  await librechat.openGate("first");
  await expect(region(page, "Transcript").locator(".markdown")).toContainText("All done.");
  await expect(status(page, "State")).toHaveText("Completed");
  await page.getByRole("link", { name: /Attempt 1, failed/ }).click();
  await expect(region(page, "Transcript").locator(".markdown")).toHaveText("Shall I proceed?");
  await expect(
    page.getByText("The reply did not have DONE on a line by itself.", { exact: true }),
  ).toBeVisible();
});

test("across a restart of Forge the page reconnects and shows every word once", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext(
    { text: "One. " },
    { gate: "down" },
    { text: "Two. " },
    { gate: "up" },
    { text: "Three." },
  );
  await open(page, `/runs/${(await forge.run()).id}`);
  const text = region(page, "Transcript").locator(".markdown");
  await expect(text).toHaveText("One.");
  await forge.stop();
  await expect(status(page, "Connection")).toContainText("Reconnecting. Showing data from");
  await librechat.openGate("down");
  await forge.start();
  await expect(text).toHaveText("One. Two.");
  await librechat.openGate("up");
  await expect(text).toHaveText("One. Two. Three.");
  await expect(status(page, "Connection")).toBeEmpty();
});

test("a connection that goes quiet is replaced, and a tab has only one", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext(
    { text: "One. " },
    { gate: "quiet" },
    { text: "Two." },
    { gate: "never" },
  );
  const sockets = [];
  await page.routeWebSocket(/api\/live/, (socket) => {
    const state = { isQuiet: false };
    sockets.push(state);
    socket.connectToServer().onMessage((message) => state.isQuiet || socket.send(message));
  });
  await page.clock.install();
  await forge.run();
  await open(page, "/");
  await link(page, "Schedules").click();
  await link(page, "Runs").click();
  await link(page, "Say hello").click();
  const text = region(page, "Transcript").locator(".markdown");
  await expect(text).toHaveText("One.");
  expect(sockets).toHaveLength(1);

  sockets[0].isQuiet = true;
  await librechat.openGate("quiet");
  await page.clock.fastForward("00:35");
  await expect(text).toHaveText("One. Two.");
  expect(sockets).toHaveLength(2);
});

test("an ended sign-in is named, and the draft stays", async ({ page, forge }) => {
  await open(page, `/runs/${(await ended(forge, await forge.run())).id}`);
  await field(page, "Reply").fill("Half a thought");
  await forge.stop();
  forge.env.FORGE_PASSWORD = "another";
  await forge.start();
  await expect(status(page, "Connection")).toContainText("Your sign-in has ended");
  await button(page, "Send reply").click();
  await expect(page.getByRole("alert")).toContainText("Sign in again");
  await expect(field(page, "Reply")).toHaveValue("Half a thought");
});
