//! Makes, changes, moves and deletes todos.

use super::{
    Todos,
    holding::{self, record},
    limits, read, undeleted, with_explanations,
};
use crate::{
    agents::{check_known, name_to_store},
    alerts::Alerts,
    caller::Caller,
    projects::find_project,
};
use boxed_macro::boxed;
use contract::{
    FieldProblem, ImportedTodos, InboxKind, Time, Todo, TodoAction, TodoEdit, TodoId, TodoImport,
    TodoPlace, TodoState,
};
use kernel::{Error, Idempotency, Result};
use rules::{alerts::NewInboxItem, quoting::quote_name};
use store::{
    Conn, Tx,
    locks::{self, Lock},
    todos::{self, StoredTodo},
};

/// Each todo may become a run, so an agent in a loop must not make them without end.
const MAX_MADE_BY_A_RUN: u32 = 100;

/// A chain in which each todo's run makes the next todo is blocked after this many.
const MAX_GENERATIONS: u32 = 3;

#[boxed]
impl Todos {
    /// The same `key` and `edit` again return the first todo.
    pub async fn create(&self, caller: &Caller, edit: TodoEdit, key: Option<&str>) -> Result<Todo> {
        caller.check_not_aborted()?;
        let id = TodoId::from_cuid(&Idempotency::new(key, (&caller.name, &edit))?.cuid());
        let mut tx = self.db.begin().await?;
        if key.is_some() && todos::get(&mut tx, &id).await?.is_some() {
            return commit_and_show(tx, &id, self.calendar.zone()).await;
        }
        if let Some(run) = caller.run_id()
            && todos::count_made_by(&mut tx, run).await? >= MAX_MADE_BY_A_RUN
        {
            return Err(Error::Conflict(format!(
                "A run may create at most {MAX_MADE_BY_A_RUN} todos."
            )));
        }
        create(&mut tx, self, caller, id.clone(), edit).await?;
        commit_and_show(tx, &id, self.calendar.zone()).await
    }

    /// Finds the todos in a text. A long one takes a while, so it is read on a thread of its own.
    pub async fn read_list(text: String) -> Result<rules::todo_import::TodoImport> {
        Ok(tokio::task::spawn_blocking(move || rules::todo_import::read(&text)).await??)
    }

    /// Makes all the todos that the text holds, or none if any is refused. The same `key` again
    /// adds nothing.
    pub async fn import(&self, import: TodoImport, key: Option<&str>) -> Result<ImportedTodos> {
        let TodoImport { text, list, project, dry_run } = import;
        let rules::todo_import::TodoImport { todos, left_out } = Self::read_list(text).await?;
        let (mut tx, mut items) = (self.db.begin().await?, Vec::new());
        for (index, edit) in todos.into_iter().enumerate() {
            let edit =
                TodoEdit { list: edit.list.or(list.clone()), project: project.clone(), ..edit };
            let id = TodoId::from_cuid(&Idempotency::new(key, (index, &edit))?.cuid());
            if todos::get(&mut tx, &id).await?.is_none() {
                create(&mut tx, self, &Caller::operator(), id.clone(), edit).await?;
            }
            items.extend(todos::get(&mut tx, &id).await?);
        }
        let items = with_explanations(&mut tx, items, self.calendar.zone()).await?;
        if !dry_run {
            tx.commit().await?;
        }
        Ok(ImportedTodos { items, next_cursor: None, left_out })
    }

    pub async fn update(&self, caller: &Caller, id: &TodoId, edit: TodoEdit) -> Result<Todo> {
        self.update_with(caller, id, |_| Ok::<_, Error>(edit)).await
    }

    /// `change` gets the todo as it is now, and returns the edit to make.
    pub async fn update_with<E: From<Error>>(
        &self,
        caller: &Caller,
        id: &TodoId,
        change: impl FnOnce(&Todo) -> std::result::Result<TodoEdit, E>,
    ) -> std::result::Result<Todo, E> {
        caller.check_not_aborted()?;
        let lock = async {
            let mut tx = self.db.begin().await?;
            Ok::<_, Error>((undeleted(todos::lock(&mut tx, id).await?)?, tx))
        };
        let (old, mut tx) = lock.await?;
        update(&mut tx, self, caller, &old, change(&old.todo)?).await?;
        Ok(commit_and_show(tx, id, self.calendar.zone()).await?)
    }

    /// Moves a todo. It joins the list of the todo that it is put beside.
    pub async fn move_to(&self, id: &TodoId, place: &TodoPlace) -> Result<Todo> {
        let mut tx = self.db.begin().await?;
        let (TodoPlace::Before(other) | TodoPlace::After(other)) = place;
        let (old, other) = (
            undeleted(todos::lock(&mut tx, id).await?)?,
            undeleted(todos::get(&mut tx, other).await?)?,
        );
        update(
            &mut tx,
            self,
            &Caller::operator(),
            &old,
            TodoEdit { list: Some(other.todo.list), ..TodoEdit::default() },
        )
        .await?;
        todos::move_to(&mut tx, id, place).await?;
        tx.commit().await?;
        self.get(id).await
    }

    pub async fn delete(&self, id: &TodoId) -> Result<Todo> {
        let (mut tx, caller) = (self.db.begin().await?, Caller::operator());
        let old = undeleted(todos::lock(&mut tx, id).await?)?;
        let mut new = StoredTodo { deleted_at: Some(store::now(&mut tx).await?), ..old.clone() };
        holding::take_back(&mut tx, &mut new, false).await?;
        record(&mut tx, &caller, &old, new, TodoAction::Deleted, None).await?;
        tx.commit().await?;
        Ok(old.todo)
    }

    pub async fn restore(&self, id: &TodoId) -> Result<Todo> {
        let mut tx = self.db.begin().await?;
        let old = todos::lock(&mut tx, id).await?.ok_or(Error::NotFound("todo"))?;
        if old.deleted_at.is_some() {
            let new = StoredTodo { deleted_at: None, ..old.clone() };
            record(&mut tx, &Caller::operator(), &old, new, TodoAction::Restored, None).await?;
        }
        tx.commit().await?;
        self.get(id).await
    }
}

/// The todo is read first, so that nothing can fail after the commit and be taken for its failure.
async fn commit_and_show(mut tx: Tx, id: &TodoId, zone: chrono_tz::Tz) -> Result<Todo> {
    let todo = read(&mut tx, id, zone).await?;
    tx.commit().await?;
    Ok(todo)
}

/// Blocks a todo whose change needs the operator. If that or an agent has blocked it, the inbox
/// says so.
async fn hold_back(
    tx: &mut Conn,
    alerts: &Alerts,
    caller: &Caller,
    (old, new): (&StoredTodo, &mut StoredTodo),
) -> Result<()> {
    let mut why = limits::hold_back(tx, caller, old, new).await?;
    // The run that was started for the todo fails once it is blocked, and that makes the item.
    let is_news = old.todo.state != TodoState::Blocked && !caller.has_operator_rights;
    if why.is_none() && is_news && !todos::has_own_run(tx, &new.todo.id).await? {
        why.clone_from(&new.todo.reason);
    }
    let Some(why) = why else { return Ok(()) };
    let title = format!("The todo {} waits for you", quote_name(&new.todo.title));
    let item = NewInboxItem::new(InboxKind::Failure, new.todo.id.to_string(), title, why);
    Ok(alerts.raise(tx, NewInboxItem { todo_id: Some(new.todo.id.clone()), ..item }).await?)
}

async fn create(
    tx: &mut Conn,
    Todos { alerts, calendar, .. }: &Todos,
    caller: &Caller,
    id: TodoId,
    edit: TodoEdit,
) -> Result<()> {
    let (edit, blank) = (rules::todos::validate(edit, true)?, blank(id));
    let mut new = edited(tx, &blank, &edit, calendar.zone()).await?;
    holding::follow_edit(tx, caller, &blank, &mut new, &edit).await?;
    if let Some(run) = caller.run_id().filter(|_| new.todo.state != TodoState::Completed)
        && todos::generation(tx, run).await? >= MAX_GENERATIONS
    {
        let why = format!(
            "It follows from {MAX_GENERATIONS} todos in a row that agents made. Unblock it \
             to go on."
        );
        (new.todo.state, new.todo.reason, new.barred) = (TodoState::Blocked, Some(why), true);
    }
    hold_back(tx, alerts, caller, (&blank, &mut new)).await?;
    Ok(record(tx, caller, &blank, new, TodoAction::Created, edit.note.as_deref()).await?)
}

async fn update(
    tx: &mut Conn,
    Todos { alerts, calendar, .. }: &Todos,
    caller: &Caller,
    old: &StoredTodo,
    edit: TodoEdit,
) -> Result<()> {
    let edit = rules::todos::validate(edit, false)?;
    if edit.version.is_some_and(|version| version != old.todo.version) {
        let Todo { updated_by, version, .. } = &old.todo;
        return Err(Error::Conflict(format!(
            "{updated_by} has changed this todo, which now has version {version}. Read it again."
        )));
    }
    let mut new = edited(tx, old, &edit, calendar.zone()).await?;
    holding::follow_edit(tx, caller, old, &mut new, &edit).await?;
    hold_back(tx, alerts, caller, (old, &mut new)).await?;
    Ok(record(tx, caller, old, new, TodoAction::Changed, edit.note.as_deref()).await?)
}

/// Applies an edit, after checking that everything it names exists.
async fn edited(
    tx: &mut Conn,
    old: &StoredTodo,
    edit: &TodoEdit,
    zone: chrono_tz::Tz,
) -> Result<StoredTodo> {
    let mut todo = rules::todos::apply(&old.todo, edit, zone)?;
    if todo.list != old.todo.list {
        todo.list = super::spelling_of_list(tx, todo.list).await?;
    }
    match edit.project.as_deref() {
        Some("") => (todo.project_id, todo.project) = (None, None),
        Some(name) if Some(name) != todo.project.as_deref() => {
            let project = find_project(tx, name).await?;
            (todo.project, todo.project_id) = (Some(project.label()), Some(project.id));
        }
        Some(_) | None => {}
    }
    if let Some(agent) = todo.agent.as_ref().filter(|_| todo.agent != old.todo.agent) {
        todo.agent = Some(name_to_store(agent, check_known(tx, "agent", agent).await?));
    }
    let added: Vec<_> =
        todo.depends_on.iter().filter(|id| !old.todo.depends_on.contains(id)).cloned().collect();
    for other in &added {
        let missing = |_| FieldProblem::new("dependsOn", format!("There is no todo {other}."));
        undeleted(todos::get(tx, other).await?).map_err(missing)?;
    }
    // Nothing can wait for a todo that is not stored yet, so a new one closes no circle.
    if !added.is_empty() && old.todo.version > 0 {
        locks::take(tx, Lock::Dependencies).await?;
        if todos::is_reachable(tx, &todo.id, &added).await? {
            return Err(Error::invalid("dependsOn", "That would make the todo wait for itself."));
        }
    }
    Ok(StoredTodo { todo, ..old.clone() })
}

fn blank(id: TodoId) -> StoredTodo {
    let (title, description, list, updated_by, reason, agent, project_id, project) =
        Default::default();
    let (depends_on, run_id, why, held, given_up, barred, deleted_at, waits_for, open_run) =
        Default::default();
    let (priority, due_at, not_before, mine) = Default::default();
    let (state, version, created_at, updated_at) =
        (TodoState::Empty, 0, Time::default(), Time::default());
    let todo = Todo {
        id,
        title,
        description,
        state,
        reason,
        list,
        agent,
        project_id,
        project,
        depends_on,
        priority,
        due_at,
        not_before,
        mine,
        version,
        updated_by,
        run_id,
        why,
        created_at,
        updated_at,
    };
    StoredTodo {
        todo,
        held,
        given_up,
        barred,
        reopenings: 0,
        reopened_at: None,
        deleted_at,
        waits_for,
        open_run,
    }
}
