import { readFileSync } from "node:fs";
import {
  button,
  ended,
  expect,
  field,
  link,
  open,
  region,
  status,
  test,
  toolCall,
} from "./support/fixtures.js";

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with scripts" : "without scripts", () => {
    test.use({ javaScriptEnabled });
    const visit = (page, path) => (javaScriptEnabled ? open(page, path) : page.goto(path));

    test("settings are checked, saved and put to use", async ({ page, forge }) => {
      await visit(page, "/settings");
      await expect(region(page, "Connections")).toContainText("Signed in, and sees 2 agents.");
      const price = page.getByRole("group", { name: "Worker" });
      await field(price, "Input").fill("1000000");
      await field(page, "Cost a day, in dollars").fill("1,5");
      await field(page, "Display zone").fill("asia/tokyo");
      await button(page, "Save settings").click();
      await expect(field(price, "Output")).toHaveAccessibleDescription(/Write a number/);
      await expect(field(page, "Cost a day, in dollars")).toHaveAccessibleDescription(/no comma/);
      await field(price, "Output").fill("0");
      await field(page, "Cost a day, in dollars").fill("50");
      await button(page, "Save settings").click();
      await expect(status(page, "Notice")).toContainText("Saved.");
      await expect(page.getByRole("navigation", { name: "Main" })).toContainText("Asia/Tokyo");

      await ended(forge, await forge.run({ doneWhen: [{ anyReply: true }] }));
      await link(page, "Today").click();
      await expect(region(page, "Cost")).toContainText("In 30 days: about $3.00");
      await expect(region(page, "Cost")).toContainText("the budget of $50.00");
    });

    test("everything is paused, aborted and resumed", async ({ page, forge }) => {
      await visit(page, "/settings");
      await button(page, "Pause everything").click();
      await expect(page.getByText("Everything is paused. No run starts")).toBeVisible();
      const run = await forge.run();
      await button(page, "Abort everything").click();
      await button(page, "Abort every run").click();
      await expect(status(page, "Notice")).toContainText("Aborting 1 run.");
      await ended(forge, run);
      await button(page, "Resume").click();
      await ended(forge, await forge.run());
    });
  });
}

test("a budget that is used up is raised from the inbox", async ({ page, forge }) => {
  await forge.api("PATCH", "settings", { budget: { maxCostUsdPerDay: 0 } });
  await ended(forge, await forge.run());
  await open(page, "/inbox");
  await button(page, "Raise and go on").click();
  await expect(field(page, "New limit, in dollars")).toHaveAccessibleDescription(/Write the new/);
  await field(page, "New limit, in dollars").fill("soon");
  await button(page, "Raise and go on").click();
  await expect(field(page, "New limit, in dollars")).toHaveAccessibleDescription(
    /a number above 0/,
  );
  await field(page, "New limit, in dollars").fill("$5");
  await button(page, "Raise and go on").click();
  await expect(region(page, "Recent")).toContainText("You raised");
  await expect.poll(() => forge.list("runs?status=completed")).toHaveLength(1);
});

test("a schedule that paused itself is resumed from the inbox", async ({ page, forge }) => {
  await open(page, "/inbox");
  await expect(page.getByText("Nothing needs you.")).toBeVisible();
  await forge.api("PATCH", "settings", { pauseAfterFailures: 1 });
  const { id } = await forge.schedule({ agent: "agent_broken" });
  await forge.api("POST", `schedules/${id}/run`);
  await expect(region(page, "Alerts")).toContainText("“Digest” has paused itself");
  await expect(link(page, "Inbox 1")).toBeVisible();
  await button(page, "Resume").click();
  await expect(region(page, "Recent")).toContainText("You resumed it.");
  expect(await forge.list("schedules")).toMatchObject([{ enabled: true }]);
});

test("a schedule that paused itself is kept paused", async ({ page, forge }) => {
  await forge.api("PATCH", "settings", { pauseAfterFailures: 1 });
  const { id } = await forge.schedule({ prompt: "FAIL500", limits: { maxAttempts: 1 } });
  await forge.api("POST", `schedules/${id}/run`);
  await expect.poll(async () => (await forge.api("GET", `schedules/${id}`)).trialAt).toBeTruthy();
  await open(page, "/schedules");
  await page.locator("main summary", { hasText: "More actions" }).click();
  await button(page, "Keep it paused").click();
  await expect(status(page, "Notice")).toContainText("Paused");
  await expect(button(page, "Undo")).toHaveCount(0);
  await expect(page.getByText("Tries again")).toHaveCount(0);
});

test("a search leads to the place in the transcript, which can be exported", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext(toolCall(1, { output: "A Zebra was seen." }), {
    text: "Nothing else.",
  });
  await ended(forge, await forge.run({ prompt: "Safari" }));
  await ended(forge, await forge.run());
  await open(page, "/runs?q=zebra");
  await expect(link(page, "Say hello")).toHaveCount(0);
  await link(page, "Safari").click();
  await link(page, "A Zebra was seen.").click();
  await expect(region(page, "Transcript").getByText("A Zebra was seen.")).toBeInViewport();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    link(page, "Markdown").click(),
  ]);
  expect(readFileSync(await download.path(), "utf8")).toContain("A Zebra was seen.");
});

test("reviews are listed on their run, and attempts are compared", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext({ text: "First try." });
  await librechat.scriptNext({ text: "Too thin." }, { gate: "verdict" }, { text: "\nREJECTED" });
  await librechat.scriptNext({ text: "Second try." });
  await librechat.scriptNext({ text: "APPROVED" });
  const run = await forge.run({
    doneWhen: [{ reviewer: "agent_unlisted" }],
    limits: { retryDelaySeconds: 0 },
  });
  await open(page, `/runs/${run.id}`);
  await expect(page.getByText("Its reply is with the reviewer.")).toBeVisible();
  await expect(button(region(page, "Runs that it started"), "Abort")).toBeVisible();
  await librechat.openGate("verdict");
  await expect(status(page, "State")).toHaveText("Completed");
  await link(page, "Compare").click();
  await expect(
    page.getByText("The reviewer rejected it: “Too thin.”", { exact: true }),
  ).toBeVisible();
  await expect(region(page, "Left attempt").locator(".markdown")).toHaveText("First try.");
  await expect(region(page, "Right attempt").locator(".markdown")).toHaveText("Second try.");
});
