//! What a released Forge stored opens whole, both as a backup and as a database.
//!
//! A fixture is a folder with a backup of what `fill` stored, and the runs as the API listed them.

use super::support::{ALL_RUNS, AWKWARD, FIXTURES, Target, sql, unpack};
use crate::support::*;
use contract::Time;
use harness::{librechat::Options, model::Model};
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use std::{collections::BTreeSet, fs, path::PathBuf};

#[tokio::test]
async fn a_released_backup_is_restored_whole() {
    for fixture in Fixture::all() {
        let world = World::new(Options::default()).await;
        let target = Target::new(&world, "restored").await;
        target.run(&["restore", fixture.backup.to_str().unwrap()]).await.expect(0, "Restored");
        fixture.check_opens_whole(&target).await;
    }
}

#[tokio::test]
async fn a_released_database_is_upgraded_whole() {
    for fixture in Fixture::all() {
        let world = World::new(Options::default()).await;
        let target = Target::new(&world, "upgraded").await;
        fixture.load_as_it_was(&world, &target).await;

        // The operator's backup before the upgrade must leave the database as it is.
        target.run(&["backup", "copy"]).await.expect(0, "Backed up");
        let migration = sql(&target.url, "SELECT max(version)::text FROM _sqlx_migrations").await;
        assert_eq!(migration, [fixture.manifest["migration"].to_string()]);
        fixture.check_opens_whole(&target).await;
    }
}

#[tokio::test]
async fn an_upgrade_joins_lists_that_differ_in_case_unless_their_agents_differ() {
    let world = World::new(Options::default()).await;
    let target = Target::new(&world, "upgraded").await;
    let (mut conn, migrations) =
        (PgConnection::connect(&target.url).await.unwrap(), sqlx::migrate!("../migrations"));
    migrations.run_to(9, &mut conn).await.unwrap();
    let old = r#"INSERT INTO "Todo" ("id", "title", "state", "list", "updatedBy")
            SELECT 'tdo_' || n, 'Bake', 'empty', list, 'You'
            FROM unnest('{Bot,bot,Shop,shop}'::text[]) WITH ORDINALITY AS each (list, n);
        INSERT INTO "Setting" ("id", "name", "value") VALUES ('set_1', 'preferences',
            '{"listAgents": {"bot": "a", "Shop": "a", "shop": "b"}}')"#;
    sqlx::raw_sql(old).execute(&mut conn).await.unwrap();
    migrations.run(&mut conn).await.unwrap();
    let lists = sql(&target.url, r#"SELECT "list" FROM "Todo" ORDER BY "id""#).await;
    assert_eq!(lists, ["bot", "bot", "Shop", "shop"]);
}

struct Fixture {
    backup: PathBuf,
    manifest: Value,
    /// The name of a table and some of its rows, in the text format of COPY.
    pieces: Vec<(String, String)>,
    runs: Vec<Value>,
}

impl Fixture {
    fn all() -> Vec<Self> {
        let read = |folder: PathBuf| {
            let backup = folder.join("backup.tar.gz");
            let entries = unpack(&fs::read(&backup).unwrap());
            let manifest = serde_json::from_str(&entries[0].1).unwrap();
            let piece = |(path, rows): (String, _)| Some((path.split('/').nth(1)?.into(), rows));
            let runs = fs::read_to_string(folder.join("runs.jsonl")).unwrap();
            let runs = runs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            Self { backup, manifest, pieces: entries.into_iter().filter_map(piece).collect(), runs }
        };
        let all =
            Vec::from_iter(fs::read_dir(FIXTURES).unwrap().map(|it| read(it.unwrap().path())));
        assert!(!all.is_empty());
        all
    }

    fn rows(&self, table: &str) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter(move |(it, _)| it == table).flat_map(|(_, rows)| rows.lines())
    }

    /// Rebuilds the released Forge's database without today's Forge.
    async fn load_as_it_was(&self, world: &World, target: &Target<'_>) {
        let mut owner = PgConnection::connect(&target.url).await.unwrap();
        let migration = self.manifest["migration"].as_i64().unwrap();
        sqlx::migrate!("../migrations").run_to(migration, &mut owner).await.unwrap();
        sql(&target.url, r#"DELETE FROM "Workspace""#).await;
        for sequence in self.manifest["sequences"].as_array().unwrap() {
            let (name, value) = (&sequence["name"], &sequence["value"]);
            sql(&target.url, &format!("SELECT setval('{name}', {value})::text")).await;
        }
        // Only a superuser can switch the foreign keys off.
        let url = world.db_url().replace("/postgres?", "/upgraded?");
        let mut conn = PgConnection::connect(&url).await.unwrap();
        sqlx::query("SET session_replication_role = replica").execute(&mut conn).await.unwrap();
        for (table, rows) in &self.pieces {
            let copy = format!(r#"COPY "{table}" FROM STDIN"#);
            let mut copy = conn.copy_in_raw(&copy).await.unwrap();
            copy.send(rows.as_bytes()).await.unwrap();
            copy.finish().await.unwrap();
        }
    }

    async fn check_opens_whole(&self, target: &Target<'_>) {
        let taken_at: Time = self.manifest["takenAt"].as_str().unwrap().parse().unwrap();
        let age = sql(&target.url, "SELECT extract(epoch FROM now())::int8::text").await;
        let age = age[0].parse::<i64>().unwrap() - taken_at.timestamp();
        move_times_forward(&target.url, age).await;
        let model = Model::start().await.unwrap();
        sql(&target.url, &format!(r#"UPDATE "ModelServer" SET "url" = '{}'"#, model.url())).await;

        let forge = Forge::start(&mut target.command()).await;
        self.check_rows(&target.url).await;
        let runs = forge.items(ALL_RUNS).await;
        assert_same(&json!(runs), &json!(self.runs), age, "runs");
        self.check_contents(&forge, &runs).await;
        check_work_goes_on(&forge, &runs).await;
    }

    /// Each row is still in its table. Only the fires that never ran and what Forge had learned
    /// about LibreChat have moved, to tables of their own.
    async fn check_rows(&self, url: &str) {
        let ids = async |table: &str| {
            BTreeSet::from_iter(sql(url, &format!(r#"SELECT "id" FROM "{table}""#)).await)
        };
        let never_ran = self.runs.iter().filter(|run| {
            run["status"] == "skipped"
                && run["abortRequestedAt"].is_null()
                && run["runner"].is_null()
        });
        let fires = BTreeSet::from_iter(never_ran.map(|run| id(run).to_owned()));
        assert_eq!(ids("SkippedFire").await, fires);
        let learned = r#"SELECT ("allowedSlots", "heldUntil" IS NULL)::text FROM "RuntimeState""#;
        assert_eq!(sql(url, learned).await, ["(2,f)"]);
        for (table, rows) in &self.pieces {
            let stored = ids(table).await;
            for (id, rest) in rows.lines().map(|row| row.split_once('\t').unwrap()) {
                let has_moved = match table.as_str() {
                    "Run" => fires.contains(id),
                    "Setting" => ["startsHeld", "learned"].iter().any(|it| rest.starts_with(it)),
                    _ => false,
                };
                assert_eq!(stored.contains(id), !has_moved, "{table} {id}");
            }
        }
    }

    async fn check_contents(&self, forge: &Forge, runs: &[Value]) {
        for run in runs {
            let stored = self.rows("Event").filter(|row| row.split('\t').nth(1) == Some(id(run)));
            let (stored, served) = (stored.count(), forge.events(id(run)).await.len());
            // Forge adds a note to the transcript of a live run that it takes over.
            assert!(served == stored || (served > stored && run["status"] == "waiting"), "{run}");
            forge.get(&format!("/runs/{}", id(run))).await.expect(200);
        }
        let schedules = forge.items("/api/schedules").await;
        let todos = forge.items("/api/todos").await;
        let count = |table| self.rows(table).count();
        assert_eq!(
            [runs.len(), schedules.len(), todos.len()],
            [count("Run") + count("SkippedFire"), count("Schedule"), count("Todo")]
        );
        assert_eq!(forge.text(id(runs.last().unwrap())).await, AWKWARD);
        assert_eq!([&schedules[0]["prompt"], &todos[0]["description"]], [AWKWARD; 2]);
        assert_eq!(forge.items("/api/runs?q=ovens").await.len(), 1);
    }
}

/// What was unfinished completes once the operator lets it, and new work can be added.
async fn check_work_goes_on(forge: &Forge, runs: &[Value]) {
    let find = |field: &str, value: &str| id(runs.iter().find(|run| run[field] == value).unwrap());
    let added = forge.todo(json!({"title": "After the upgrade"})).await;
    assert_eq!(id(forge.items("/api/todos").await.last().unwrap()), added);
    forge.change_settings(json!({"paused": false})).await;
    forge.ends(find("prompt", "Queued"), "completed").await;
    let schedules = forge.items("/api/schedules").await;
    forge.ends(&forge.run_now(id(&schedules[0])).await, "completed").await;

    let run_now = forge.request(Method::POST, &format!("/api/schedules/{}/run", id(&schedules[1])));
    let repeated = Answer::to(run_now.header("idempotency-key", "kept").json(&json!({}))).await;
    assert!(runs.contains(&repeated.expect(201)));

    let plan = find("runtime", "plan");
    forge.post(&format!("/api/plans/{plan}/resume")).await.expect(200);
    forge.steps_become(plan, "A completed, C completed").await;

    let inbox = forge.items("/api/inbox").await;
    let question = inbox.iter().find(|item| item["kind"] == "question").unwrap();
    forge.answer(question, json!({"approve": true, "text": "Rye."})).await.expect(200);
    forge.ends(find("message", "The agent asks: Which flour?"), "completed").await;

    let turn = find("prompt", "Wait");
    assert_eq!(forge.run_once(turn, |_| true).await["status"], "queued");
    let thread =
        format!("/api/threads/{}", id(&forge.items("/api/threads?status=paused").await[0]));
    forge.send(Method::PUT, &thread, json!({"status": "active"})).await.expect(200);
    forge.ends(turn, "completed").await;
}

/// Makes the data as young as it was in the backup, or it would pass its time limits and retention.
/// A time in the far future stays, as it means "never".
async fn move_times_forward(url: &str, seconds: i64) {
    let updates = format!(
        "SELECT format('UPDATE %I SET %s', table_name, string_agg(format(
            '%1$I = CASE WHEN %1$I < ''2900-01-01'' THEN %1$I + ''{seconds} s'' ELSE %1$I END',
            column_name), ', '))
        FROM information_schema.columns JOIN pg_tables ON tablename = table_name
        WHERE table_schema = 'public' AND udt_name = 'timestamptz' AND is_generated = 'NEVER'
        GROUP BY table_name"
    );
    for update in sql(url, &updates).await {
        sql(url, &update).await;
    }
}

/// The API may have gained fields since. Its times are later by `age` seconds, and its links lead
/// to another LibreChat.
fn assert_same(now: &Value, released: &Value, age: i64, path: &str) {
    let micros = |value: &Value| Some(value.as_str()?.parse::<Time>().ok()?.timestamp_micros());
    match (released, micros(released)) {
        (_, Some(then)) => assert_eq!(micros(now), Some(then + age * 1_000_000), "{path}"),
        (Value::Object(fields), _) => {
            for (name, field) in fields.iter().filter(|(name, _)| *name != "conversationUrl") {
                assert_same(&now[name], field, age, &format!("{path}.{name}"));
            }
        }
        (Value::Array(items), _) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (place, item) in items.iter().enumerate() {
                assert_same(&now[place], item, age, &format!("{path}[{place}]"));
            }
        }
        _ => assert_eq!(now, released, "{path}"),
    }
}
