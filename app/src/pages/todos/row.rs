//! One todo in a list.

use super::title::{TitleEdits, TodoTitle};
use crate::{
    commands::{CommandChoices, commands},
    outcome::Verb,
    reactive::part,
    time::clock,
    ui::{Icon, Menu, TodoStateIcon, Tone, shapes},
    view::*,
    words::{agent_name, plain},
};
use contract::{Priority, Todo, TodoId, TodoState};
use leptos::ev::DragEvent;

/// What the rows share.
#[derive(Clone, Copy)]
pub struct TodoBoard {
    pub todos: Memo<Vec<Todo>>,
    pub edits: TitleEdits,
    pub dragged: StoredValue<Option<TodoId>>,
}

/// `order` has the ids of all the rows in this one's list.
pub fn row(id: TodoId, order: Memo<Vec<TodoId>>, board: TodoBoard) -> AnyView {
    let find = move |id: &TodoId| board.todos.read().iter().find(|todo| todo.id == *id).cloned();
    let Some(first) = untrack(|| find(&id)) else { return ().into_any() };
    // The row keeps the last copy of a todo that leaves the list while its title is being edited.
    let todo = Memo::new(move |last: Option<&Todo>| {
        find(&first.id).unwrap_or_else(|| last.unwrap_or(&first).clone())
    });
    let (commands, state, id) = (commands(), part(todo, |todo| todo.state), StoredValue::new(id));
    let place = move |id: &TodoId| order.read().iter().position(|other| other == id);
    let neighbour = move |step: isize| {
        let other = order.read().get(place(&id.read_value())?.checked_add_signed(step)?)?.clone();
        find(&other).filter(|other| other.state == state.get()).map(|other| other.id)
    };
    let moves =
        [(-1, "before", "Move up"), (1, "after", "Move down")].map(|(step, side, label)| {
            let subject =
                move || neighbour(step).map(|other| format!("{} {side} {other}", id.read_value()));
            view! {
                <button
                    class="button"
                    name="subject"
                    value=subject
                    disabled=move || subject().is_none()
                >
                    {label}
                </button>
            }
        });
    let start_drag = move |event: DragEvent| {
        board.dragged.set_value(Some(id.get_value()));
        event.data_transfer().map(|data| data.set_data("text/plain", &todo.read_untracked().title));
    };
    let drop_here = move |event: DragEvent| {
        let Some(dragged) = board.dragged.write_value().take() else { return };
        event.prevent_default();
        let comes_from_above =
            untrack(|| place(&dragged).is_some_and(|from| Some(from) < place(&id.read_value())));
        commands.send(
            Verb::Todo,
            format!(
                "{dragged} {} {}",
                if comes_from_above { "after" } else { "before" },
                id.read_value()
            ),
        );
    };
    let page = format!("/todos/{}", id.read_value());
    let more = view! { <Icon shape=shapes::MORE /><span class="sr-only">"More actions"</span> };
    view! {
        <li
            class="flex items-start gap-1 py-1 pr-1 pl-1 md:pl-0"
            on:dragover=move |event| {
                if board.dragged.read_value().is_some() {
                    event.prevent_default()
                }
            }
            on:drop=drop_here
        >
            <span
                draggable="true"
                title="Drag to move"
                class="grid h-8 w-5 shrink-0 cursor-grab place-items-center text-muted \
                    max-md:hidden"
                on:dragstart=start_drag
                on:dragend=move |_| board.dragged.set_value(None)
            >
                <Icon shape=shapes::GRIP />
            </span>
            {states(id.get_value(), state)}
            <div class="min-w-0 flex-1">
                <TodoTitle todo edits=board.edits />
                {facts(todo)}
            </div>
            <Menu class="button quiet px-0!" label=more.into_any()>
                <a class="button" href=page>"Edit, notes and history"</a>
                <CommandChoices verb=Verb::Todo>
                    {moves}
                    <button
                        class="button danger"
                        name="subject"
                        value=format!("{} delete", id.read_value())
                    >
                        "Delete"
                    </button>
                </CommandChoices>
            </Menu>
        </li>
    }
}

fn states(id: TodoId, state: Memo<TodoState>) -> AnyView {
    let choice = |state: TodoState| {
        view! {
            <button class="button" name="subject" value=format!("{id} {state}")>
                <TodoStateIcon state with_word=true />
            </button>
        }
    };
    let (choices, block) = (
        [TodoState::Empty, TodoState::Started, TodoState::Completed].map(choice),
        format!("/todos/{id}?block=yes"),
    );
    let label = view! {
        <span class="sr-only">"State: "</span>
        {move || view! { <TodoStateIcon state=state.get() /> }}
    };
    view! {
        <div class="[&_.menu]:right-auto [&_.menu]:left-0">
            <Menu class="button quiet px-0!" label=label.into_any()>
                <CommandChoices verb=Verb::Todo>{choices}</CommandChoices>
                <a class="button" href=block>
                    <TodoStateIcon state=TodoState::Blocked with_word=true />
                </a>
            </Menu>
        </div>
    }
}

/// Says what a todo waits for, with any time in the operator's zone.
pub fn waits_for(todo: &Todo) -> Option<String> {
    let clock = clock();
    match todo
        .not_before
        .filter(|at| todo.state == TodoState::Empty && *at > clock.now.get_untracked())
    {
        Some(at) => Some(format!("It waits until {}.", untrack(|| clock.day_and_time(at)))),
        None => todo.why.as_deref().map(plain),
    }
}

fn facts(todo: Memo<Todo>) -> AnyView {
    let clock = clock();
    let why = move || {
        let (why, Todo { state, run_id, .. }) = (waits_for(&todo.read()), todo.get());
        let run = run_id
            .filter(|_| state != TodoState::Empty)
            .map(|run| view! { " "<a class="link" href=format!("/runs/{run}")>"See the run"</a> });
        why.map(|why| {
            view! {
                <p class:text-amber=state == TodoState::Blocked>{why}{run}</p>
            }
        })
    };
    let marks = move || {
        let Todo { priority, due_at, mine, state, .. } = todo.get();
        let priority = match priority {
            Priority::Urgent => Some((Tone::Red, "Urgent".to_owned())),
            Priority::High => Some((Tone::Amber, "High priority".to_owned())),
            Priority::Normal => None,
            Priority::Low => Some((Tone::Grey, "Low priority".to_owned())),
        };
        let due = due_at.map(|at| match at < clock.now.get() {
            true => (Tone::Red, format!("Overdue since {}", clock.day_and_time(at))),
            false => (Tone::Grey, format!("Due {}", clock.day_and_time(at))),
        });
        let all = [priority, due, mine.then(|| (Tone::Blue, "Mine".to_owned()))];
        let mark = |(tone, words): (Tone, String)| {
            view! { <span class=format!("rounded-full px-2 {}", tone.tinted())>{words}</span> }
        };
        all.into_iter().flatten().filter(|_| state != TodoState::Completed).map(mark).collect_view()
    };
    let who = move || {
        let Todo { agent, project, updated_by, updated_at, .. } = todo.get();
        let parts = [
            agent.map(|agent| format!("For {}", agent_name(&agent))),
            project,
            Some(format!("{}, {}", agent_name(&updated_by), clock.ago(updated_at))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    };
    view! {
        <p class="flex flex-wrap gap-1 px-2 text-xs has-[span]:pb-1">{marks}</p>
        <div class="justify-between gap-6 px-2 pb-1 text-xs text-muted lg:flex">
            {why}
            <p class="ml-auto shrink-0">{who}</p>
        </div>
    }
}
