import {
  button,
  ended,
  expect,
  expectAccessible,
  field,
  link,
  open,
  region,
  test,
  toolCall,
} from "./support/fixtures.js";

const LISTS = [
  "/",
  "/inbox",
  "/settings",
  "/runs/abort",
  "/runs",
  "/runs/new",
  "/schedules",
  "/schedules/new",
  "/todos",
  "/projects",
  "/skills",
  "/agents",
  "/runners/tasks",
  "/runners/projects",
];
const WIDE_TEXT = `ab${"語".repeat(150)}`;

async function fill(forge, librechat) {
  const prices = { default: { input: 3, output: 15 } };
  await forge.api("PATCH", "settings", { prices, budget: { maxCostUsdPerDay: 5 } });
  const table = `|${" heading |".repeat(12)}\n|${"-|".repeat(12)}\n\n\`\`\`\n${"code".repeat(80)}\n\`\`\``;
  await librechat.scriptNext({ think: "Hm." }, toolCall(1), {
    text: `# ${"word".repeat(50)}\n\n${table}`,
  });
  const schedule = await forge.schedule({ name: WIDE_TEXT, prompt: WIDE_TEXT });
  const runNow = () => forge.api("POST", `schedules/${schedule.id}/run`);
  const completed = await ended(forge, await runNow());
  const failed = await ended(
    forge,
    await forge.run({ prompt: "FAIL500", limits: { maxAttempts: 2, retryDelaySeconds: 0 } }),
  );
  await librechat.scriptNext({ text: "Working." }, toolCall(2, { until: { gate: "never" } }));
  const runs = [completed, failed, await runNow(), await runNow()].map(({ id }) => `/runs/${id}`);
  return [
    ...runs,
    `${runs[0]}?tab=details`,
    `${runs[0]}?find=word`,
    `${runs[1]}/compare`,
    `${runs[2]}/abort`,
    `/schedules/${schedule.id}`,
  ];
}

test("every page hydrates when it is empty, and an unknown one is a 404", async ({ page }) => {
  for (const path of LISTS) await open(page, path);
  for (const path of ["/nothing", "/runs/nonsense", `/schedules/sch_${"a".repeat(24)}`]) {
    expect((await page.goto(path)).status()).toBe(404);
    await page.locator("body[data-hydrated]").waitFor();
    await expect(page.getByRole("heading", { name: "Not found" })).toBeVisible();
  }
  await link(page, "All schedules").click();
  await expect(page.getByText("Run an agent on a timetable.")).toBeVisible();
});

for (const [width, colorScheme] of [
  [1280, "light"],
  [320, "dark"],
]) {
  test(`every filled page is accessible and fits ${width} px, ${colorScheme}`, async ({
    page,
    forge,
    librechat,
  }) => {
    test.slow();
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    for (const path of [...LISTS, ...(await fill(forge, librechat)), "/sign-in"]) {
      await (path === "/sign-in" ? page.goto(path) : open(page, path));
      await expectAccessible(page, width, path);
    }
  });
}

test("what users and agents write stays text, and loads nothing", async ({
  page,
  forge,
  librechat,
}) => {
  const hostile = `"'></title></textarea></script><!--<script><img id=planted src=/planted> &amp;`;
  const markdown = `${hostile}\n\n![chart](${librechat.account.url}/planted) [click](javascript:alert(1))`;
  await librechat.scriptNext({ think: hostile }, toolCall(1, { output: hostile }), {
    text: markdown,
  });
  const schedule = await forge.schedule({
    name: hostile,
    prompt: hostile,
    doneWhen: [{ marker: hostile }],
  });
  const run = await ended(forge, await forge.api("POST", `schedules/${schedule.id}/run`));
  const requests = [];
  page.on("request", (request) => requests.push(new URL(request.url()).pathname));

  const search = `/runs?q=${encodeURIComponent(hostile)}&agent=${encodeURIComponent(hostile)}`;
  for (const path of [
    ...LISTS,
    search,
    `/schedules/${schedule.id}/delete`,
    `/schedules/${schedule.id}`,
  ]) {
    await open(page, path);
    await expect(page.locator("#planted")).toHaveCount(0);
  }
  await expect(field(page, "Prompt")).toHaveValue(hostile);
  await link(page, "Schedules").first().click();
  await link(page, hostile).click();
  await expect(field(page, "Prompt")).toHaveValue(hostile);

  await open(page, `/runs/${run.id}`);
  await expect(page).toHaveTitle(`${hostile} · Forge`);
  await expect(region(page, "Result").getByRole("link")).toHaveText(["Image: chart"]);
  await expect(page.locator("main img, #planted")).toHaveCount(0);
  expect(requests).not.toContain("/planted");
});

test("the chosen theme is in the first response, and signing out works", async ({ page }) => {
  await open(page, "/");
  for (const theme of ["system", "light"]) {
    await Promise.all([
      page.waitForResponse("**/ui/command"),
      button(page, `Theme: ${theme}`).click(),
    ]);
  }
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(15, 16, 19)");
  expect(await (await page.request.get("/")).text()).toContain('data-theme="dark"');
  await button(page, "Sign out").click();
  await page.goto("/runs");
  await expect(field(page, "Password")).toBeVisible();
});
