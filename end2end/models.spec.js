// An agent on the model runtime: its server, its calls that wait for the operator, and the audit.

import {
  addsTodo,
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

const titles = async (forge) => (await forge.list("todos")).map((todo) => todo.title);
const askedFor = (page) => page.getByRole("group", { name: "Arguments to create_item" });

test("one call is approved and another denied, with a restart between", async ({
  page,
  forge,
  librechat,
}) => {
  await forge.addScribe();
  await forge.addModelServer();
  await librechat.scriptModel(addsTodo("<b>Flour</b>"), addsTodo("Gold"), [
    { say: "I added only flour." },
  ]);
  await open(page, "/inbox");
  const run = await forge.run({ agent: "scribe" });
  await expect(askedFor(page)).toHaveText('{ "title": "<b>Flour</b>" }');
  expect(await titles(forge)).toEqual([]);
  await button(page, "Approve").click();
  await expect(askedFor(page)).toContainText("Gold");

  await forge.stop();
  await forge.start();
  await open(page, `/runs/${run.id}`);
  await link(page, "Review the call").click();
  await field(page, "Note").fill("Too dear.");
  await button(page, "Deny").click();
  await ended(forge, run);
  await open(page, `/runs/${run.id}`);
  await expect(region(page, "Result")).toContainText("I added only flour.");
  expect(await titles(forge)).toEqual(["<b>Flour</b>"]);
  expect((await librechat.report()).toolResults[1]).toMatch(/denied this call.*Too dear\./);

  await open(page, "/audit");
  const entries = page.locator("main details");
  await field(page, "Kind").selectOption("Tool calls");
  await button(page, "Filter").click();
  await expect(entries).toHaveText([
    /scribe.*create_item.*Denied/,
    /scribe.*create_item.*Succeeded/,
  ]);
  await entries.first().locator("summary").click();
  await expect(entries.first().getByText("Too dear.", { exact: true })).toBeVisible();
});

for (const javaScriptEnabled of [true, false]) {
  test.describe(`with scripts ${javaScriptEnabled ? "on" : "off"}`, () => {
    test.use({ javaScriptEnabled });
    const go = (page, path) => (javaScriptEnabled ? open(page, path) : page.goto(path));

    test("a model server is added, checked, changed and removed", async ({ page, forge }) => {
      await go(page, "/settings");
      await link(page, "Add a model server").click();
      await field(page, "Address").fill("localhost");
      await button(page, "Save server").click();
      await expect(page.getByText("Must be an address")).toBeVisible();
      await field(page, "Address").fill(forge.modelUrl);
      await field(page, "Key").fill("key-of-the-lab-1234");
      await button(page, "Save server").click();
      await expect(status(page, "Notice")).toContainText("It has scripted loaded");
      const servers = region(page, "Model servers");
      await expect(servers).toContainText("Local, 1 call at once. Key set.");
      await button(servers, "Check").click();
      await expect(status(page, "Notice")).toHaveText(/^The model server default answers/);

      await link(servers, "Edit").click();
      await field(page, "Calls at once").fill("3");
      await expect(field(page, "Key")).toHaveValue("");
      await button(page, "Save server").click();
      await expect(servers).toContainText("3 calls at once. Key set.");
      await go(page, "/settings/model-servers/default/remove");
      await page.getByRole("button", { name: /^Remove/ }).click();
      await expect.poll(() => forge.list("model-servers")).toEqual([]);

      await go(page, "/audit");
      await field(page, "Tool or action").fill("model_server.set");
      await button(page, "Filter").click();
      await expect(page.locator("main details")).toHaveCount(2);
      expect(await page.content()).not.toContain("key-of-the-lab");
    });

    test("a call is edited, and a faulty edit loses nothing", async ({
      page,
      forge,
      librechat,
    }) => {
      await forge.addScribe();
      await forge.addModelServer();
      await librechat.scriptModel(addsTodo("Gold"));
      const run = await forge.run({ agent: "scribe" });
      await expect.poll(() => forge.list("inbox")).toHaveLength(1);
      await go(page, "/inbox");
      await link(page, "Edit or deny").click();
      await field(page, "Arguments").fill('{"title": "Salt"');
      await field(page, "Note").fill("Cheaper.");
      await button(page, "Approve").click();
      await expect(page.getByText("not valid JSON")).toBeVisible();
      await expect(field(page, "Arguments")).toHaveValue('{"title": "Salt"');
      await field(page, "Arguments").fill('{"title": "Salt"}');
      await button(page, "Approve").click();
      await ended(forge, run);
      expect(await titles(forge)).toEqual(["Salt"]);
      expect((await librechat.report()).toolResults[0]).toContain("Cheaper.");
    });
  });
}

test.describe("in the demo", () => {
  test.use({ isDemo: true });

  test("the stock keeper edits its file once the operator agrees", async ({ page, forge }) => {
    await open(page, "/inbox");
    const item = page.getByRole("listitem").filter({ hasText: "asks to call edit_file" });
    await expect(item).toContainText("Rye flour: 8 sacks");
    await button(item, "Approve").click();
    const output = async () => (await forge.list("runs?agent=stock-keeper"))[0].output;
    await expect.poll(output).toBe("The stock list now has the delivery.");
  });
});
