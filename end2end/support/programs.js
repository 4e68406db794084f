// The programs that a test runs against: Forge with its own Postgres, and the simulated LibreChat.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";

export const PASSWORD = "password-for-the-tests";
const API_KEY = "key-for-the-tests";
const TARGET = process.env.CARGO_TARGET_DIR ?? path.join(import.meta.dirname, "../../target");

function lines(child) {
  const iterator = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return async () => (await iterator.next()).value;
}

export class LibreChat {
  async start(version = "0.8.5") {
    this.child = spawn(path.resolve(TARGET, "debug/examples/librechat"), [version]);
    this.nextLine = lines(this.child);
    this.account = JSON.parse(await this.nextLine());
  }

  async control(command) {
    this.child.stdin.write(`${JSON.stringify(command)}\n`);
    return JSON.parse(await this.nextLine());
  }

  scriptNext(...steps) {
    return this.control({ scriptNext: steps });
  }

  /** The next replies of the simulated model server. */
  scriptModel(...replies) {
    return this.control({ scriptModel: replies });
  }

  openGate(name) {
    return this.control({ openGate: name });
  }

  report() {
    return this.control("report");
  }

  stop() {
    this.child.kill();
  }
}

export class Forge {
  log = "";

  constructor(account, command) {
    this.command = command;
    this.folder = mkdtempSync(path.join(tmpdir(), "forge-"));
    // Root runs Postgres as another user.
    chmodSync(this.folder, 0o755);
    this.agent = account.agent;
    this.remoteUrl = account.a2a;
    this.modelUrl = account.model;
    this.env = {
      PATH: process.env.PATH,
      PORT: "0",
      TZ: "Europe/Stockholm",
      API_KEY,
      FORGE_DATA_DIR: this.folder,
      FORGE_PASSWORD: PASSWORD,
      FORGE_AGENT_HOSTS: new URL(account.a2a).host,
      LIBRECHAT_URL: account.url,
      LIBRECHAT_EMAIL: account.email,
      LIBRECHAT_PASSWORD: account.password,
    };
  }

  async start() {
    this.child = spawn(path.resolve(TARGET, "debug/forge"), this.command, {
      env: this.env,
      cwd: this.folder,
    });
    this.exited = once(this.child, "exit");
    this.child.stderr.on("data", (chunk) => (this.log += chunk));
    const greeting = await lines(this.child)();
    if (!greeting) throw new Error(`Forge did not start: ${this.log}`);
    this.url = greeting.replace("Forge is at ", "");
    this.env.PORT = new URL(this.url).port;
  }

  async stop() {
    this.child.kill();
    await this.exited;
  }

  /** As `kill -9` does. Its Postgres then stops too. */
  async crash() {
    this.child.kill("SIGKILL");
    await this.exited;
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }

  async api(method, route, body) {
    const headers = { authorization: `Bearer ${API_KEY}` };
    const request = { method, headers, body: body && JSON.stringify(body) };
    const response = await fetch(new URL(`api/${route}`, this.url), request);
    if (!response.ok) throw new Error(await response.text());
    return response.status === 204 ? null : response.json();
  }

  /** Writes a file into the workspace, which only the demo has at first. */
  write(file, text) {
    const target = path.join(this.folder, "demo/workspace", file);
    mkdirSync(path.dirname(target), { recursive: true });
    writeFileSync(target, text);
  }

  /** Starts again with a workspace. Its agent `scribe` is on the model runtime, and asks before it adds a todo. */
  async addScribe() {
    const file = "runtime: model\ntools: [create_item]\nneedsApproval: [create_item]";
    this.write(".forge/agents/scribe.yaml", file);
    await this.stop();
    this.env.FORGE_WORKSPACE = path.join(this.folder, "demo/workspace");
    await this.start();
    await this.api("POST", "workspace/refresh");
  }

  /** The team `crew`, whose lead is `boss`. */
  async addCrew() {
    const specialists = "{ name: ann, description: Bakes }, { name: bob }";
    this.write(
      ".forge/teams/crew.yaml",
      `agents: [{ name: boss, role: team_lead }, ${specialists}]`,
    );
    await this.addScribe();
    await this.addModelServer();
  }

  addModelServer() {
    return this.api("PUT", "model-servers/lab", { url: this.modelUrl, maxConcurrent: 4 });
  }

  /** Changes a todo as an agent does. */
  updateItem(fields) {
    return this.callTool("mcp/todo", "update_item", fields);
  }

  async callTool(route, name, fields) {
    const headers = {
      authorization: `Bearer ${API_KEY}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    };
    const params = { name, arguments: fields };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    const { result } = await (
      await fetch(new URL(route, this.url), { method: "POST", headers, body })
    ).json();
    if (result.isError) throw new Error(result.content[0].text);
  }

  async list(route) {
    return (await this.api("GET", route)).items;
  }

  run(fields = {}) {
    return this.api("POST", "runs", { agent: this.agent, prompt: "Say hello", ...fields });
  }

  /** `steps` has each one's id and the simulated A2A agent's moves. `edges` is as in "A>B B>C". */
  plan(steps, edges = "") {
    const node = ([id, moves]) => ({
      id,
      title: `Step ${id}`,
      assigned_agent_name: "remote",
      inputs: { request_fragment: `Do ${id}.`, context: { moves } },
    });
    const edge = ([, from, to]) => ({ from, to });
    return {
      plan_id: "p1",
      summary: "The plan",
      required_agents: [{ name: "remote", url: this.remoteUrl }],
      step_graph: {
        nodes: Object.entries(steps).map(node),
        edges: [...edges.matchAll(/(\w+)>(\w+)/g)].map(edge),
      },
    };
  }

  schedule(fields = {}) {
    const rarely = { name: "Digest", cron: "0 0 29 2 *", timezone: "UTC" };
    return this.api("POST", "schedules", {
      ...rarely,
      agent: this.agent,
      prompt: "Say hello",
      ...fields,
    });
  }
}
