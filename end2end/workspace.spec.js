// Reviewing, writing and reverting the workspace with no terminal.

import { readFileSync } from "node:fs";
import path from "node:path";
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
import { Remote } from "./support/remote.js";

const PHASES = `phases:
  - name: Requirements
  - { name: Spec, agent: agent_worker }
  - { name: Plan }`;
const PRICES = "Finance/Projects/Prices/Requirements.md";
const document = (state, body) => `---\nstatus: ${state}\n---\n${body}\n`;
const article = (page) => page.getByRole("article", { name: "Document" });
const editor = (file) => `/files/edit?path=${encodeURIComponent(file)}`;

async function liveRun(forge) {
  const live = async () => (await forge.list("runs?status=running")).find(({ agent }) => agent);
  await expect.poll(live).toBeDefined();
  return live();
}

test("a project goes from a form to its next phase, and the remote shows who did what", async ({
  page,
  forge,
  librechat,
}) => {
  test.slow();
  const remote = await Remote.create(forge, { ".forge/forge.yaml": PHASES });
  const spec = "Bakery/Projects/Rye Bread/Spec.md";
  const agentWrites = async (gate, body) => {
    const run = await liveRun(forge);
    remote.pushAs(run, { [spec]: document("review", body) }, `Write ${gate}`);
    await librechat.openGate(gate);
    await ended(forge, run);
  };
  for (const gate of ["spec", "revision", "plan"]) {
    await librechat.scriptNext({ gate }, { text: "Written." });
  }
  await open(page, "/projects");
  await link(page, "New project").click();
  await field(page, "Name").fill("Rye Bread");
  await field(page, "Department").fill("Bakery/East");
  await field(page, "Requirements").fill("Sell rye bread by May.");
  await button(page, "Create project").click();
  await expect(field(page, "Department")).toHaveAccessibleDescription(/leave out/);
  await field(page, "Department").fill("Bakery");
  await button(page, "Create project").click();
  await expect(status(page, "What it waits for")).toHaveText("Its Spec run is running.");
  await field(page, "Agent for Plan").selectOption("Worker");
  await button(page, "Save phases").click();
  await expect(status(page, "Notice")).toContainText("Saved.");
  const opening = "The oven is hot.\n\nThe dough rests.\n\nThe crust is dark.\n\n";
  await agentWrites("spec", `${opening}A loaf costs $9 each.`);

  await page
    .getByRole("link", { name: /^Inbox/ })
    .first()
    .click();
  await link(page, "Review 1 document").click();
  await field(page, "Or say what should change").fill("Too dear.");
  await button(page, "Send back").click();
  await expect(page.getByText("No document waits for review.")).toBeVisible();
  await agentWrites("revision", `${opening}A loaf costs $5 each.`);
  await link(page, "Open the next").or(link(page, "Spec.md")).first().click();
  const news = region(page, "What is new");
  await expect(news.getByRole("deletion")).toHaveText("$9");
  await expect(news.getByRole("insertion")).toHaveText("$5");
  await expect(news).toContainText("Too dear.");
  await expect(page.getByText("The oven is hot.", { exact: true })).toBeHidden();

  await link(page, "Edit").click();
  await field(page, "Text").fill((await field(page, "Text").inputValue()).replace("hot", "warm"));
  await expect(region(page, "Preview")).toContainText("The oven is warm.");
  await button(page, "Save").click();
  await button(page, "Approve document").click();
  expect((await liveRun(forge)).phase).toBe("Plan");
  expect(remote.log()).toEqual([
    "Agent: Start",
    "Operator: docs: create the project Bakery/Projects/Rye Bread",
    "Agent: Write spec",
    "Agent: Write revision",
    `Operator: docs: edit ${spec}`,
    `Operator: docs: approve ${spec}`,
  ]);
});

test("a run's edit of an approved document shows everywhere, and one click reverts it", async ({
  page,
  forge,
  librechat,
}) => {
  const approved = document("approved", "A loaf costs $4.50 now.");
  const remote = await Remote.create(forge, { [PRICES]: approved });
  await librechat.scriptNext({ gate: "gate" }, { text: "DONE" });
  const run = await forge.run();
  await open(page, `/runs/${run.id}`);
  const files = { [PRICES]: approved.replace("4.50", "3.50"), "<b>.md": "<img id=planted src=x>" };
  remote.pushAs(await liveRun(forge), files, "Cut the <b>price</b>");
  await librechat.openGate("gate");
  await expect(region(page, "Changes")).toContainText("2 files, 1 commit");
  await link(page, "See the changes").click();
  await expect(region(page, "Commits")).toContainText("Cut the <b>price</b>");
  await expect(page.getByRole("insertion").first()).toHaveText("<img id=planted src=x>");
  await button(page, "Revert").first().click();
  await expect(page.getByText("Reverted", { exact: true })).toBeVisible();

  await open(page, "/");
  await expect(region(page, "Finished")).toContainText("2 files changed while it ran");
  await expect(region(page, "Needs you").getByRole("insertion")).toHaveText("$3.50");
  await button(region(page, "Needs you"), "Revert").click();
  await expect(region(page, "Needs you")).toBeHidden();
  expect(remote.read(PRICES)).toBe(approved);
});

test.describe("in a folder", () => {
  test.beforeEach(({ forge }) => forge.addScribe());
  const read = (forge, file) =>
    readFileSync(path.join(forge.folder, "demo/workspace", file), "utf8");

  test("the queue is worked through by keyboard, and projects are opted in together", async ({
    page,
    forge,
  }) => {
    for (const name of ["A", "B", "C"]) {
      forge.write(`Ops/Projects/${name}/Requirements.md`, document("review", `About ${name}.`));
    }
    await forge.api("POST", "workspace/refresh");
    await open(page, "/review");
    const press = async (key, next) => {
      await page.keyboard.press(key);
      await expect(page.getByRole("main")).toContainText(next);
    };
    await expect(article(page)).toContainText("it cannot be sent back");
    await press("]", "About B.");
    await press("Shift+A", "About C.");
    await press("Shift+A", "About A.");
    await expect(status(page, "Queue")).toHaveText("1 document in the queue");
    await press("Shift+A", "No document waits for review.");

    await open(page, "/projects");
    await page.getByText("Opt projects in to the Project Runner").click();
    await button(page, "Tick all").click();
    await field(page, "Ops/B").uncheck();
    await button(page, "Opt in").click();
    await expect(status(page, "Notice")).toContainText("Opted in 2 projects.");
    expect((await forge.list("projects")).map(({ optedIn }) => optedIn)).toEqual([
      true,
      false,
      true,
    ]);
  });

  test("links, images and diagrams work, and nothing loads from another host", async ({
    page,
    forge,
  }) => {
    const body =
      "[[Plan]] ![Oven](oven.svg) ![Far](https://far.example/a.png) <!-- Psst -->\n\n```mermaid\ngraph LR\nMix-->Bake\n```";
    forge.write("Ops/Projects/A/Spec.md", document("review", body));
    forge.write(
      "Ops/Projects/A/oven.svg",
      `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>`,
    );
    forge.write("Ops/Projects/Other/Plan.md", document("draft", "The plan itself."));
    await forge.api("POST", "workspace/refresh");
    const hosts = new Set();
    page.on("request", (request) => hosts.add(new URL(request.url()).host));
    await open(page, "/review");
    for (const name of ["Oven", "Diagram"]) {
      await expect
        .poll(() => page.getByRole("img", { name }).evaluate((image) => image.naturalWidth))
        .toBeGreaterThan(0);
    }
    await expect(page.getByText("Psst")).toBeHidden();
    await expect(page.getByText("Source, with hidden comments")).toBeVisible();
    await link(page, "Plan").click();
    await expect(article(page)).toContainText("The plan itself.");
    expect([...hosts]).toEqual([new URL(forge.url).host]);
  });

  test("typed text survives a reload and a clash, and the other bytes stay", async ({
    page,
    forge,
  }) => {
    forge.write("a.md", "\ufeff\r\nOne\r\nTwo\nThree\r\n");
    await open(page, editor("a.md"));
    await field(page, "Text").fill("\nMine\nTwo\nThree\n");
    forge.write("a.md", "\ufeff\r\nTheirs\r\nTwo\nThree\r\n");
    await open(page, editor("a.md"));
    await expect(field(page, "Text")).toHaveValue("\nMine\nTwo\nThree\n");
    await expect(page.getByText("Not saved")).toBeVisible();
    await button(page, "Save").click();
    await expect(page.getByRole("alert")).toContainText("cannot be merged");
    await expect(region(page, "Their change").getByRole("insertion")).toContainText("Theirs");
    await button(page, "Save mine over theirs").click();
    await expect(article(page)).toContainText("Mine");
    expect(read(forge, "a.md")).toBe("\ufeff\r\nMine\r\nTwo\nThree\r\n");
    await open(page, editor("a.md"));
    await expect(page.getByText("Not saved")).toBeHidden();
  });

  test.describe("without scripts", () => {
    test.use({ javaScriptEnabled: false });

    test("a faulty file is refused with its text, previewed and saved", async ({ page, forge }) => {
      await page.goto("/agents");
      await link(page, "Edit").click();
      await field(page, "Text").fill("runtime: model\ntols: []");
      await button(page, "Save").click();
      await expect(field(page, "Text")).toHaveAccessibleDescription(/tols/);
      await field(page, "Text").fill("runtime: model\ntitle: Clerk");
      await button(page, "Update the preview").click();
      await expect(region(page, "Preview")).toContainText("Clerk");
      await button(page, "Save").click();
      await expect(page).toHaveURL("/agents");
      expect(read(forge, ".forge/agents/scribe.yaml")).toBe("runtime: model\ntitle: Clerk");
    });
  });
});

test("with no workspace, one is made, and gets a skill, an agent and a project", async ({
  page,
  forge,
}) => {
  const fill = async (fields, label) => {
    for (const [name, text] of Object.entries(fields)) await field(page, name).fill(text);
    await button(page, label).click();
  };
  await open(page, "/skills");
  await button(page, "Make a workspace").click();
  await link(page, "New skill").click();
  await fill(
    {
      Name: "bake",
      Department: "Ops",
      Description: "Use when: #1 bakes",
      Instructions: "- [x] Mix",
    },
    "Create skill",
  );
  await expect(page.getByRole("checkbox", { name: "Done" })).toBeChecked();
  await open(page, "/agents/new");
  await field(page, "Runs on").selectOption("A model server");
  await fill({ Name: "baker", Tools: "list_items, get_item" }, "Create agent");
  await expect(page.getByText(".forge/agents/baker.yaml")).toBeVisible();
  await open(page, "/projects/new");
  await fill({ Name: "Oven", Department: "Ops", Requirements: "Heat." }, "Create project");
  await fill({ "Project name": "Stove" }, "Rename project");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Stove");
  await button(page, "Archive project").click();
  await expect(status(page, "What it waits for")).toHaveText("It is archived.");
  await forge.stop();
  await forge.start();
  await forge.api("POST", "workspace/refresh");
  expect(await forge.list("skills")).toMatchObject([
    { description: "Use when: #1 bakes", warnings: [] },
  ]);
  expect((await forge.list("inbox")).filter(({ kind }) => kind === "change")).toEqual([]);
});
