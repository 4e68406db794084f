// A workspace with an agent on each of the other runtimes, and a team.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/**
 * @param {string} root
 * @param {import("./librechat.js").Account} account
 */
export function writeAgents(root, account) {
  const files = {
    "agents/scribe.yaml": { runtime: "model" },
    "agents/remote.yaml": { runtime: "a2a", url: account.a2a },
    "teams/crew.yaml": { agents: [{ name: "lead", role: "team_lead" }, { name: "worker" }] },
  };
  for (const [path, fields] of Object.entries(files)) {
    const file = join(root, ".forge", path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, JSON.stringify(fields));
  }
  return root;
}
