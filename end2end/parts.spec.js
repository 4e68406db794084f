// The wasm is split into parts, and a page's part is fetched when it is first needed.

import { button, expect, field, link, open, test } from "./support/fixtures.js";

const sidebar = (page, name) => link(page.getByRole("navigation").first(), name);

function recordParts(page) {
  const fetched = [];
  page.on("request", (request) => fetched.push(...(request.url().match(/split_\w+/) ?? [])));
  return fetched;
}

test("Today loads no part, and another page loads its own once", async ({ page }) => {
  const fetched = recordParts(page);
  await open(page, "/");
  await page.evaluate(() => (window.isSameDocument = true));
  expect(fetched).toEqual([]);
  for (const name of ["Todos", "Inbox", "Projects", "Todos"]) {
    await sidebar(page, name).click();
    await expect(page.getByRole("heading", { level: 1, name })).toBeVisible();
  }
  expect(fetched).toEqual(["split_work"]);
  expect(await page.evaluate(() => window.isSameDocument)).toBe(true);
});

test("a first page fetches its part once", async ({ page }) => {
  const fetched = recordParts(page);
  await open(page, "/runs");
  expect(fetched).toEqual(["split_runs"]);
});

test("of two runs that are opened while their part loads, the second is shown", async ({
  page,
  forge,
}) => {
  const runs = [await forge.run({ prompt: "Bake rye" }), await forge.run({ prompt: "Bake spelt" })];
  await open(page, "/");
  let arrive;
  const arrival = new Promise((resolve) => (arrive = resolve));
  await page.route("**/split_runs.wasm", (route) => arrival.then(() => route.continue()));
  // The old page is soon hidden, so a real click would have to be quick.
  for (const { id } of runs)
    await page.locator(`a[href="/runs/${id}"]`).first().dispatchEvent("click");
  arrive();
  await expect(page.getByRole("heading", { level: 1, name: "Bake spelt" })).toBeVisible();
});

test.describe("when a part does not arrive", () => {
  test.use({
    expectedErrors: /Failed to fetch|HTTP status code is not ok|Incorrect response MIME type/,
  });

  test("the page says so, and the next try fetches it", async ({ page }) => {
    await open(page, "/");
    await page.context().setOffline(true);
    await sidebar(page, "Todos").click();
    await expect(
      page.getByRole("heading", { name: "This page could not be loaded" }),
    ).toBeVisible();
    await page.context().setOffline(false);
    await sidebar(page, "Projects").click();
    await expect(page.getByRole("heading", { level: 1, name: "Projects" })).toBeVisible();
  });

  test("a first page works as it does without scripts", async ({ page, forge }) => {
    const { id } = await forge.api("POST", "todos", { title: "Bake" });
    await page.route("**/split_work.wasm", (route) => route.abort());
    const failure = page.waitForEvent("console", (it) => it.text().includes("Failed to fetch"));
    await page.goto(`/todos/${id}`);
    await failure;
    await field(page, "Title").fill("Bake rye");
    await button(page, "Save todo").click();
    await expect.poll(async () => (await forge.api("GET", `todos/${id}`)).title).toBe("Bake rye");
  });

  test("the page says if the sign-in has ended", async ({ page }) => {
    await open(page, "/");
    await page.context().clearCookies();
    await sidebar(page, "Todos").click();
    await expect(page.getByRole("main")).toContainText("Your sign-in has ended");
  });

  test("a page from before an update loads the new Forge", async ({ page }) => {
    await open(page, "/");
    await page.route("**/split_work.wasm", (route) => route.fulfill({ status: 404 }), { times: 1 });
    await sidebar(page, "Todos").click();
    await expect(page.getByRole("heading", { level: 1, name: "Todos" })).toBeVisible();
    await expect(page).toHaveURL("/todos");
  });
});
