// Markdown tables, and whether each target holds.

import { median } from "./statistics.js";

/** @import { Figures, Result, Scenario, SystemName, Target } from "./types.js" */

const TITLES = {
  forge: "Forge",
  graphile: "Graphile Worker",
  dbos: "DBOS",
  floor: "Floor",
  direct: "Direct reader",
};

/** @type {Record<Target["of"], SystemName[]>} */
const RIVALS = { ratio: ["graphile", "dbos"], excess: ["direct"], value: [] };

/** @type {Record<Target["is"], (value: number, bound: number) => boolean>} */
const HOLDS = {
  "at most": (value, bound) => value <= bound,
  "at least": (value, bound) => value >= bound,
  under: (value, bound) => value < bound,
};

/** @type {(value: number, is: Target["is"], bound: number) => string} */
export const verdictOn = (value, is, bound) => (HOLDS[is](value, bound) ? "holds" : "**missed**");

/**
 * @param {Scenario} scenario
 * @param {Result} result
 */
export function formatResult(scenario, result) {
  const { title, systems, columns, targets } = scenario;
  const rows = systems
    .filter((name) => result.rounds[name])
    .map((name) => [
      TITLES[name],
      ...columns.map(({ key, digits }) => spread(series(result, name, key), digits)),
    ]);
  const head = ["", ...columns.map(({ label }) => label)];
  const table = [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  const remarks = [
    ...targets.flatMap((target) => judge(scenario, target, result)),
    ...result.notes,
    ...result.failures.map((failure) => `**Failed:** ${failure}`),
  ];
  const blocks = [`### ${title}`, table.join("\n"), remarks.map((line) => `- ${line}`).join("\n")];
  return blocks.join("\n\n").trimEnd();
}

/**
 * @param {Scenario} scenario
 * @param {Figures} figures
 */
export function formatFigures({ columns }, figures) {
  const given = columns.filter(({ key }) => key in figures);
  return given.map(({ key, digits }) => `${key} ${figures[key].toFixed(digits)}`).join(", ");
}

/**
 * Says nothing if Forge, or all that it is compared with, went unmeasured.
 * @param {Scenario} scenario
 * @param {Target} target
 * @param {Result} result
 */
function judge({ columns }, { key, of, is, bound }, result) {
  const middle = (/** @type {SystemName} */ name) => median(series(result, name, key));
  const rivals = RIVALS[of].filter((name) => result.rounds[name]);
  rivals.sort((a, b) => middle(a) - middle(b));
  const best = rivals.at(is === "at least" ? -1 : 0);
  if (!result.rounds.forge || (of !== "value" && !best)) return [];

  const own = middle("forge");
  const value = !best ? own : of === "ratio" ? own / middle(best) : own - middle(best);
  const relation = !best ? "" : of === "ratio" ? ` times ${TITLES[best]}` : " over a direct reader";
  const holds = verdictOn(value, is, bound);
  const verdict = result.failures.length > 0 ? "**not shown**, since a round failed" : holds;
  const label = columns.find((column) => column.key === key)?.label;
  const floor =
    best && of === "ratio" && result.rounds.floor
      ? `, and the floor ${(middle("floor") / middle(best)).toFixed(2)}`
      : "";
  const figures = `${value.toFixed(2)}${relation}${floor}`;
  return [`${label}: Forge has ${figures}. Target, ${is} ${bound}: ${verdict}.`];
}

/**
 * @param {Result} result
 * @param {SystemName} name
 * @param {string} key
 */
const series = (result, name, key) =>
  (result.rounds[name] ?? []).flatMap((round) => round[key] ?? []);

/**
 * The median, and in brackets the least and the greatest.
 * @param {number[]} values
 * @param {number} digits
 */
function spread(values, digits) {
  if (values.length === 0) return "";
  const format = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  const [middle, least, greatest] = [median(values), Math.min(...values), Math.max(...values)].map(
    (value) => value.toLocaleString("en", format),
  );
  return least === greatest ? middle : `${middle} (${least}–${greatest})`;
}
