import { button, expect, field, link, open, region, status, test } from "./support/fixtures.js";

const row = (page, title) => page.getByRole("listitem").filter({ hasText: title });
const titles = (page, list) => region(page, list).locator("> ul > li > div > a");

async function choose(page, title, menu, choice) {
  await row(page, title).locator("summary").filter({ hasText: menu }).click();
  await button(row(page, title), choice).click();
}

async function editing(page, forge) {
  await forge.api("POST", "todos", { title: "Above" });
  const todo = await forge.api("POST", "todos", { title: "Bake" });
  await open(page, "/todos");
  await link(page, "Bake").click();
  await page.keyboard.type(" rye");
  return todo;
}

test("todos are typed, pasted, reordered, completed, deleted and brought back", async ({
  page,
}) => {
  await open(page, "/todos");
  await field(page, "New todo").fill("Mix");
  await page.keyboard.press("Enter");
  await expect(titles(page, "General")).toHaveText(["Mix"]);
  await page.keyboard.insertText("- [ ] Prove\n- [x] Weigh\n- [ ] Bake\n## Shop\n- [ ] Flour");
  await expect(region(page, "What will be added")).toContainText(/Prove.*Weigh.*Bake.*Flour/s);
  await page.keyboard.press("Enter");
  await expect(titles(page, "General")).toHaveText(["Mix", "Prove", "Bake"]);
  await expect(region(page, "General")).toContainText("1 completed");

  await choose(page, "Bake", "More actions", "Move up");
  await expect(titles(page, "General")).toHaveText(["Mix", "Bake", "Prove"]);
  await row(page, "Mix").getByTitle("Drag to move").dragTo(row(page, "Prove"));
  await expect(titles(page, "General")).toHaveText(["Bake", "Prove", "Mix"]);
  await choose(page, "Bake", "State", "Completed");
  await expect(titles(page, "General")).toHaveText(["Prove", "Mix"]);
  await choose(page, "Prove", "More actions", "Delete");
  await expect(titles(page, "General")).toHaveText(["Mix"]);
  await button(status(page, "Notice"), "Undo").click();
  await expect(titles(page, "General")).toHaveText(["Prove", "Mix"]);

  await field(page, "New todo").fill("Not sent");
  await field(page, "Search").fill("flour");
  await button(page, "Filter").click();
  await expect(region(page, "General")).toHaveCount(0);
  await expect(titles(page, "Shop")).toHaveText(["Flour"]);
  await expect(field(page, "New todo")).toHaveValue("Not sent");
});

test("an agent's change to another field moves nothing, and both changes stand", async ({
  page,
  forge,
}) => {
  const { id } = await editing(page, forge);
  await page.keyboard.press("ArrowLeft");
  await forge.updateItem({ id, state: "blocked", reason: "No flour" });
  await expect(page.getByText("Blocked: No flour")).toBeVisible();
  await expect(region(page, "General").getByRole("listitem").first()).toContainText("Above");
  await page.keyboard.type("!");
  await page.keyboard.press("Enter");
  await expect(titles(page, "General")).toHaveText(["Bake ry!e", "Above"]);
  expect(await forge.api("GET", `todos/${id}`)).toMatchObject({
    title: "Bake ry!e",
    state: "blocked",
  });
});

test("an agent's change to the same title is offered beside the draft, which outlasts a reload", async ({
  page,
  forge,
}) => {
  const { id } = await editing(page, forge);
  await forge.updateItem({ id, title: "Bake spelt" });
  await expect(page.getByText("Title has been changed elsewhere.")).toBeVisible();
  await field(page, "New todo").click();
  await open(page, "/todos");
  await expect(field(page, "Title")).toHaveValue("Bake rye");
  expect((await forge.api("GET", `todos/${id}`)).title).toBe("Bake spelt");
  await button(page, "Keep mine").click();
  await expect(titles(page, "General")).toHaveText(["Above", "Bake rye"]);

  await link(page, "Bake rye").click();
  await page.keyboard.type(" never mind");
  await page.keyboard.press("Escape");
  await link(page, "Above").click();
  await page.keyboard.type(" all");
  await field(page, "New todo").click();
  await expect
    .poll(async () => (await forge.list("todos")).map((todo) => todo.title))
    .toEqual(["Above all", "Bake rye"]);
});

test("a draft that the server already has opens no editor", async ({ page, forge }) => {
  const { id } = await editing(page, forge);
  await forge.updateItem({ id, title: "Bake rye" });
  await open(page, "/todos");
  await forge.api("POST", "todos", { title: "Later" });
  await expect(titles(page, "General")).toHaveText(["Above", "Bake rye", "Later"]);
});

test("a draft of a todo that is deleted can be saved as a new one", async ({ page, forge }) => {
  const { id } = await editing(page, forge);
  await forge.api("DELETE", `todos/${id}`);
  await page.keyboard.press("Enter");
  await button(page, "Save as new").click();
  await expect(titles(page, "General")).toHaveText(["Above", "Bake rye"]);
});

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with scripts" : "without scripts", () => {
    test.use({ javaScriptEnabled });
    const visit = (page, path) => (javaScriptEnabled ? open(page, path) : page.goto(path));

    test("a todo's form keeps an agent's changes, and asks where they clash", async ({
      page,
      forge,
    }) => {
      await visit(page, "/todos");
      await field(page, "New todo").fill("Mix\nBake");
      if (!javaScriptEnabled) await button(page, "Add").click();
      await button(page, "Add 2 todos").click();
      await expect(titles(page, "General")).toHaveText(["Mix", "Bake"]);
      const [mix, { id }] = await forge.list("todos");
      await visit(page, `/todos/${id}`);
      await field(page, "Description").fill("Mine\non two lines");
      await field(page, "Wait for another todo").selectOption("Mix");
      await field(page, "Add a note").fill("A note.");
      await forge.updateItem({ id, description: "Theirs", list: "Later" });
      await button(page, "Save todo").click();
      await expect(page.getByRole("alert")).toContainText(
        /Description has been changed elsewhere\.\s*Yours\s*Mine.*Theirs\s*Theirs/s,
      );
      await button(page, "Keep mine").click();
      await expect(region(page, "Later")).toContainText("It waits for “Mix”.");
      expect(await forge.api("GET", `todos/${id}`)).toMatchObject({
        description: "Mine\non two lines",
        dependsOn: [mix.id],
      });

      await choose(region(page, "General"), "Mix", "State", "Completed");
      await expect(region(page, "Later")).not.toContainText("It waits");
    });

    test("yielding one field, or a deletion, loses nothing else that was typed", async ({
      page,
      forge,
    }) => {
      const { id } = await forge.api("POST", "todos", { title: "Bake" });
      await visit(page, `/todos/${id}`);
      await field(page, "Description").fill("Mine");
      await field(page, "Title").fill("Bake rye");
      await forge.updateItem({ id, description: "Theirs" });
      await button(page, "Save todo").click();
      await button(page, "Use theirs").click();
      await expect(titles(page, "General")).toHaveText(["Bake rye"]);
      expect((await forge.api("GET", `todos/${id}`)).description).toBe("Theirs");
      if (!javaScriptEnabled) return;

      await visit(page, `/todos/${id}`);
      await field(page, "Title").fill("Bake spelt");
      await forge.api("DELETE", `todos/${id}`);
      await button(page, "Save todo").click();
      await button(page, "Save as new").click();
      await expect(titles(page, "General")).toHaveText(["Bake spelt"]);
    });

    test("a list is given an agent, and the Task Runner is tried and scheduled", async ({
      page,
      forge,
    }) => {
      await forge.api("POST", "todos", { title: "Bake" });
      await visit(page, "/runners/tasks");
      await expect(region(page, "Dry run")).toContainText("would start nothing");
      await page.getByLabel("The list “General”").selectOption("Worker");
      await button(page, "Save agents").click();
      await expect(
        page.getByText("It is ready, but no schedule runs the Task Runner."),
      ).toBeVisible();
      await link(page, "Task Runner").click();
      await expect(region(page, "Dry run")).toContainText("to Worker");
      await button(page, "Run now").click();
      await expect.poll(async () => (await forge.list("todos"))[0].state).toBe("started");
      await visit(page, "/runners/tasks");
      await link(page, "Schedule it").click();
      await expect(field(page, "Name")).toHaveValue("Task Runner");
      await expect(field(page, "Prompt")).toBeHidden();
      await button(page, "Save schedule").click();
      await expect.poll(() => forge.list("schedules")).toMatchObject([{ runner: "tasks" }]);
    });

    test("a token is shown once, and revoked", async ({ page, forge }) => {
      await visit(page, "/settings");
      await field(page, "Name of a new token").fill("LibreChat");
      await button(page, "Create token").click();
      await expect(region(page, "Tokens")).toContainText(/forge_[0-9a-f]{64}/);
      await visit(page, "/settings");
      await expect(region(page, "Tokens")).not.toContainText("forge_");
      await button(page, "Revoke").click();
      await button(page, "Revoke token").click();
      await expect.poll(() => forge.list("tokens")).toEqual([]);
    });
  });
}

test("undoing a change to a running todo leaves it ready for another run", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext({ text: "Working." }, { gate: "never" });
  await forge.api("POST", "todos", { title: "Bake", agent: forge.agent });
  await forge.api("POST", "runners/tasks/run");
  await expect.poll(() => forge.list("todos")).toMatchObject([{ state: "started" }]);
  await open(page, "/todos");
  await choose(page, "Bake", "State", "Completed");
  await button(status(page, "Notice"), "Undo").click();
  await expect.poll(() => forge.list("todos")).toMatchObject([{ state: "empty" }]);
});

test("on a phone a todo with no agent has no notice, and a reason is whole", async ({
  page,
  forge,
}) => {
  await forge.api("POST", "todos", { title: "Plain" });
  const reason = `${"The oven is cold. ".repeat(20)}Call me.`;
  await forge.api("POST", "todos", { title: "Stuck", state: "blocked", reason });
  await page.setViewportSize({ width: 390, height: 800 });
  await open(page, "/todos");
  await expect(row(page, "Plain")).not.toContainText(/agent/i, { useInnerText: true });
  const isCut = (it) => it.scrollHeight > it.clientHeight || it.scrollWidth > it.clientWidth;
  expect(await row(page, "Stuck").getByText("Call me.").evaluate(isCut)).toBe(false);
});
