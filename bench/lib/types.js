/**
 * @typedef {"forge" | "graphile" | "dbos" | "floor" | "direct"} SystemName
 * @typedef {Record<string, number>} Figures
 * @typedef {"chain" | "fan"} Shape
 *
 * @typedef {object} System A running process behind `POST /api/runs`.
 * @property {number} pid
 * @property {string} url
 * @property {import("./http.js").Client} client
 * @property {(prompt: string, fields?: object) => Promise<string>} submit Gives the run's id.
 * @property {(prompts: string[], due: number) => Promise<void>} schedule `due` is a whole second.
 * @property {(shape: Shape, requests: string[]) => Promise<string[]>} runPlan Gives each step's output.
 * @property {() => Promise<boolean>} isBusy Whether a run is not yet stored as finished.
 * @property {() => Promise<Reply[]>} replies Those of the runs that succeeded.
 *
 * @typedef {{prompt: string, reply: string}} Reply
 *
 * @typedef {object} StartOptions
 * @property {boolean} [hasAgents] Gives Forge a model server, and the agents of `workspace.js`.
 * @property {string} [databaseUrl] Another way to reach the trial's database.
 *
 * @typedef {object} Trial One system's turn in one round.
 * @property {SystemName} name
 * @property {(options?: StartOptions) => Promise<System>} start Starts the system on an empty database.
 * @property {import("./simulator.js").Simulator} simulator
 * @property {import("./postgres.js").Postgres} postgres
 * @property {import("./postgres.js").Database} database
 * @property {number} minutes
 * @property {string[]} notes Lines to print under the table.
 *
 * @typedef {object} Scenario
 * @property {string} name
 * @property {string} title
 * @property {SystemName[]} systems
 * @property {number} rounds
 * @property {number} concurrency The most runs at once that a system is set up for.
 * @property {number} [minutes] A scenario that has them runs only when it is named.
 * @property {(trial: Trial) => Promise<Figures>} measure
 * @property {Column[]} columns
 * @property {Target[]} targets
 *
 * @typedef {{key: string, label: string, digits: number}} Column
 *
 * @typedef {object} Target
 * @property {string} key
 * @property {"ratio" | "excess" | "value"} of Ratio to the best peer, or excess over a direct reader.
 * @property {"at most" | "at least" | "under"} is
 * @property {number} bound
 *
 * @typedef {{scenario: Scenario, systems: SystemName[], rounds: number, minutes: number}} Plan
 *
 * @typedef {object} Result
 * @property {string} scenario
 * @property {Partial<Record<SystemName, Figures[]>>} rounds
 * @property {string[]} notes
 * @property {string[]} failures
 */

export {};
