// What is timed. A word in braces stands for a value that each database gives.

/** @type {Record<string, string>} */
export const VALUES = {
  run: `SELECT "parentId" FROM "Run" WHERE "origin" = 'delegation' AND "status" = 'completed'
    ORDER BY "listedAt" DESC LIMIT 1`,
  runCursor: `SELECT (extract(epoch FROM now() - interval '80 days') * 1e6)::int8 || '.run_0'`,
  date: `SELECT (current_date - 45)::text`,
  schedule: `SELECT "id" FROM "Schedule" ORDER BY "createdAt" OFFSET 500 LIMIT 1`,
  scheduleCursor: `SELECT (extract(epoch FROM "createdAt") * 1e6)::int8 || '.' || "id" FROM "Schedule"
    ORDER BY "createdAt" DESC OFFSET 150 LIMIT 1`,
  lateSchedule: `SELECT "id" FROM "Schedule" ORDER BY lower("name") DESC OFFSET 150 LIMIT 1`,
  todo: `SELECT "id" FROM "Todo" WHERE "list" = 'List 7' AND "dependsOn" <> '{}'
    ORDER BY "position" DESC OFFSET 45 LIMIT 1`,
  project: `SELECT "id" FROM "Project" WHERE "projectName" = 'Project 7'`,
  skill: `SELECT "path" FROM "Skill" ORDER BY "path" DESC OFFSET 150 LIMIT 1`,
  inboxCursor: `SELECT (extract(epoch FROM "createdAt") * 1e6)::int8 || '.' || "id" FROM "InboxItem"
    ORDER BY "createdAt" DESC OFFSET 150 LIMIT 1`,
};

/** A tenth of all texts have "invoice", and none has "giraffe". */
export const PATHS = [
  "/",
  "/inbox",
  "/runs",
  "/runs?cursor={runCursor}",
  "/runs?status=failed",
  "/runs?status=running,waiting,queued",
  "/runs?status=completed,failed,aborted",
  "/runs?schedule={schedule}",
  "/runs?agent=agent_former3",
  "/runs?date={date}",
  "/runs?q=invoice",
  "/runs?q=giraffe",
  "/runs/new",
  "/runs/{run}",
  "/runs/{run}/compare",
  "/schedules",
  "/schedules?cursor={lateSchedule}",
  "/schedules?q=ral",
  "/schedules?q=giraffe",
  "/schedules/new",
  "/schedules/{schedule}",
  "/todos",
  "/todos?state=completed&cursor={todo}",
  "/todos?list=list+7&state=completed",
  "/todos?q=invoice&state=completed",
  "/todos?q=giraffe",
  "/todos/{todo}",
  "/projects",
  "/projects/{project}",
  "/runners/tasks",
  "/runners/projects",
  "/skills",
  "/skills?cursor={skill}",
  "/skills?q=invoice",
  "/skills?q=giraffe",
  "/skills/details?path={skill}",
  "/agents",
  "/settings",
  "/api/runs",
  "/api/runs?cursor={runCursor}",
  "/api/runs?status=failed,aborted",
  "/api/runs?status=waiting",
  "/api/runs?scheduleId={schedule}",
  "/api/runs?scheduleId={schedule}&status=failed",
  "/api/runs?parentId={run}",
  "/api/runs?todoId={todo}",
  "/api/runs?projectId={project}&limit=20",
  "/api/runs?agent=agent_former3",
  "/api/runs?agent=agent_unknown",
  "/api/runs?agent=agent_unlisted&status=failed",
  "/api/runs?before={date}T00:00:00Z",
  "/api/runs?q=invoice",
  "/api/runs?q=giraffe",
  "/api/runs/{run}/events",
  "/api/schedules",
  "/api/schedules?cursor={scheduleCursor}",
  "/api/todos",
  "/api/todos?cursor={todo}",
  "/api/todos?state=blocked",
  "/api/todos?list=list+7&cursor={todo}",
  "/api/todos?agent=agent_worker",
  "/api/todos?agent=agent_unknown",
  "/api/todos?project=Project+7&limit=20",
  "/api/todos?q=invoice",
  "/api/todos?q=giraffe",
  "/api/todos/{todo}/history",
  "/api/projects",
  "/api/skills",
  "/api/skills?cursor={skill}",
  "/api/skills?department=department4",
  "/api/skills?q=invoice&limit=20",
  "/api/skills?q=giraffe",
  "/api/agents",
  "/api/inbox",
  "/api/inbox?cursor={inboxCursor}",
  "/api/tokens",
  "/metrics",
];

/** @type {[path: string, tool: string, given: object][]} */
export const TOOLS = [
  ["/mcp", "list_runs", {}],
  ["/mcp", "list_agents", {}],
  ["/mcp/todo", "list_items", {}],
  ["/mcp/todo", "list_items", { state: "empty", list: "List 7" }],
  ["/mcp/todo", "list_items", { query: "invoice" }],
  ["/mcp/todo", "list_items", { query: "giraffe" }],
  ["/mcp/discover", "list_projects", {}],
  ["/mcp/discover", "list_skills", {}],
  ["/mcp/discover", "list_skills", { query: "invoice" }],
  ["/mcp/discover", "list_skills", { query: "giraffe" }],
];

/**
 * These read every file of the workspace, so they grow with it and have no target.
 * @type {[path: string, body?: object][]}
 */
export const READINGS = [
  ["/api/workspace/refresh", {}],
  ["/api/runners/projects/dry-run"],
  ["/api/runners/tasks/dry-run"],
];
