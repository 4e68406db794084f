//! The agents that the workspace's files define, and the state of their copies in LibreChat.

use crate::{Conn, Result, Rows, new_id, rows::RawRow, settings, unwrap_json};
use contract::{Agent, RecentRun, RuntimeKind, SyncState};
use rules::{definitions::AgentSpec, remote_agents::RemoteAgent};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::{query, query_scalar, types::Json};
use std::collections::HashMap;

const LISTED: &str = "librechatAgents";

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DefinedAgent {
    pub id: String,
    pub path: String,
    pub spec: AgentSpec,
    pub revision: i32,
    pub remote_id: Option<String>,
    pub synced: Option<RemoteAgent>,
    pub sync: SyncState,
    pub details: Vec<String>,
}

impl DefinedAgent {
    /// Its id in LibreChat, unless its file has since moved it to another runtime.
    pub fn synced_id(&self) -> Option<&str> {
        self.remote_id.as_deref().filter(|_| self.spec.runtime() == RuntimeKind::Librechat)
    }
}

/// Lists the agents by name. One that cannot be read is left out, so that it hides no other.
pub async fn all(conn: &mut Conn) -> Result<Vec<DefinedAgent>> {
    Ok(rows(conn).await?.decode_each().flatten().collect())
}

async fn rows(conn: &mut Conn) -> Result<Rows<DefinedAgent>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(a) AS "row!: RawRow" FROM "Agent" a
        WHERE "removedAt" IS NULL ORDER BY "name""#
    );
    query.fetch_all(conn).await.map(Rows::new)
}

/// Marks the sync of each agent that cannot be read as failed, so that its runs do not wait for it.
pub async fn fail_unreadable(conn: &mut Conn) -> Result<()> {
    for (id, agent) in rows(conn).await?.decode_by_id() {
        let Err(error) = agent else { continue };
        let query = query!(
            r#"UPDATE "Agent" SET "sync" = 'failed', "details" = $2, "updatedAt" = now()
            WHERE "id" = $1 AND "sync" <> 'failed'"#,
            id,
            Json([format!("Forge cannot read its stored copy ({error}).")]) as _
        );
        query.execute(&mut *conn).await?;
    }
    Ok(())
}

/// Lists the agents that have a copy in LibreChat, or should have one.
pub async fn to_sync(conn: &mut Conn) -> Result<Vec<DefinedAgent>> {
    let mut agents = all(conn).await?;
    agents.retain(|agent| agent.spec.runtime() == RuntimeKind::Librechat);
    Ok(agents)
}

/// Keeps LibreChat's list of agents, by which their names are understood while it is away too.
pub async fn save_listed(conn: &mut Conn, listed: &[Agent]) -> Result<()> {
    let listed = Value::from_iter(listed.iter().map(|it| json!({"id": it.id, "name": it.name})));
    match settings::get(conn, LISTED).await?.as_ref() == Some(&listed) {
        true => Ok(()),
        false => settings::set(conn, LISTED, &listed).await,
    }
}

/// Returns the keys of the agents that a name may mean. A key is the name in the agent's file, or
/// else its id in LibreChat.
pub async fn meant_by(conn: &mut Conn, name: &str) -> Result<Vec<String>> {
    query_scalar!(r#"SELECT meant AS "key!" FROM "agentsMeant"($1) AS meant ORDER BY 1"#, name)
        .fetch_all(conn)
        .await
}

/// For a filter: returns the names under which runs and todos may have stored the agent that is
/// called so. With no name there are none.
pub(crate) async fn stored_names(conn: &mut Conn, called: Option<&str>) -> Result<Vec<String>> {
    let Some(called) = called else { return Ok(Vec::new()) };
    let query = query_scalar!(
        r#"SELECT DISTINCT stored AS "name!"
        FROM "agentKey"($1) AS key LEFT JOIN LATERAL "agentCalled"(key) AS defined ON true,
            unnest(ARRAY[$1, key, defined."name", defined."remoteId"]) AS stored
        WHERE stored IS NOT NULL"#,
        called
    );
    query.fetch_all(conn).await
}

/// Returns each name that means one agent, in lower case, with that agent's key.
pub async fn aliases(conn: &mut Conn) -> Result<HashMap<String, String>> {
    let query = query!(
        r#"SELECT alias AS "alias!", min("key") AS "key!" FROM (
            SELECT lower(btrim("alias")) AS alias, "key",
                rank() OVER (PARTITION BY lower(btrim("alias")) ORDER BY "rank") AS place
            FROM "AgentAlias") AS ranked
        WHERE place = 1 GROUP BY alias HAVING count(DISTINCT "key") = 1"#
    );
    Ok(query.fetch_all(conn).await?.into_iter().map(|row| (row.alias, row.key)).collect())
}

/// Finds an agent that a file defines, by any of its names or by its id in LibreChat.
pub async fn find_by_name(conn: &mut Conn, name: &str) -> Result<Option<DefinedAgent>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(a) AS "row!: Json<_>" FROM "agentCalled"("agentKey"($1)) a"#,
        name
    );
    Ok(query.fetch_all(conn).await?.pop().map(|row| row.0))
}

/// Stores an agent. One that runs in LibreChat then waits for a sync if it is new or has changed,
/// or if `resync` is set.
pub async fn define(tx: &mut Conn, path: &str, spec: &AgentSpec, resync: bool) -> Result<()> {
    let needs_sync = spec.runtime() == RuntimeKind::Librechat;
    let query = query!(
        r#"INSERT INTO "Agent" AS a ("id", "name", "path", "spec", "sync")
        VALUES ($1, $2, $3, $4, $6)
        ON CONFLICT ("name") DO UPDATE
        SET ("path", "spec", "revision", "sync", "details", "removedAt", "updatedAt") =
            ($3, $4, a."revision" + 1, $6, '[]', NULL, now())
        WHERE $5 OR (a."path", a."spec") <> ($3, $4) OR a."removedAt" IS NOT NULL"#,
        new_id("agn"),
        spec.name,
        path,
        Json(spec) as _,
        resync,
        <&str>::from(if needs_sync { SyncState::Pending } else { SyncState::Synced })
    );
    query.execute(tx).await.map(drop)
}

/// The rows of removed agents stay, so that a file that returns gets the same agent in LibreChat.
pub async fn remove_all_but(tx: &mut Conn, names: &[&str]) -> Result<()> {
    let query = query!(
        r#"UPDATE "Agent" SET "removedAt" = now(), "updatedAt" = now()
        WHERE "name" <> ALL($1) AND "removedAt" IS NULL"#,
        names as _
    );
    query.execute(tx).await.map(drop)
}

/// Stores the result of a sync. If the agent has been defined again since `agent` was read, its
/// sync state is left alone, because the new definition needs another sync.
pub async fn record_sync(conn: &mut Conn, agent: &DefinedAgent) -> Result<()> {
    let query = query!(
        r#"UPDATE "Agent" SET "remoteId" = $2, "synced" = $3, "updatedAt" = now(),
            "sync" = CASE WHEN "revision" = $6 THEN $4 ELSE "sync" END, "details" = $5
        WHERE "id" = $1
            AND ("remoteId", "synced", "sync", "details") IS DISTINCT FROM ($2, $3, $4, $5)"#,
        agent.id,
        agent.remote_id,
        agent.synced.as_ref().map(Json) as _,
        <&str>::from(agent.sync),
        Json(&agent.details) as _,
        agent.revision
    );
    query.execute(conn).await.map(drop)
}

pub async fn fail_pending(conn: &mut Conn, why: &str) -> Result<()> {
    let query = query!(
        r#"UPDATE "Agent" SET "sync" = 'failed', "details" = $1, "updatedAt" = now()
        WHERE "sync" = 'pending'"#,
        Json([why]) as _
    );
    query.execute(conn).await.map(drop)
}

/// Lists the latest `count` runs of each agent, oldest first. A run may name its agent by either
/// the name or the LibreChat id.
pub async fn recent_runs(
    conn: &mut Conn,
    names: &[(&str, Option<&str>)],
    count: u32,
) -> Result<Vec<Vec<RecentRun>>> {
    let (names, ids): (Vec<_>, Vec<_>) = names.iter().copied().unzip();
    // With `=` in place of BETWEEN, the planner reads all runs by time, and reaches the very first
    // if an agent has none.
    let query = query_scalar!(
        r#"SELECT (SELECT coalesce(jsonb_agg(mark ORDER BY mark.at), '[]') FROM (
            SELECT latest.*
            FROM unnest(ARRAY[wanted.name, nullif(wanted.id, wanted.name)]) AS called, LATERAL (
                SELECT "id", "status", "listedAt" AS at, "abortReason" IS NOT NULL AS aborting,
                    extract(epoch FROM "completedAt" - "startedAt") AS seconds
                FROM "Run" WHERE "agent" BETWEEN called AND called AND "status" <> 'skipped'
                ORDER BY "agent" DESC, "listedAt" DESC LIMIT $3) AS latest
            ORDER BY at DESC LIMIT $3) AS mark) AS "runs!: Json<_>"
        FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS wanted (name, id, n) ORDER BY n"#,
        names as _,
        ids as _,
        i64::from(count)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}
