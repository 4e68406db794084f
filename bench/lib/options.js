import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { distant } from "../scenarios/distant.js";
import { growth } from "../scenarios/growth.js";
import { idle } from "../scenarios/idle.js";
import { latency } from "../scenarios/latency.js";
import { memory } from "../scenarios/memory.js";
import { plans as plansScenario } from "../scenarios/plans.js";
import { relay } from "../scenarios/relay.js";
import { schedules } from "../scenarios/schedules.js";
import { size } from "../scenarios/size.js";
import { soak } from "../scenarios/soak.js";
import { statements } from "../scenarios/statements.js";
import { throughput } from "../scenarios/throughput.js";

const SCENARIOS = [
  latency,
  throughput,
  schedules,
  memory,
  relay,
  plansScenario,
  statements,
  distant,
  growth,
  size,
  idle,
  soak,
];
const SYSTEMS = [...new Set(SCENARIOS.flatMap((scenario) => scenario.systems))];

const USAGE = `Usage: bench/run [scenario...] [options]

${SCENARIOS.map(({ name, title }) => `  ${name.padEnd(14)}${title}`).join("\n")}

With no scenario, all run but idle and soak. The scenarios scale, workspace, browser, rebuild
and install each run by themselves: see bench/run scale --help. bench/run all runs everything.

  --only A,B    The systems to measure: ${SYSTEMS.join(", ")}
  --rounds N    How often to measure each
  --minutes N   How long idle (${idle.minutes}) and soak (${soak.minutes}) last
  --json FILE   Also write each round's figures there

FORGE_BIN and SIMULATOR_BIN name programs to use, in place of building them.
PEER_POOL_SIZE gives the peers and the floor another number of database connections.`;

/**
 * Exits on `--help`, `--plan` or a mistake.
 * @param {string[]} args
 */
export function readOptions(args) {
  try {
    return parse(args);
  } catch (error) {
    console.error(`${error instanceof Error ? error.message : error}\n\n${USAGE}`);
    process.exit(2);
  }
}

/** @param {string[]} args */
function parse(args) {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      only: { type: "string" },
      rounds: { type: "string" },
      minutes: { type: "string" },
      json: { type: "string" },
      plan: { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) finish(USAGE);

  const only = values.only?.split(",") ?? SYSTEMS;
  const unknown = only.find((name) => !SYSTEMS.some((system) => system === name));
  if (unknown !== undefined) throw new Error(`There is no system named "${unknown}".`);
  if (values.json && !existsSync(dirname(values.json))) {
    throw new Error(`--json names a file in ${dirname(values.json)}, which does not exist.`);
  }

  const usual = SCENARIOS.filter((scenario) => !scenario.minutes);
  const plans = (positionals.length > 0 ? positionals.map(findScenario) : usual)
    .map((scenario) => ({
      scenario,
      systems: scenario.systems.filter((system) => only.includes(system)),
      rounds: count("--rounds", values.rounds) ?? scenario.rounds,
      minutes: count("--minutes", values.minutes) ?? scenario.minutes ?? 0,
    }))
    .filter((plan) => plan.systems.length > 0);
  if (plans.length === 0) throw new Error("None of those scenarios measures those systems.");
  if (values.plan) finish(`Measuring ${plans.map((plan) => plan.scenario.name).join(", ")}`);
  return { plans, json: values.json };
}

/** @param {string} name */
function findScenario(name) {
  const found = SCENARIOS.find((scenario) => scenario.name === name);
  if (!found) throw new Error(`There is no scenario named "${name}".`);
  return found;
}

/**
 * @param {string} option
 * @param {string | undefined} text
 */
function count(option, text) {
  if (text === undefined) return undefined;
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${option} must be a whole number, 1 or more.`);
  return Number(text);
}

/** @param {string} text */
function finish(text) {
  console.log(text);
  process.exit(0);
}
