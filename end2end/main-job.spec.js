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
import { PASSWORD } from "./support/programs.js";

test("a schedule fires, streams, survives a reload and is aborted", async ({
  page,
  forge,
  librechat,
}) => {
  await librechat.scriptNext(
    { text: "First words. " },
    { gate: "more" },
    { text: "Later words." },
    { gate: "never" },
  );
  await page.context().clearCookies();
  await page.goto("/schedules/new");
  await field(page, "Password").fill("wrong");
  await button(page, "Sign in").click();
  await expect(page.getByText("That is not the password.")).toBeVisible();
  await field(page, "Password").fill(PASSWORD);
  await button(page, "Sign in").click();

  await page.locator("body[data-hydrated]").waitFor();
  await field(page, "Name").fill("Morning digest");
  await field(page, "Agent").selectOption("Worker");
  await field(page, "Prompt").fill("Write the digest.\nKeep it short.");
  await typeCron(page, "*/2 * * * * *");
  await expect(status(page, "Preview")).toContainText("Every 2 seconds, Europe/Stockholm");
  await button(page, "Save schedule").click();
  await expect(status(page, "Notice")).toContainText("Saved. Next run");

  await page.getByRole("link", { name: /Watch the .* run/ }).click();
  const transcript = region(page, "Transcript");
  await expect(transcript).toContainText("First words.");
  await expect(status(page, "State")).toHaveText("Running");
  await page.reload();
  await expect(transcript).toContainText("First words.");
  await librechat.openGate("more");
  await expect(transcript.locator(".markdown")).toHaveText("First words. Later words.");

  const [schedule] = await forge.list("schedules");
  await forge.api("PATCH", `schedules/${schedule.id}`, { enabled: false });
  const { active, prompts } = await librechat.report();
  expect(prompts).toEqual([expect.stringContaining("Write the digest.\nKeep it short.")]);
  await expect(link(page, "Open in LibreChat")).toHaveAttribute(
    "href",
    `${librechat.account.url}/c/${active[0]}`,
  );
  await button(page, "Abort").click();
  await expect(page.getByRole("dialog")).toContainText("Abort “Morning digest”?");
  await button(page, "Abort run").click();
  await expect(status(page, "State")).toHaveText("Aborted");
  await expect(transcript.locator(".markdown")).toHaveText("First words. Later words.");
  expect(await librechat.report()).toMatchObject({ active: [], aborted: active });
});

for (const width of [1280, 390]) {
  test(`Abort's dialog is painted where it then opens, at ${width} px`, async ({
    page,
    forge,
    librechat,
  }) => {
    await librechat.scriptNext({ text: "Working." }, { gate: "never" });
    const run = await forge.api("POST", `schedules/${(await forge.schedule()).id}/run`);
    await page.setViewportSize({ width, height: 800 });
    await open(page, `/runs/${run.id}`);
    const boxes = await page
      .locator("dialog[aria-labelledby=question]")
      .evaluateHandle((dialog) => {
        const boxes = [];
        const note = () => boxes.push([dialog.open, dialog.getBoundingClientRect().toJSON()]);
        new MutationObserver(note).observe(dialog, { attributes: true });
        return boxes;
      });
    await button(page, "Abort").click();
    await expect(button(page, "Cancel")).toBeFocused();
    const [painted, opened] = await boxes.jsonValue();
    expect([painted, opened[0]]).toEqual([[false, opened[1]], true]);
    await page.keyboard.press("Escape");
    await expect(page.getByRole("dialog")).toBeHidden();
    await expect(button(page, "Abort")).toBeFocused();
  });
}

for (const path of ["/", "/runs", "/schedules"]) {
  test(`a running job can be aborted from ${path}`, async ({ page, forge, librechat }) => {
    await librechat.scriptNext({ text: "Working." }, { gate: "never" });
    const schedule = await forge.schedule();
    await open(page, path);
    const run = await forge.api("POST", `schedules/${schedule.id}/run`);
    await expect(
      page.getByRole("listitem").getByText("Running", { exact: true }).first(),
    ).toBeVisible();
    await button(page, "Abort").click();
    await button(page, "Cancel").click();
    await expect(button(page, "Abort")).toBeFocused();
    await button(page, "Abort").click();
    await button(page, "Abort run").click();
    await ended(forge, run);
    await expect(page.getByRole("button", { name: /Abort/ })).toHaveCount(0);
    expect((await librechat.report()).aborted).toHaveLength(1);
  });
}

test("a one-off run is started, answered and retried", async ({ page, forge }) => {
  await open(page, "/runs/new");
  await field(page, "Or its id").fill("agent_unlisted");
  await field(page, "Prompt").fill("First");
  await page.getByText("Done when").click();
  await field(page, "Marker").clear();
  await page.getByLabel("take any clean reply").check();
  await button(page, "Start run").dblclick();
  await expect(region(page, "Result")).toContainText("Hello from the scripted model.");

  await field(page, "Reply").fill("HISTORY");
  await button(page, "Send reply").click();
  await expect(region(page, "Result")).toContainText("First | HISTORY");
  const replyPage = page.url();
  await button(page, "Retry").click();
  await button(page, "Run it again").dblclick();
  await expect(page).not.toHaveURL(replyPage);
  await expect(status(page, "State")).toHaveText(/Completed|Unchecked/);
  expect((await forge.list("runs")).map((run) => run.origin)).toEqual([
    "retry",
    "reply",
    "one_off",
  ]);
});

test("Today says what happened since the operator last looked", async ({ page, forge }) => {
  await open(page, "/");
  await expect(page.getByText("Forge is signed in.")).toBeVisible();
  await forge.run();
  await forge.run({ prompt: "FAIL500", limits: { maxAttempts: 1 } });
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(
    /1\sunchecked, 1\sfailed, 1\sneeds\syou/,
  );
  await expect(region(page, "Needs you")).toContainText("500 Scripted server_error");
  await expect(page).toHaveTitle("(1) Today · Forge");
  await expect(region(page, "Timeline")).toContainText("2 runs, 1 failed");
  await expect(region(page, "Cost")).toContainText("2 runs had no reported cost");
  await button(page, "Dismiss").click();
  await expect(page).toHaveTitle("Today · Forge");
  await button(page, "Mark as seen").click();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Nothing ran since");
});

test("new runs wait behind a button, and filters live in the address", async ({ page, forge }) => {
  await ended(forge, await forge.run({ prompt: "Older" }));
  await open(page, "/runs");
  await ended(forge, await forge.run({ prompt: "Newer" }));
  await expect(button(page, "1 new")).toBeVisible();
  await expect(link(page, "Newer")).toHaveCount(0);
  await button(page, "1 new").click();
  await expect(link(page, "Newer")).toBeVisible();

  await field(page, "Search").fill("older");
  await button(page, "Filter").click();
  await expect(link(page, "Newer")).toHaveCount(0);
  await page.reload();
  await expect(field(page, "Search")).toHaveValue("older");
  await open(page, "/runs?status=finished");
  await expect(page.getByText("you wrote “finished”")).toBeVisible();
  await link(page, "Clear filters").click();
  await expect(link(page, "Newer")).toBeVisible();
  await expect(field(page, "State")).toHaveValue("");
});
