// The least that a client of LibreChat can do. The peers and the direct reader share it.

import { randomUUID } from "node:crypto";
import { Client, readBody } from "./http.js";

/** @typedef {{url: string, email: string, password: string, agent: string, a2a: string, model: string}} Account */

// LibreChat bans a client that does not look like a browser.
const BROWSER = {
  "user-agent":
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/124.0.0.0 Safari/537.36",
};
const NO_PARENT = "00000000-0000-0000-0000-000000000000";

/** @param {Account} account */
export async function signIn({ url, email, password, agent }) {
  const { token } = await new Client(url, BROWSER).json("/api/auth/login", { email, password });
  const client = new Client(url, { ...BROWSER, authorization: `Bearer ${token}` });

  /** @param {string} text */
  async function openStream(text) {
    const { streamId } = await client.json("/api/agents/chat/agents", {
      endpoint: "agents",
      agent_id: agent,
      text,
      conversationId: randomUUID(),
      parentMessageId: NO_PARENT,
    });
    return client.open(`/api/agents/chat/stream/${streamId}`);
  }

  /**
   * Reads the whole stream, but parses only its last frame.
   * @param {string} prompt
   */
  async function converse(prompt) {
    const stream = await readBody(await openStream(prompt));
    return finalReply(JSON.parse(stream.toString("utf8", stream.lastIndexOf("\ndata: ") + 7)));
  }

  return { openStream, converse };
}

/**
 * @param {{responseMessage: {content: {text: string}[]}}} frame
 */
export const finalReply = (frame) => textOf(frame.responseMessage.content);

/** @param {{text: string}[]} parts */
export const textOf = (parts) => parts.map((part) => part.text).join("");
