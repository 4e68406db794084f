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
} from "./support/fixtures.js";

test("saving a form leaves alone what was changed elsewhere", async ({ page, forge }) => {
  // The page hears of no change, as in a tab whose socket is down.
  await page.routeWebSocket(/live/, () => {});
  await open(page, "/settings");
  await forge.api("PATCH", "settings", { budget: { maxCostUsdPerDay: 7 } });
  const settings = page.locator("form[data-form=Settings]");
  await settings.locator("[name*=pauseAfterFailures]").fill("9");
  await settings.locator("button.primary").click();
  await expect
    .poll(() => forge.api("GET", "settings"))
    .toMatchObject({ pauseAfterFailures: 9, budget: { maxCostUsdPerDay: 7 } });

  const { id } = await forge.api("POST", "work-items", { title: "Bake" });
  await open(page, `/work-items/${id}`);
  await forge.api("PUT", `work-items/${id}`, { description: "Theirs" });
  const item = page.locator("form[data-form=WorkItem]");
  await field(item, "Title").fill("Bake rye");
  await item.locator("button.primary").click();
  await expect
    .poll(() => forge.api("GET", `work-items/${id}`))
    .toMatchObject({ title: "Bake rye", description: "Theirs" });
});

test("a clash takes no choice while the form is on its way", async ({ page, forge }) => {
  const { id } = await forge.api("POST", "work-items", { title: "Bake" });
  await open(page, `/work-items/${id}`);
  const held = [];
  await page.route("/ui/submit", (route) => held.push(route), { times: 1 });
  await field(page, "Title").fill("Mine");
  await forge.api("PUT", `work-items/${id}`, { title: "Theirs" });
  await expect(button(page, "Keep mine")).toBeEnabled();
  await button(page, "Save work item").click();
  await expect(button(page, "Keep mine")).toBeDisabled();
  await expect.poll(() => held.length).toBe(1);
  await held[0].continue();
  await button(page, "Keep mine").click();
  await expect.poll(() => forge.api("GET", `work-items/${id}`)).toMatchObject({ title: "Mine" });
});

test("a time that has been typed outlasts a change of days", async ({ page }) => {
  await open(page, "/schedules/new");
  await field(page, "Time").fill("06:45");
  await field(page, "Starts").selectOption("Once a month");
  await field(page, "Starts").selectOption("On days of the week");
  await expect(field(page, "Time")).toHaveValue("06:45");
  await expect(field(page, "Cron text")).toHaveValue(/^45 6 /);
});

test("a refused title shows its error, and the list goes on", async ({ page, forge }) => {
  await forge.api("POST", "todos", { title: "Bake" });
  await open(page, "/todos");
  await link(page, "Bake").click();
  await field(page, "Title").fill("x".repeat(501));
  await page.keyboard.press("Enter");
  await expect(region(page, "General")).toContainText("500");
  await forge.api("POST", "todos", { title: "Later" });
  await expect(link(page, "Later")).toBeVisible();
});

test("a change that is made while a page loads appears on it", async ({ page, forge }) => {
  const { id } = await forge.api("POST", "todos", { title: "Bake" });
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/*.wasm", (route) => released.then(() => route.continue()));
  await page.goto(`/todos/${id}`, { waitUntil: "domcontentloaded" });
  await forge.updateItem({ id, title: "Bake rye" });
  release();
  await expect(field(page, "Title")).toHaveValue("Bake rye");
  await expect(page.locator("[data-unsaved]")).toHaveCount(0);
});

test("a double click on Dismiss spares the next item", async ({ page, forge }) => {
  for (const name of ["One", "Two"]) {
    const { id } = await forge.schedule({ name, prompt: "FAIL500", limits: { maxAttempts: 1 } });
    await ended(forge, await forge.api("POST", `schedules/${id}/run`));
  }
  await open(page, "/inbox");
  await expect(button(page, "Dismiss")).toHaveCount(2);
  const { x, y } = await button(page, "Dismiss").first().boundingBox();
  await page.mouse.click(x + 8, y + 8);
  await expect(button(page, "Dismiss")).toHaveCount(1);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await open(page, "/inbox");
  await expect(button(page, "Dismiss")).toHaveCount(1);
});

test("a deleted todo is restored from its page", async ({ page, forge }) => {
  const { id } = await forge.api("POST", "todos", { title: "Bake" });
  await forge.api("DELETE", `todos/${id}`);
  await open(page, "/deleted");
  await button(page, "Restore").click();
  await expect.poll(() => forge.list("todos")).toMatchObject([{ id }]);
});

test("a long number in a work item's metadata outlasts a save", async ({ page, forge }) => {
  const { id } = await forge.api("POST", "work-items", { title: "Bake" });
  const stored = async () => (await page.request.get(`/api/work-items/${id}`)).text();
  const item = page.locator("form[data-form=WorkItem]");
  const metadata = '{"batch": 12345678901234567890}';
  for (const [control, text, expected] of [
    [item.locator("#metadata"), metadata, '"batch"'],
    [field(item, "Title"), "Bake rye", "Bake rye"],
  ]) {
    await open(page, `/work-items/${id}`);
    await control.fill(text);
    await item.locator("button.primary").click();
    await expect.poll(stored).toContain(expected);
  }
  expect(await stored()).toContain("12345678901234567890");
});

test.describe("a form whose answer was lost", () => {
  const loseAnswer = (page) =>
    page.route("/ui/submit", (route) => route.fetch().then(() => route.abort()), { times: 1 });

  test("starts no second run after a reload", async ({ page, forge }) => {
    await open(page, "/runs/new");
    await loseAnswer(page);
    await field(page, "Or its id").fill("agent_unlisted");
    await field(page, "Prompt").fill("Bake");
    await button(page, "Start run").click();
    await expect(page.getByText("Forge did not answer")).toBeVisible();
    const [first] = await forge.list("runs");
    await open(page, "/runs/new");
    await expect(field(page, "Prompt")).toHaveValue("Bake");
    await button(page, "Start run").click();
    await expect(page).toHaveURL(`/runs/${first.id}`);
    expect(await forge.list("runs")).toHaveLength(1);
  });

  test("adds no second todo after another change, but a later twin", async ({ page, forge }) => {
    const titles = async () => (await forge.list("todos")).map((todo) => todo.title).sort();
    await forge.api("POST", "todos", { title: "Mix" });
    await open(page, "/todos");
    await loseAnswer(page);
    await field(page, "New todo").fill("Bake");
    await page.keyboard.press("Enter");
    await expect(page.getByText("Forge did not answer")).toBeVisible();
    const other = page.getByRole("listitem").filter({ hasText: "Mix" });
    await other.locator("summary", { hasText: "More actions" }).click();
    await button(other, "Delete").click();
    await expect(button(status(page, "Notice"), "Undo")).toBeVisible();
    await field(page, "New todo").press("Enter");
    await expect(page.getByText("Forge did not answer")).toBeHidden();
    expect(await titles()).toEqual(["Bake"]);
    await field(page, "New todo").fill("Bake");
    await page.keyboard.press("Enter");
    await expect.poll(titles).toEqual(["Bake", "Bake"]);
  });
});

test("a live run is shown after thirty skipped fires", async ({ page, forge, librechat }) => {
  await librechat.scriptNext({ text: "Working." }, { gate: "never" });
  const { id } = await forge.schedule();
  for (let fire = 0; fire < 32; fire++) await forge.api("POST", `schedules/${id}/run`);
  await open(page, "/schedules");
  await expect(button(page, "Abort")).toBeVisible();
});

test("long lists are counted whole, and show what was just added", async ({ page, forge }) => {
  const text = `${"- [ ] Bake\n".repeat(205)}${"- [x] Weigh\n".repeat(55)}`;
  await forge.api("POST", "todos/import", { text });
  await open(page, "/todos");
  await expect(region(page, "General")).toContainText("55 completed");
  await field(page, "New todo").fill("Newest");
  await page.keyboard.press("Enter");
  await expect(link(page, "Newest")).toBeVisible();
});

test("work items beyond the first page are reached", async ({ page, forge }) => {
  for (let n = 1; n <= 52; n++) await forge.api("POST", "work-items", { title: `Loaf ${n}.` });
  await open(page, "/work-items");
  await link(page, "Older").click();
  await expect(page.getByText("Loaf 1.")).toBeVisible();
});

test("the focus stays in a list when its item leaves", async ({ page, forge }) => {
  for (const name of ["One", "Two"]) {
    const { id } = await forge.schedule({ name, prompt: "FAIL500", limits: { maxAttempts: 1 } });
    await ended(forge, await forge.api("POST", `schedules/${id}/run`));
  }
  await open(page, "/inbox");
  await expect(button(page, "Dismiss")).toHaveCount(2);
  await button(page, "Dismiss").first().press("Enter");
  await expect(link(page, "“Two” failed")).toBeFocused();
});

test("a thread says that its model server is away", async ({ page, forge, librechat }) => {
  await forge.addCrew();
  const { id } = await forge.api("POST", "threads", {});
  librechat.stop();
  await forge.api("POST", `threads/${id}/turns`, { message: "@crew Bake" });
  await open(page, `/threads/${id}`);
  await expect(page.getByRole("list", { name: "Turns" })).toContainText(/model server lab/);
});

test("signing out in one tab stops the other", async ({ page }) => {
  await open(page, "/inbox");
  const other = await page.context().newPage();
  await open(other, "/settings");
  await button(other, "Sign out").click();
  await expect(status(page, "Connection")).toContainText("Your sign-in has ended");
});
