//! The order of todos, and which of them a runner may take.

use crate::support::*;
use contract::{Preferences, TodoFilter, TodoId, TodoPlace, TodoState};
use store::todos::{self, StoredTodo};
use test_database::TestDatabase;

fn id(number: u32) -> TodoId {
    format!("tdo_{number:024}").parse().unwrap()
}

fn titles(todos: &[StoredTodo]) -> Vec<&str> {
    todos.iter().map(|it| it.todo.title.as_str()).collect()
}

/// Adds todos 1 to `count`, titled by their number. `columns` gives state, list and agent from `n`.
async fn add_todos(database: &TestDatabase, count: u32, columns: &str) {
    let insert = format!(
        r#"INSERT INTO "Todo" ("id", "title", "updatedBy", "state", "list", "agent")
        SELECT 'tdo_' || lpad(n::text, 24, '0'), 'T' || n, 'operator', {columns}
        FROM generate_series(1, {count}) AS n"#
    );
    database.sql(&insert).await;
}

#[tokio::test]
async fn pages_merge_every_state_and_list_in_order() {
    let database = TestDatabase::start().await;
    let conn = &mut *database.conn().await;
    let columns = "(ARRAY['empty', 'started', 'completed'])[1 + n % 3],
        (ARRAY['Oven', 'oven', 'Shop', 'Van'])[1 + n % 4], CASE WHEN n % 5 = 0 THEN 'baker' END";
    add_todos(&database, 130, columns).await;
    todos::move_to(conn, &id(120), &TodoPlace::Before(id(8))).await.unwrap();
    database.sql(r#"UPDATE "Todo" SET "deletedAt" = now() WHERE "title" = 'T12'"#).await;
    let all = TodoFilter::default;
    let open = vec![TodoState::Started, TodoState::Empty];
    for (filter, condition) in [
        (all(), "true"),
        (TodoFilter { states: open, ..all() }, r#""state" <> 'completed'"#),
        (TodoFilter { list: Some("OVEN".into()), ..all() }, r#"lower("list") = 'oven'"#),
        (TodoFilter { list: Some("Cellar".into()), ..all() }, "false"),
        (TodoFilter { agent: Some("baker".into()), ..all() }, r#""agent" = 'baker'"#),
        (TodoFilter { text: Some("t12".into()), ..all() }, r#""title" LIKE 'T12%'"#),
        (TodoFilter { text: Some("7".into()), ..all() }, r#""title" LIKE '%7%'"#),
    ] {
        let mut found: Vec<StoredTodo> = Vec::new();
        loop {
            let after = found.last().map(|last| &last.todo.id);
            let page = todos::list(conn, &filter, None, after, 9).await.unwrap();
            if page.is_empty() {
                break;
            }
            found.extend(page);
        }
        let expected = format!(
            r#"SELECT "title" FROM "Todo" WHERE {condition} AND "deletedAt" IS NULL
            ORDER BY "list", "position""#
        );
        assert_eq!(titles(&found), database.sql(&expected).await, "{filter:?}");
    }
    let filter = TodoFilter { list: Some("oven".into()), ..all() };
    let first = todos::list(conn, &filter, None, None, 3).await.unwrap();
    assert_eq!(titles(&first), ["T4", "T120", "T8"]);
}

#[tokio::test]
async fn a_todo_is_ready_when_it_has_an_agent_and_nothing_to_wait_for() {
    let database = TestDatabase::start().await;
    let (conn, preferences) = (&mut *database.conn().await, Preferences::default());
    add_todos(&database, 4, "'empty', 'Inbox', CASE WHEN n < 4 THEN 'baker' END").await;
    let mut second = todos::get(conn, &id(2)).await.unwrap().unwrap();
    second.todo.depends_on = vec![id(1)];
    todos::save(conn, &second).await.unwrap();
    let mut third = todos::get(conn, &id(3)).await.unwrap().unwrap();
    (third.held, third.todo.run_id) = (true, Some(add_queued_run(&database).await));
    todos::save(conn, &third).await.unwrap();

    assert_eq!(
        titles(&todos::ready(conn, &preferences, 9).await.unwrap().decode().unwrap()),
        ["T1"]
    );
    assert_eq!(todos::get(conn, &id(2)).await.unwrap().unwrap().waits_for, ["T1"]);
    assert!(todos::get(conn, &id(3)).await.unwrap().unwrap().open_run.is_some());
    assert!(todos::lock_orphans(conn, 9).await.unwrap().decode().unwrap().is_empty());

    database.sql(r#"UPDATE "Todo" SET "state" = 'completed' WHERE "title" = 'T1'"#).await;
    database.sql(r#"UPDATE "Run" SET "status" = 'completed', "completedAt" = now()"#).await;
    assert_eq!(
        titles(&todos::ready(conn, &preferences, 9).await.unwrap().decode().unwrap()),
        ["T2", "T3"]
    );
    assert_eq!(titles(&todos::lock_orphans(conn, 9).await.unwrap().decode().unwrap()), ["T3"]);
}

#[tokio::test]
async fn a_claim_passes_over_todos_that_are_locked_or_claimed() {
    let database = TestDatabase::start().await;
    add_todos(&database, 4, "'empty', 'Inbox', 'baker'").await;
    let preferences = Preferences::default();
    let begin = async || database.db.begin().await.unwrap();
    let (mut editor, mut first, mut second) = (begin().await, begin().await, begin().await);

    todos::lock(&mut editor, &id(1)).await.unwrap().unwrap();
    let claimed =
        todos::claim_ready(&mut first, &preferences, 2, false).await.unwrap().decode().unwrap();
    assert_eq!(titles(&claimed), ["T2", "T3"]);
    assert_eq!(
        titles(
            &todos::claim_ready(&mut second, &preferences, 2, false)
                .await
                .unwrap()
                .decode()
                .unwrap()
        ),
        ["T4"]
    );
}

#[tokio::test]
async fn todos_that_a_budget_has_stopped_come_last_while_it_is_used_up() {
    let database = TestDatabase::start().await;
    add_todos(&database, 3, "'empty', 'Inbox', 'baker'").await;
    let run = add_queued_run(&database).await;
    database
        .sql(r#"UPDATE "Run" SET "status" = 'failed', "reason" = 'limit', "overBudget" = true"#)
        .await;
    database.sql(&format!(r#"UPDATE "Todo" SET "runId" = '{run}' WHERE "title" <> 'T3'"#)).await;
    for (is_over_budget, expected) in [(false, ["T1", "T2"]), (true, ["T3", "T1"])] {
        let (conn, preferences) = (&mut *database.conn().await, Preferences::default());
        let claimed = todos::claim_ready(conn, &preferences, 2, is_over_budget).await.unwrap();
        assert_eq!(titles(&claimed.decode().unwrap()), expected);
    }
}
