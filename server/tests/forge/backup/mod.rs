//! `forge backup` and `forge restore`.

mod fill;
mod released;
mod support;

use crate::support::*;
use flate2::{Compression, write::GzEncoder};
use harness::librechat::Options;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};
use support::{FIXTURES, Target, sql, unpack};

/// Every row of every table, then the sequences, constraints, indexes and triggers.
async fn contents(url: &str) -> BTreeMap<String, Vec<String>> {
    // This is the one row that a restore adds.
    sql(url, r#"DELETE FROM "Setting" WHERE "name" = 'restoredAt'"#).await;
    let mut all = BTreeMap::new();
    let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'";
    for table in sql(url, tables).await {
        let row = if table == "_sqlx_migrations" { "(version, checksum)" } else { "t" };
        let rows = sql(url, &format!(r#"SELECT {row}::text FROM "{table}" t ORDER BY 1"#)).await;
        all.insert(table, rows);
    }
    let schema = "SELECT (sequencename, last_value)::text FROM pg_sequences
        UNION ALL SELECT (conname, pg_get_constraintdef(oid))::text FROM pg_constraint
            WHERE connamespace = 'public'::regnamespace
        UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
        UNION ALL SELECT (tgname, tgenabled)::text FROM pg_trigger WHERE NOT tgisinternal
        ORDER BY 1";
    all.insert("the schema".to_owned(), sql(url, schema).await);
    all
}

async fn back_up(world: &World) -> Vec<u8> {
    Program::run(world.command().args(["backup", "copy"])).await.expect(0, "Backed up");
    fs::read(world.folder.path().join("copy")).unwrap()
}

/// A sound archive, with each entry as `edit` leaves it.
fn repack(backup: &[u8], edit: impl Fn(&str, String) -> Option<String>) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in unpack(backup) {
        let Some(text) = edit(&path, text) else { continue };
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn with_manifest(backup: &[u8], field: &str, value: u32) -> Vec<u8> {
    repack(backup, |path, text| {
        if path != "manifest.json" {
            return Some(text);
        }
        let mut manifest: Value = serde_json::from_str(&text).unwrap();
        manifest[field] = value.into();
        Some(manifest.to_string())
    })
}

#[tokio::test]
async fn a_round_trip_keeps_every_table_but_the_sessions() {
    let world = World::new(Options::default()).await;
    let runs = fill::fill(&world).await;
    let (backup, file) = (back_up(&world).await, world.folder.path().join("copy"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let target = Target::new(&world, "restored").await;
    target.run(&["restore", "copy"]).await.expect(0, "Restored");

    let mut expected = contents(world.db_url()).await;
    let empty = Vec::from_iter(expected.iter().filter(|(_, rows)| rows.is_empty()));
    assert!(empty.is_empty(), "`fill` must put rows in every table: {empty:?}");
    assert_eq!(expected.insert("Session".to_owned(), Vec::new()).unwrap().len(), 1);
    assert_eq!(contents(&target.url).await, expected);

    sql(&target.url, r#"UPDATE "Todo" SET "title" = 'Changed since'"#).await;
    target.run(&["restore", "copy"]).await.expect(1, "--replace");
    let mut piped = target.command();
    piped.args(["restore", "-", "--replace"]).stdin(fs::File::open(&file).unwrap());
    Program::run(&mut piped).await.expect(0, "Restored");
    assert_eq!(contents(&target.url).await, expected);

    if std::env::var_os("FORGE_KEEP_FIXTURE").is_some() {
        let migration = world.sql("SELECT max(version)::text FROM _sqlx_migrations").await;
        let fixture = Path::new(FIXTURES).join(format!("migration-{:0>4}", migration[0]));
        fs::create_dir(&fixture).expect("a released format's fixture is never changed");
        fs::write(fixture.join("backup.tar.gz"), backup).unwrap();
        let lines = runs.iter().map(|run| format!("{run}\n"));
        fs::write(fixture.join("runs.jsonl"), String::from_iter(lines)).unwrap();
    }
}

#[tokio::test]
async fn a_restore_that_is_refused_changes_nothing() {
    let (world, forge) = start().await;
    forge.ends(&forge.run(json!({})).await, "completed").await;
    let backup = back_up(&world).await;
    let restore = async |content: &[u8], words: &str| {
        fs::write(world.folder.path().join("given"), content).unwrap();
        Program::run(world.command().args(["restore", "given", "--replace"]))
            .await
            .expect(1, words);
    };
    restore(&backup, "a Forge is using this database").await;
    forge.todo(json!({"title": "Made since"})).await;
    forge.stop(Signal::SIGTERM).await;

    let before = contents(world.db_url()).await;
    let mut flipped = backup.clone();
    flipped[backup.len() - 6] ^= 1;
    let without = |part: &str| repack(&backup, |path, text| (!path.contains(part)).then_some(text));
    let cases: [(&[u8], &str); 11] = [
        (b"", "not a file that `forge backup` wrote"),
        (b"-- PostgreSQL database dump", "not a file that `forge backup` wrote"),
        (&without("manifest"), "not a file that `forge backup` wrote"),
        (&backup[..backup.len() - 200], "cut short or damaged"),
        (&backup[..backup.len() - 1], "cut short or damaged"),
        (&flipped, "cut short or damaged"),
        (&without("rows.json"), "cut short or damaged"),
        (&without("/Event/"), "rows of Event are missing"),
        (&with_manifest(&backup, "migration", 9999), "a newer Forge wrote this backup"),
        (&with_manifest(&backup, "migration", 8), "from before the first release"),
        (&with_manifest(&backup, "forgeBackup", 9999), "a newer Forge wrote this backup"),
    ];
    for (content, words) in cases {
        restore(content, words).await;
        assert_eq!(contents(world.db_url()).await, before, "{words}");
    }
}

#[tokio::test]
async fn a_backup_is_of_one_moment_however_slowly_it_is_read() {
    let (world, forge) = start().await;
    // It fills the pipe, and is more than one piece.
    let bulk = r#"INSERT INTO "Delivery" ("id", "alert", "notBefore")
        SELECT n, to_jsonb(repeat(md5(n::text), 4)), '2999-01-01'
        FROM generate_series(1, 30000) n"#;
    world.sql(bulk).await;
    let mut command = world.command();
    let child = command.args(["backup", "-"]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let held_up = "SELECT query FROM pg_stat_activity WHERE query LIKE 'COPY \"Delivery\"%'
        AND state_change < now() - interval '5.5 s'";
    eventually(async || world.sql(held_up).await.pop().ok_or("no COPY is held up".to_owned()))
        .await;
    let second = world.forge().await;
    second.ends(&forge.run(json!({})).await, "completed").await;

    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success());
    fs::write(world.folder.path().join("copy"), output.stdout).unwrap();
    let target = Target::new(&world, "restored").await;
    target.run(&["restore", "copy"]).await.expect(0, "Restored");
    let counts = r#"SELECT ((SELECT count(*) FROM "Delivery"), count(*))::text FROM "Run""#;
    assert_eq!(sql(&target.url, counts).await, ["(30000,0)"]);
}

#[tokio::test]
async fn restored_paused_nothing_is_done_twice() {
    let world = World::new(Options::default()).await;
    let forge = Forge::start(world.command().env("LIBRECHAT_MAX_CONCURRENT", "1")).await;
    world.hold_next_at("backed up");
    let live = forge.run(json!({})).await;
    forge.says(&live, "Before. ").await;
    let (queued, schedule) = (forge.run(json!({})).await, forge.schedule(json!({})).await);
    back_up(&world).await;
    world.librechat.open_gate("backed up");
    forge.ends(&queued, "completed").await;
    forge.stop(Signal::SIGTERM).await;

    let restore = async |more: &[&str]| {
        Program::run(world.command().args(["restore", "copy", "--replace"]).args(more)).await
    };
    restore(&[]).await.expect(0, "1 run queued. Each starts").expect(0, "--paused");
    restore(&["--paused"]).await.expect(0, "1 run at work").expect(0, "Everything is paused");
    world.sql(r#"UPDATE "Schedule" SET "nextFireAt" = now() - interval '1 min'"#).await;
    let forge = world.forge().await;

    assert_eq!(forge.runs_once(&schedule, |runs| !runs.is_empty()).await[0]["reason"], "paused");
    assert_eq!(forge.run_once(&queued, |_| true).await["status"], "queued");
    assert_eq!(world.librechat.stats().starts.len(), 2);
    forge.abort(&queued).await;
    forge.change_settings(json!({"paused": false})).await;
    assert_eq!(forge.ends(&live, "completed").await["output"], "Before. After.");
    assert_eq!(world.librechat.stats().starts.len(), 2);
}

#[tokio::test]
async fn restored_paused_no_model_is_called_until_the_operator_resumes() {
    let (lab, forge) = models::lab("").await;
    lab.model.script([vec![harness::model::Move::gate("never")]]);
    let (live, schedule) = (forge.ask("Go").await, forge.schedule(json!({})).await);
    lab.replying(1).await;
    back_up(&lab.world).await;
    forge.stop(Signal::SIGTERM).await;
    let restore = ["restore", "copy", "--replace", "--paused"];
    Program::run(lab.command().args(restore)).await.expect(0, "Everything is paused");
    lab.world.sql(r#"UPDATE "Run" SET "leasedUntil" = now() - interval '1 hour'"#).await;

    // By the time that a fire has been skipped, the run would have been taken over.
    let forge = lab.forge().await;
    forge.change_schedule(&schedule, json!({"cron": "* * * * * *"})).await;
    forge.runs_once(&schedule, |runs| runs.len() > 1).await;
    assert_eq!(lab.model.asked().len(), 1);
    forge.change_settings(json!({"paused": false})).await;
    forge.ends(&live, "completed").await;
}

#[tokio::test]
async fn what_is_not_forges_is_left_alone() {
    let (world, forge) = start().await;
    forge.stop(Signal::SIGTERM).await;
    world.sql("CREATE TABLE recipes AS SELECT 'rye' AS name").await;
    back_up(&world).await;
    world.sql("UPDATE recipes SET name = 'spelt'").await;
    let restored = Program::run(world.command().args(["restore", "copy", "--replace"])).await;
    restored.expect(0, "not Forge's: recipes");
    assert_eq!(world.sql("TABLE recipes").await, ["spelt"]);

    let notes = world.folder.path().join("notes");
    fs::write(&notes, "Mine.").unwrap();
    Program::run(world.command().args(["backup", "notes"])).await.expect(1, "is not a backup");
    assert_eq!(fs::read_to_string(notes).unwrap(), "Mine.");
}

#[tokio::test]
async fn the_private_postgres_is_backed_up_while_it_serves_and_restored_elsewhere() {
    let (here, there) = (folder(), folder());
    let file = here.path().join("copy");
    Program::run(command(here.path()).arg("backup").arg(&file))
        .await
        .expect(1, "nothing to back up");
    assert_eq!(fs::read_dir(&here).unwrap().count(), 1, "a draft is left");

    let forge = Forge::start(command(here.path()).env("FORGE_PASSWORD", PASSWORD)).await;
    let todo = forge.todo(json!({"title": "Move house"})).await;
    for _ in 0..2 {
        Program::run(command(here.path()).arg("backup").arg(&file)).await.expect(0, "Backed up");
    }
    let in_use = Program::run(command(here.path()).args(["restore", "--replace"]).arg(&file)).await;
    forge.stop(Signal::SIGTERM).await;
    in_use.expect(1, "a Forge is using");

    Program::run(command(there.path()).arg("restore").arg(&file)).await.expect(0, "Restored");
    let forge = Forge::start(&mut command(there.path())).await;
    assert_eq!(id(&forge.items("/api/todos").await[0]), todo);
    assert_eq!(forge.try_sign_in(PASSWORD).await.status, 303);
    forge.stop(Signal::SIGTERM).await;
}

#[tokio::test]
async fn a_restore_does_not_turn_an_agents_approval_into_the_operators() {
    let world = World::new(Options::default()).await;
    let workspace = Workspace::folder(&world);
    let forge = workspace.forge(&world).await;
    let project = forge.opt_in().await;
    back_up(&world).await;
    world.librechat.script_next(workspace.writes("Spec.md", &document("approved")));
    forge.ends(id(&forge.tick("projects").await[0]), "completed").await;
    forge.stop(Signal::SIGTERM).await;

    Program::run(world.command().args(["restore", "copy", "--replace"]))
        .await
        .expect(0, "Restored");
    let forge = workspace.forge(&world).await;
    let held = forge.get(&project).await.expect(200);
    assert_eq!(json!([held["phase"], held["status"]]), json!(["Spec", "review"]));

    workspace.write(&format!("{PROJECT}/Plan.md"), &(document("approved") + "Mine."));
    forge.refresh().await;
    let documents = forge.get(&project).await.expect(200)["documents"].take();
    let plan = documents.as_array().unwrap().iter().find(|it| it["phase"] == "Plan").unwrap();
    assert_eq!(plan["status"], "approved");
}
