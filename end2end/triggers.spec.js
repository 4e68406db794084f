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
  typeCron,
} from "./support/fixtures.js";

async function fillWork(page, name, prompt = "Go") {
  await field(page, "Name").fill(name);
  await field(page, "Agent").selectOption("Worker");
  await field(page, "Prompt").fill(prompt);
}

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with scripts" : "without scripts", () => {
    test.use({ javaScriptEnabled });
    const visit = (page, path) => (javaScriptEnabled ? open(page, path) : page.goto(path));

    test("a misleading cron step is explained, and its interval is offered", async ({
      page,
      forge,
    }) => {
      await visit(page, "/schedules/new");
      await fillWork(page, "Often", "Since {{lastRun}}");
      await typeCron(page, "*/90 * * * *");
      if (!javaScriptEnabled) await button(page, "Preview").click();
      await expect(status(page, "Preview")).toContainText("does not mean every 90 minutes");
      await button(page, "Use an interval of 90 minutes").click();
      await expect(field(page, "Every")).toHaveValue("90");
      await expect(field(page, "Cron text")).toBeHidden();
      await expect(status(page, "Preview")).toContainText("Every 90 minutes");
      await button(page, "Save schedule").click();
      await expect(status(page, "Notice")).toContainText("Forge does not know {{lastRun}}");
      expect(await forge.list("schedules")).toMatchObject([{ cron: null, everySeconds: 5400 }]);
    });

    test("a webhook gets its token once, and another schedule follows it", async ({
      page,
      forge,
    }) => {
      await visit(page, "/schedules/new");
      await fillWork(page, "Listen");
      await field(page, "Starts").selectOption("On a webhook");
      await button(page, "Save schedule").click();
      await button(page, "Make a new token").click();
      await expect(region(page, "Webhook")).toContainText("shown only this once");
      const [address, token] = (await region(page, "Webhook").locator("pre").allInnerTexts()).map(
        (it) => it.trim(),
      );
      const answer = await fetch(address, {
        method: "POST",
        headers: { authorization: `Bearer ${token}` },
      });
      expect(answer.status).toBe(202);

      await visit(page, "/schedules/new");
      await fillWork(page, "Tell");
      await field(page, "Starts").selectOption("After another schedule");
      await field(page, "Schedule").selectOption("Listen");
      await field(page, "When its run").selectOption("Fails");
      await button(page, "Save schedule").click();
      await expect(page.getByText("When “Listen” fails")).toBeVisible();
      const [listen, tell] = await forge.list("schedules");
      expect(tell.after).toEqual({ scheduleId: listen.id, on: "failed" });
    });

    test("notes that a run has written meanwhile are never lost unasked", async ({
      page,
      forge,
    }) => {
      const { id } = await forge.schedule({ notes: "First\nlines", onlyIf: { url: forge.url } });
      await visit(page, `/schedules/${id}`);
      await page.locator("summary", { hasText: "Notes" }).click();
      await field(page, "What it remembers").fill("Mine");
      await forge.api("PATCH", `schedules/${id}`, { notes: "Theirs" });
      await button(page, "Save schedule").click();
      await expect(page.getByRole("alert")).toContainText(/Yours\s*Mine\s*Theirs\s*Theirs/);
      await button(page, "Keep mine").click();
      await expect
        .poll(() => forge.list("schedules"))
        .toMatchObject([{ notes: "Mine", onlyIf: { url: forge.url } }]);
    });

    test("schedules are imported after a dry run", async ({ page, forge }) => {
      await visit(page, "/schedules");
      await link(page, "Import or export").click();
      const yaml = `- { name: Often, everySeconds: 600, agent: ${forge.agent}, prompt: Go }`;
      await field(page, "YAML").fill(yaml.replace("600", "0"));
      await button(page, "Dry run").click();
      await expect(field(page, "YAML")).toHaveAccessibleDescription(/In “Often”, everySeconds/);
      await field(page, "YAML").fill(yaml);
      await button(page, "Dry run").click();
      await expect(status(page, "Result")).toContainText("Nothing is stored yet");
      expect(await forge.list("schedules")).toEqual([]);
      if (javaScriptEnabled) {
        await page.locator("body[data-hydrated]").waitFor();
        await visit(page, "/schedules/import");
        await expect(field(page, "YAML")).toHaveValue(yaml);
        await button(page, "Dry run").click();
      }
      await button(page, "Import").click();
      await expect(status(page, "Result")).toContainText("The file is imported.");
      expect(await forge.list("schedules")).toMatchObject([{ everySeconds: 600 }]);
    });

    test("a todo gets a priority, a due time and an owner", async ({ page, forge }) => {
      const { id } = await forge.api("POST", "todos", { title: "Pay rent" });
      await visit(page, `/todos/${id}`);
      await field(page, "Priority").selectOption("Urgent");
      await field(page, "Who does it").selectOption("Only I do");
      await field(page, "Due").fill("2020-01-01T17:00");
      await button(page, "Save todo").click();
      await expect(page.getByRole("listitem").filter({ hasText: "Pay rent" })).toContainText(
        /Urgent\s*Overdue since.*Mine/,
      );
      expect(await forge.list("todos")).toMatchObject([
        { priority: "urgent", mine: true, dueAt: "2020-01-01T16:00:00Z" },
      ]);
      await link(page, "Today").click();
      await expect(region(page, "Overdue")).toContainText("Pay rent");
    });
  });
}

test.describe("in another zone than the server", () => {
  test.use({ timezoneId: "Asia/Tokyo" });

  test("a new schedule is in the browser's zone, and its cron text follows the controls", async ({
    page,
    forge,
  }) => {
    await open(page, "/schedules/new");
    await expect(field(page, "Time zone")).toHaveValue("Asia/Tokyo");
    await fillWork(page, "Monthly");
    await field(page, "Starts").selectOption("Once a month");
    await field(page, "Day of the month").selectOption("The last");
    await field(page, "Time").fill("18:30");
    await expect(field(page, "Cron text")).toHaveValue("30 18 L * *");
    await field(page, "Starts").selectOption("Only once");
    await field(page, "Date and time").fill("2999-01-02T09:00");
    await button(page, "Save schedule").click();
    await expect
      .poll(() => forge.list("schedules"))
      .toMatchObject([{ at: "2999-01-02T00:00:00Z" }]);
  });
});

test("Spending shows priced and unpriced use, and exports it", async ({ page, forge }) => {
  await ended(forge, await forge.run());
  await open(page, "/spending");
  await expect(region(page, "This month")).toContainText("Budgets count unpriced tokens");
  await field(page, "By").selectOption("Agent");
  await button(page, "Show").click();
  await expect(page.getByRole("row", { name: /Worker/ })).toContainText("1 run unpriced");
  const csv = await page.request.get(await link(page, "Export as CSV").getAttribute("href"));
  expect(await csv.text()).toContain("agent_worker,Worker,,");
});
