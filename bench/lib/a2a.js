// The least that a client of an A2A agent can do, and the same work as a plan for Forge.

import { randomUUID } from "node:crypto";
import { Client, readBody } from "./http.js";

/** @param {object[]} parts */
const message = (parts) => ({ message: { messageId: randomUUID(), role: "ROLE_USER", parts } });

/**
 * Streams, as Forge does, so that both cost the agent the same. It parses only the artifact.
 * @param {string} url
 */
export function agentAt(url) {
  const client = new Client(url, { "a2a-version": "1.0" });
  return async (/** @type {string} */ text, /** @type {object} */ data) => {
    const params = message([{ text }, { data }]);
    const body = await readBody(
      await client.open("/", { jsonrpc: "2.0", id: 1, method: "SendStreamingMessage", params }),
    );
    const event = String(body)
      .split("\n")
      .find((line) => line.includes("artifactUpdate"));
    return JSON.parse(String(event).slice("data: ".length)).result.artifactUpdate.artifact.parts[0]
      .text;
  };
}

/**
 * In a chain each step waits for the one before, and in a fan all wait for the first.
 * @param {Client} forge
 * @param {{url: string, shape: import("./types.js").Shape, requests: string[], concurrency: number}} work
 * @returns {Promise<string[]>}
 */
export async function runOnForge(forge, { url, shape, requests, concurrency }) {
  const nodes = requests.map((request, place) => ({
    id: `S${place}`,
    assigned_agent_name: "remote",
    inputs: { request_fragment: request },
  }));
  const edges = nodes
    .slice(1)
    .map(({ id }, before) => ({ from: shape === "chain" ? `S${before}` : "S0", to: id }));
  const data = {
    plan_id: randomUUID(),
    required_agents: [{ name: "remote", url }],
    step_graph: { nodes, edges },
    execution_handoff: { max_parallel: concurrency },
  };
  const { result } = await forge.json("/", {
    jsonrpc: "2.0",
    id: 1,
    method: "SendMessage",
    params: message([{ data }]),
  });
  return result.task.artifacts[0].parts[1].data.steps.map(
    (/** @type {{outputs?: {text: string}}} */ step) => step.outputs?.text,
  );
}
