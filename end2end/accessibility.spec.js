// Runs axe on every page and dialog, in both themes. Any finding fails, however minor.

import { readFileSync } from "node:fs";
import AxeBuilder from "@axe-core/playwright";
import { fill } from "./support/fill.js";
import { button, expect, field, LISTS, open, test } from "./support/fixtures.js";

const LOOKS = [
  [320, "dark"],
  [1280, "light"],
];
const ROUTER = readFileSync(new URL("../app/src/routes.rs", import.meta.url), "utf8");
const ROUTES = [...ROUTER.matchAll(/"(\/.*?)" =>/g)].map(([, route]) => route);

// Otherwise axe could meet a colour on its way from one theme to the other.
test.use({ contextOptions: { reducedMotion: "reduce" } });

async function expectAccessible(page, label) {
  for (const [width, colorScheme] of LOOKS) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    const where = `${label}, ${width} px, ${colorScheme}`;
    expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), where).toBe(width);
    // The content security policy refuses preloading. The rest spares axe a second tab, which it
    // needs only for frames, and a description of every element that passes.
    const axe = new AxeBuilder({ page }).setLegacyMode();
    const { violations } = await axe
      .options({ preload: false, resultTypes: ["violations"] })
      .analyze();
    expect
      .soft(
        violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
        where,
      )
      .toEqual([]);
  }
}

async function expectAllAccessible(page, paths) {
  for (const path of paths) {
    await open(page, path);
    await expectAccessible(page, path);
  }
}

test("every list and form is accessible", async ({ page, forge, librechat }) => {
  test.slow();
  await fill(forge, librechat);
  await expectAllAccessible(page, LISTS);
});

test("every page about one thing is accessible", async ({ page, forge, librechat }) => {
  test.slow();
  const paths = await fill(forge, librechat);
  const isVisited = (route) => {
    const pattern = new RegExp(`^${route.replace(":id", "(?!new$)\\w+")}$`);
    return [...LISTS, ...paths].some((path) => pattern.test(path));
  };
  const inTheDemo = ["/files", "/files/edit", "/projects/:id", "/skills/details"];
  expect(ROUTES.filter((route) => !isVisited(route))).toEqual(inTheDemo);
  await expectAllAccessible(page, paths);
});

test("dialogs, menus, refusals and the sign-in are accessible", async ({ page }) => {
  await expectAllAccessible(page, ["/nothing", "/runs?status=finished"]);
  await open(page, "/settings");
  for (const name of ["Abort everything", "Commands", "Shortcuts"]) {
    await button(page, name).click();
    await expect(page.getByRole("dialog")).toBeVisible();
    await expectAccessible(page, name);
    await page.keyboard.press("Escape");
  }
  await open(page, "/schedules/new");
  await button(page, "Save schedule").click();
  await expect(page.getByRole("alert")).toContainText("That was not accepted.");
  await page.setViewportSize({ width: 320, height: 800 });
  await page.locator("summary", { hasText: "More" }).click();
  await expectAccessible(page, "a refused form, and the open menu");

  await page.context().clearCookies();
  await page.goto("/sign-in");
  await expectAccessible(page, "the sign-in");
  await field(page, "Password").fill("wrong");
  await button(page, "Sign in").click();
  await expect(page.getByText("That is not the password.")).toBeVisible();
  await expectAccessible(page, "a refused sign-in");
});

test.describe("in the demo", () => {
  test.use({ isDemo: true });

  test("the pages of a workspace are accessible", async ({ page, forge }) => {
    test.slow();
    const [project] = await forge.list("projects?q=Delivery");
    const [todo] = await forge.list("todos?list=Bakery&q=launch");
    const file = "Operations/Projects/Delivery Routes/Requirements.md";
    const body = [
      "# Title\n\n- [x] Done[^1] [[Gone]]\n\n[^1]: Note",
      ...["note", "tip", "warning", "bug"].map((kind) => `> [!${kind}]\n> Text`),
      '```js\nconst a = f("b", 1); // C\n```\n\n```mermaid\ngraph LR\nA-->B\n```',
    ];
    const run = await forge.run({ agent: "agent_researcher" });
    await expect.poll(() => forge.list("runs?status=running")).not.toEqual([]);
    forge.write(file, `---\nstatus: approved\n---\n${body.join("\n\n")}`);
    await forge.api("POST", "workspace/refresh");
    await expectAllAccessible(page, [
      ...["/projects", "/skills", "/todos", "/agents", "/inbox", "/settings"],
      ...[`/projects/${project.id}`, `/todos/${todo.id}`, "/skills/details?path=launch-note"],
      ...["/review", "/files", "/files/edit"].map((route) => `${route}?path=${file}`),
      `/runs/${run.id}/changes`,
    ]);
  });
});
