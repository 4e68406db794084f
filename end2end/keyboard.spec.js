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

const heading = (page, name) => page.getByRole("heading", { level: 1, name, exact: true });
const command = (page) => page.getByRole("combobox", { name: "Command" });
const chosen = (page) => page.getByRole("option", { selected: true });

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Both keys at once, so that a slow machine cannot let the chord lapse between them. */
const goTo = (page, key) => Promise.all([press(page, "g"), press(page, key)]);

async function runCommand(page, text, label) {
  await press(page, "Control+k");
  await page.keyboard.type(text);
  await expect(chosen(page.getByRole("dialog"))).toHaveAccessibleName(label);
  await press(page, "Enter");
}

test("the command menu filters, goes to pages, acts and returns the focus", async ({
  page,
  forge,
}) => {
  await open(page, "/runs");
  await field(page, "Search").fill("kept");
  await press(page, "Meta+k");
  const menu = page.getByRole("dialog", { name: "Command menu" });
  await expect(command(page)).toBeFocused();
  await page.keyboard.type("new");
  await expect(menu.getByRole("option").first()).toHaveText("New run");
  await press(page, "ArrowDown", "ArrowDown", "ArrowUp");
  await expect(chosen(menu)).toHaveText("New schedule");
  await expect(command(page)).toHaveAttribute(
    "aria-activedescendant",
    await chosen(menu).getAttribute("id"),
  );
  await press(page, "Escape");
  await expect(field(page, "Search")).toBeFocused();
  await expect(field(page, "Search")).toHaveValue("kept");

  await press(page, "Escape", "Meta+k");
  // Before the browser has taken the focus from the closed menu's field.
  await command(page).evaluate((input) => {
    input.closest("dialog").close();
    input.dispatchEvent(new KeyboardEvent("keydown", { key: "?", bubbles: true }));
  });
  await expect(page.getByRole("dialog", { name: "Keyboard shortcuts" })).toBeVisible();
  await press(page, "Escape");

  await button(page, "Commands").click();
  await expect(command(page)).toHaveValue("");
  await press(page, "ArrowUp");
  await expect(chosen(menu)).toHaveAccessibleName("Keyboard shortcuts");
  await expect(chosen(menu)).toBeInViewport();
  await press(page, "Control+k");
  await expect(menu).toBeHidden();

  await runCommand(page, "new t", "New todo");
  await expect(field(page, "New todo")).toBeFocused();
  await runCommand(page, "100%25 & more", "Search runs for “100%25 & more”");
  await expect(heading(page, "Runs")).toBeVisible();
  await expect(field(page, "Search")).toHaveValue("100%25 & more");
  await runCommand(page, "pause", "Pause everything");
  await expect(page.getByText("Everything is paused.")).toBeVisible();
  const run = await forge.run();
  await runCommand(page, "abort", "Abort everything");
  await button(page, "Abort every run").click();
  await ended(forge, run);
  await runCommand(page, "dark", "Dark theme");
  await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
});

test("on a phone the command menu is under More", async ({ page }) => {
  await page.setViewportSize({ width: 390, height: 844 });
  await open(page, "/");
  const more = page.locator("summary", { hasText: "More" });
  await more.click();
  await button(page, "Commands").click();
  await page.getByRole("option", { name: "Agents" }).click();
  await expect(heading(page, "Agents")).toBeVisible();
  await expect(more).toBeFocused();
});

test("chords go to pages, and keys search, create and submit", async ({ page, forge }) => {
  await open(page, "/settings");
  for (const [key, path] of Object.entries({
    h: "/",
    i: "/inbox",
    p: "/projects",
    t: "/todos",
    s: "/schedules",
    r: "/runs",
  })) {
    await goTo(page, key);
    await expect(page).toHaveURL(path);
  }
  await expect(heading(page, "Runs")).toBeVisible();
  await press(page, "/");
  await page.keyboard.type("gh?c/");
  await expect(field(page, "Search")).toHaveValue("gh?c/");

  await press(page, "Escape", "?");
  await expect(page.getByRole("dialog", { name: "Keyboard shortcuts" })).toContainText("Next row");
  await press(page, "g", "i", "Escape", "c");
  await expect(page).toHaveURL("/runs/new");
  await field(page, "Agent").selectOption("Worker");
  await field(page, "Prompt").fill("By keyboard");
  await press(page, "Control+Enter");
  await expect.poll(() => forge.list("runs")).toMatchObject([{ name: "By keyboard" }]);
});

test("rows are walked, opened, closed and edited", async ({ page, forge }) => {
  for (const title of ["Mix", "Bake"]) await forge.api("POST", "todos", { title });
  await forge.api("POST", "todos", { title: "Folded away", state: "completed" });
  const { id } = await forge.schedule();
  await open(page, "/todos");
  await press(page, "j", "j", "j");
  await expect(link(page, "Bake")).toBeFocused();
  await press(page, "k", "e");
  await expect(field(page, "Title")).toBeFocused();
  await page.keyboard.type(" jk");
  await press(page, "Enter");
  await expect(link(page, "Mix jk")).toBeVisible();
  await press(page, "j");
  await expect(link(page, "Bake")).toBeFocused();
  await press(page, "c");
  await expect(field(page, "New todo")).toBeFocused();
  await expect(field(page, "New todo")).toHaveValue("");

  await press(page, "Escape");
  await goTo(page, "s");
  const more = page.locator("summary", { hasText: "More actions" });
  await expect(heading(page, "Schedules")).toBeVisible();
  await more.click();
  await press(page, "Tab", "Escape");
  await expect(link(page, "Duplicate")).toBeHidden();
  await expect(more).toBeFocused();
  await press(page, "e");
  await expect(field(page, "Name")).toHaveValue("Digest");
  await press(page, "Escape");
  await expect(heading(page, "Schedules")).toBeVisible();
  await press(page, "j", "Enter");
  await expect(page).toHaveURL(`/schedules/${id}`);
});

test("on a run, keys change the attempt, follow, search and ask to abort", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext({ text: "First try." });
  await librechat.scriptNext({ text: `${"More.\n\n".repeat(60)}The end.` }, { gate: "never" });
  const run = await forge.run({ doneWhen: [{ marker: "DONE" }], limits: { retryDelaySeconds: 0 } });
  await open(page, `/runs/${run.id}`);
  const end = page.getByText("The end.");
  await expect(end).toBeInViewport();
  await press(page, "[");
  await expect(region(page, "Transcript").locator(".markdown")).toHaveText("First try.");
  await press(page, "]");
  await expect(end).toBeInViewport();

  await press(page, "/");
  await expect(field(page, "Text to find")).toBeFocused();
  await expect(button(page, "Jump to latest")).toBeVisible();
  await press(page, "Escape", "f");
  await expect(end).toBeInViewport();

  await press(page, "Shift+A");
  await expect(button(page, "Cancel")).toBeFocused();
  await press(page, "Tab", "Enter");
  await expect(status(page, "State")).toHaveText("Aborted");
});

test("Settings turns single keys off, and the command menu stays", async ({ page }) => {
  await open(page, "/settings");
  await Promise.all([
    page.waitForResponse("**/ui/command"),
    button(page, "Turn single keys off").click(),
  ]);
  for (const reload of [false, true]) {
    if (reload) await open(page, "/settings");
    // Had the question mark opened its dialog, the menu would not open.
    await press(page, "g", "r", "?", "Control+k");
    await expect(command(page)).toBeFocused();
    await press(page, "Escape");
    await expect(page).toHaveURL("/settings");
  }
  await button(page, "Turn single keys on").click();
  await goTo(page, "r");
  await expect(page).toHaveURL("/runs");
});
