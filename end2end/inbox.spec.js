// Each kind of inbox item is brought about, and then ended from its own row.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { addsTodo, button, ended, expect, field, open, test } from "./support/fixtures.js";
import { Remote } from "./support/remote.js";

const SOURCE = readFileSync(new URL("../app/contract/src/inbox.rs", import.meta.url), "utf8");
const KINDS = SOURCE.match(/enum InboxKind \{(.*?)\}/s)[1].match(/\w+/g);
const SPEC = "Bakery/Projects/Rye/Requirements.md";
const document = (status, text) => `---\nstatus: ${status}\n---\n${text}\n`;

async function type(row, label, text, action) {
  await field(row, label).fill(text);
  await button(row, action).click();
}

/** Each brings the cause about, and returns the label of the button that ends it, or a function. */
const CAUSES = {
  async Waiting({ forge, librechat }) {
    // Forge cannot show a question that has no text, so it sends the operator to LibreChat.
    await librechat.scriptNext({ questions: [] });
    await forge.run();
    return async (row, page) => {
      await expect(row.getByRole("link", { name: "Answer in LibreChat" })).toBeVisible();
      await button(row, "Abort").click();
      await page
        .getByRole("dialog")
        .getByRole("button", { name: /^Abort/ })
        .click();
    };
  },
  async Failure({ forge, librechat }) {
    await librechat.scriptNext({ errorPart: "It broke." });
    await forge.run({ limits: { maxAttempts: 1 } });
    return "Retry";
  },
  async Paused({ forge }) {
    await forge.api("PATCH", "settings", { pauseAfterFailures: 1 });
    const { id } = await forge.schedule({ agent: "agent_broken" });
    await forge.api("POST", `schedules/${id}/run`);
    return "Resume";
  },
  async Budget({ forge }) {
    await forge.api("PATCH", "settings", { budget: { maxCostUsdPerDay: 0 } });
    await forge.run();
    return (row) => type(row, "New limit, in dollars", "5", "Raise and go on");
  },
  async Outage({ forge, librechat }) {
    await librechat.control({ setDown: true });
    await forge.run();
    return async (row) => {
      await button(row, "Check again").click();
      await librechat.control({ setDown: false });
    };
  },
  async Approval({ forge }) {
    await Remote.create(forge, { [SPEC]: document("review", "Sell rye.") });
    return "Approve";
  },
  async Change({ forge }) {
    await forge.addScribe();
    forge.write(".forge/agents/scout.yaml", "runtime: model\ntools: [list_skills]");
    return "Accept change";
  },
  async Question({ forge }) {
    await forge.api("POST", "plans", forge.plan({ A: [{ ask: "Which flour?" }] }));
    return (row) => type(row, "Your answer", "Rye.", "Send answer");
  },
  async Replan({ forge, librechat }) {
    const plan = forge.plan({ A: [{ end: ["failed", "It broke."] }] });
    plan.required_agents.push({ name: forge.agent });
    plan.planner_agent_name = forge.agent;
    plan.step_graph.nodes[0].execution_policy = { on_failure: "replan_with_approval" };
    await librechat.scriptNext({ text: JSON.stringify(forge.plan({ B: null })) });
    await forge.api("POST", "plans", plan);
    return "Approve";
  },
  async ToolCall({ forge, librechat }) {
    await forge.addCrew();
    await librechat.scriptModel(addsTodo("Bake"));
    await forge.run({ agent: "scribe" });
    return "Approve";
  },
  async Edit({ forge, librechat }) {
    const remote = await Remote.create(forge, { [SPEC]: document("approved", "Sell rye.") });
    await librechat.scriptNext({ gate: "gate" }, { text: "DONE" });
    const run = await forge.run();
    await expect.poll(() => forge.list("runs?status=running")).toHaveLength(1);
    remote.pushAs(run, { [SPEC]: document("approved", "Sell wheat.") }, "Change the flour");
    await librechat.openGate("gate");
    await ended(forge, run);
    return "Revert";
  },
  async Proposal({ forge }) {
    const fields = { name: "Weather", agent: forge.agent, prompt: "Look.", cron: "0 0 29 2 *" };
    await forge.callTool("mcp", "propose_schedule", fields);
    return "Accept";
  },
  async Delivery({ forge }) {
    let status = 400;
    const receiver = createServer((_, answer) => answer.writeHead(status).end()).unref();
    await new Promise((resolve) => receiver.listen(0, "127.0.0.1", resolve));
    const url = `http://127.0.0.1:${receiver.address().port}`;
    await forge.api("POST", "destinations", { name: "Log", kind: "webhook", url, alerts: false });
    await forge.run({ deliver: ["Log"] });
    return (row) => {
      status = 200;
      return button(row, "Send again").click();
    };
  },
};

test.use({ version: "0.8.8" });

for (const name of KINDS) {
  const kind = name.replace(/\B[A-Z]/g, "_$&").toLowerCase();

  test(`an item of the kind ${kind} is ended from its row`, async ({ page, forge, librechat }) => {
    const ending = await CAUSES[name]({ forge, librechat });
    const item = async () => (await forge.list("inbox")).find((it) => it.kind === kind);
    await expect.poll(item, { timeout: 90_000 }).toBeDefined();
    await open(page, "/inbox");
    const row = page.locator(`li[data-kind=${kind}]`).first();
    await (typeof ending === "string" ? button(row, ending).click() : ending(row, page));
    await expect.poll(item, { timeout: 60_000 }).toBeUndefined();
  });
}
