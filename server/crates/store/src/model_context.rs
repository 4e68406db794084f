//! Reads in one statement what each step of a model's loop must know afresh.

use crate::{Conn, Result, memberships::ThreadMembership, runs::RunSpec};
use rules::definitions::AgentSpec;
use serde::Deserialize;
use sqlx::{query_scalar, types::Json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunContext {
    pub agent: Option<AgentSpec>,
    pub membership: Option<ThreadMembership>,
    pub project_path: Option<String>,
    /// It changes with any setting, agent, model server or file under `.forge/`.
    pub setup_version: String,
}

pub async fn of_run(conn: &mut Conn, run: &RunSpec) -> Result<RunContext> {
    let query = query_scalar!(
        r#"SELECT json_build_object(
            'agent', (SELECT "spec" FROM "agentCalled"("agentKey"($2)) LIMIT 1),
            'membership', "membershipOf"($1),
            'projectPath', (SELECT "path" FROM "Project" WHERE "id" = $3 AND "removedAt" IS NULL),
            'setupVersion', md5(concat_ws(' ',
                (SELECT string_agg(xmin::text, ',' ORDER BY "name") FROM "Setting"
                    WHERE "name" <> 'watchdog'),
                (SELECT string_agg(xmin::text, ',' ORDER BY "id") FROM "Agent"),
                (SELECT string_agg(xmin::text, ',' ORDER BY "id") FROM "ModelServer"),
                (SELECT xmin::text FROM "Workspace")))
        ) AS "row!: Json<_>""#,
        run.id.as_str(),
        run.agent,
        run.project_id.as_ref().map(|id| id.as_str()),
    );
    Ok(query.fetch_one(conn).await?.0)
}
