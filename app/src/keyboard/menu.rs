//! The command menu: type a few letters to reach a page or an action.

use super::{help, overlays, page};
use crate::{
    commands::commands,
    confirm::abort_all_prompt,
    global_status::global_status,
    navigation::{GO_TO_KEYS, NEW_TODO, destinations},
    outcome::Verb,
    ui::{Icon, shapes},
    view::*,
};
use contract::text;
use leptos::{ev::KeyboardEvent, html::Input};
use leptos_router::hooks::use_navigate;

#[derive(Clone, Debug, PartialEq)]
enum MenuAction {
    GoTo(String),
    NewTodo,
    Send(Verb),
    Theme(&'static str),
    AbortAll,
    ListShortcuts,
}

#[derive(Clone, Debug, PartialEq)]
struct MenuItem {
    label: String,
    action: MenuAction,
}

fn all_items(is_paused: bool) -> Vec<MenuItem> {
    let go_to = |path: &str| MenuAction::GoTo(path.to_owned());
    let pages = destinations().map(|(path, name, _)| (name, go_to(path)));
    let actions = [
        ("Task Runner", go_to("/runners/tasks")),
        ("Project Runner", go_to("/runners/projects")),
        ("Work items", go_to("/work-items")),
        ("New run", go_to("/runs/new")),
        ("New schedule", go_to("/schedules/new")),
        ("New plan", go_to("/plans/new")),
        ("New todo", MenuAction::NewTodo),
        match is_paused {
            true => ("Resume everything", MenuAction::Send(Verb::ResumeAll)),
            false => ("Pause everything", MenuAction::Send(Verb::PauseAll)),
        },
        ("Abort everything", MenuAction::AbortAll),
        ("Light theme", MenuAction::Theme("light")),
        ("Dark theme", MenuAction::Theme("dark")),
        ("System theme", MenuAction::Theme("system")),
        ("Keyboard shortcuts", MenuAction::ListShortcuts),
    ];
    pages
        .chain(actions)
        .map(|(label, action)| MenuItem { label: label.to_owned(), action })
        .collect()
}

/// The items in which each typed word begins some word, followed by searches for the typed text.
fn matching_items(typed: &str, is_paused: bool) -> Vec<MenuItem> {
    let (typed, mut found) = (typed.trim(), all_items(is_paused));
    let sought = typed.to_lowercase();
    found.retain(|item| {
        let label = item.label.to_lowercase();
        sought.split_whitespace().all(|part| label.split(' ').any(|word| word.starts_with(part)))
    });
    found.sort_by_key(|item| !item.label.to_lowercase().starts_with(&sought));
    let query = serde_urlencoded::to_string([("q", typed)]).unwrap_or_default();
    let searches = ["runs", "todos", "projects", "skills", "threads"].map(|list| MenuItem {
        label: format!("Search {list} for “{}”", text::shorten(typed, 40)),
        action: MenuAction::GoTo(format!("/{list}?{query}")),
    });
    found.extend(searches.into_iter().filter(|_| !typed.is_empty()));
    found
}

fn shortcut(action: &MenuAction) -> Option<String> {
    let place =
        GO_TO_KEYS.iter().find(|place| matches!(action, MenuAction::GoTo(path) if path == place.1));
    place
        .map(|place| format!("g {}", place.0))
        .or((*action == MenuAction::ListShortcuts).then(|| "?".into()))
}

fn action_handler() -> Callback<MenuAction> {
    let (overlays, commands, navigate) = (overlays(), commands(), use_navigate());
    let ask_to_abort = abort_all_prompt();
    Callback::new(move |action| {
        overlays.menu.close();
        match action {
            MenuAction::GoTo(path) => navigate(&path, Default::default()),
            MenuAction::NewTodo if page::find(NEW_TODO).is_some() => {
                page::main().and_then(|main| page::press(&main, "c"));
            }
            MenuAction::NewTodo => navigate(&format!("/todos{NEW_TODO}"), Default::default()),
            MenuAction::Send(verb) => commands.send(verb, "all".to_owned()),
            MenuAction::Theme(theme) => {
                commands.show_theme(theme);
                commands.send(Verb::SetTheme, theme.to_owned());
            }
            MenuAction::AbortAll => ask_to_abort(),
            MenuAction::ListShortcuts => overlays.help.open(),
        }
    })
}

#[component]
pub fn CommandMenu() -> AnyView {
    let (menu, global_status, perform) = (overlays().menu, global_status(), action_handler());
    let (input, typed, active) =
        (NodeRef::<Input>::new(), RwSignal::new(String::new()), RwSignal::new(0));
    let found = Memo::new(move |_| match menu.is_open.get() {
        true => matching_items(&typed.read(), global_status.read().paused),
        false => Vec::new(),
    });
    let filter = move |text: String| {
        typed.set(text);
        active.set(0);
    };
    Effect::new(move || {
        if !menu.is_open.get() {
            input.get_untracked().inspect(|input| input.set_value(""));
            filter(String::new());
        }
    });
    let on_key = move |key: KeyboardEvent| {
        let (at, count) = (active.get_untracked(), found.read_untracked().len().max(1));
        let next = match key.key().as_str() {
            _ if key.is_composing() => return,
            "ArrowDown" => (at + 1) % count,
            "ArrowUp" => (at + count - 1) % count,
            "Enter" => {
                key.prevent_default();
                let chosen = found.get_untracked().into_iter().nth(at);
                return chosen.map_or((), |item| perform.run(item.action));
            }
            _ => return,
        };
        key.prevent_default();
        active.set(next);
        scroll_to(next);
    };
    let options = move || {
        let draw = |(index, item)| option(index, item, active, perform);
        found.get().into_iter().enumerate().map(draw).collect_view()
    };
    view! {
        <dialog
            node_ref=menu.dialog
            aria-label="Command menu"
            class="dialog mt-[12dvh] max-md:mt-0 max-md:mb-auto max-md:rounded-t-none \
                max-md:rounded-b-card md:max-w-lg"
            on:close=move |_: leptos::ev::Event| menu.on_close()
            on:click=move |click| menu.on_click(click)
        >
            <div class="flex gap-2 border-b p-3">
                <input
                    node_ref=input
                    role="combobox"
                    aria-label="Command"
                    aria-expanded="true"
                    aria-controls="commands"
                    aria-autocomplete="list"
                    aria-activedescendant=move || {
                        menu.is_open.get().then(|| format!("command-{}", active.get()))
                    }
                    placeholder="Go to a page, act or search"
                    autocomplete="off"
                    class="control"
                    on:input=move |event| filter(event_target_value(&event))
                    on:keydown=on_key
                />
                <button
                    class="button quiet px-0!"
                    aria-label="Close"
                    on:click=move |_| menu.close()
                >
                    <Icon shape=shapes::CLOSE />
                </button>
            </div>
            <ul
                id="commands"
                role="listbox"
                aria-label="Pages and actions"
                tabindex="-1"
                class="relative max-h-[50dvh] overflow-y-auto p-1"
            >
                {options}
            </ul>
        </dialog>
    }
}

fn option(
    index: usize,
    item: MenuItem,
    active: RwSignal<usize>,
    perform: Callback<MenuAction>,
) -> AnyView {
    let (single_keys, MenuItem { label, action }) = (commands().single_keys, item);
    let keys = shortcut(&action).filter(|_| single_keys.get()).map(|keys| help::keys(&keys));
    view! {
        <li
            id=format!("command-{index}")
            role="option"
            aria-selected=move || (active.get() == index).to_string()
            class="flex min-h-11 cursor-pointer items-center justify-between gap-4 rounded-control \
                px-3 aria-selected:bg-accent aria-selected:text-on-solid md:min-h-8"
            on:mousemove=move |_| active.set(index)
            on:click=move |_| perform.run(action.clone())
        >
            {label}
            <span aria-hidden="true" class="max-md:hidden">{keys}</span>
        </li>
    }
}

/// The focus stays in the field, so the browser does not bring the option into view by itself.
fn scroll_to(index: usize) -> Option<()> {
    let (list, option) = (page::find("#commands")?, page::find(&format!("#command-{index}"))?);
    let (frame, own) = (list.get_bounding_client_rect(), option.get_bounding_client_rect());
    let beyond = (own.top() - frame.top()).min(0.0) + (own.bottom() - frame.bottom()).max(0.0);
    list.scroll_by_with_x_and_y(0.0, beyond);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_begins_with_the_typed_text_comes_first_and_searches_come_last() {
        let labels =
            |typed| matching_items(typed, false).into_iter().map(|it| it.label).collect::<Vec<_>>();
        assert_eq!(
            labels("Run")[..5],
            ["Runs", "Task Runner", "Project Runner", "New run", "Search runs for “Run”"]
        );
        assert_eq!(labels(" sch ne")[..2], ["New schedule", "Search runs for “sch ne”"]);
        assert_eq!(
            labels("s")[..5],
            ["Schedules", "Skills", "Spending", "Settings", "System theme"]
        );
        assert_eq!(
            matching_items("a&b", false)[0].action,
            MenuAction::GoTo("/runs?q=a%26b".to_owned())
        );
    }
}
