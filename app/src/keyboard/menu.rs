//! The command menu: type a few letters to reach a page or an action.

use super::{PLACES, help, overlays, page};
use crate::{
    commands::{Verb, commands},
    confirm::asker_of_abort_all,
    frame::standing,
    layout::destinations,
    pages::NEW_TODO,
    ui::{Icon, shapes},
};
use contract::text;
use leptos::{ev::KeyboardEvent, html::Input, prelude::*};
use leptos_router::hooks::use_navigate;

#[derive(Clone, Debug, PartialEq)]
enum Deed {
    GoTo(String),
    NewTodo,
    Send(Verb),
    Theme(&'static str),
    AbortAll,
    ListShortcuts,
}

#[derive(Clone, Debug, PartialEq)]
struct Choice {
    label: String,
    deed: Deed,
}

fn everything(is_paused: bool) -> Vec<Choice> {
    let go_to = |path: &str| Deed::GoTo(path.to_owned());
    let pages = destinations().map(|(path, name, _)| (name, go_to(path)));
    let actions = [
        ("Task Runner", go_to("/runners/tasks")),
        ("Project Runner", go_to("/runners/projects")),
        ("Work items", go_to("/work-items")),
        ("New run", go_to("/runs/new")),
        ("New schedule", go_to("/schedules/new")),
        ("New plan", go_to("/plans/new")),
        ("New todo", Deed::NewTodo),
        match is_paused {
            true => ("Resume everything", Deed::Send(Verb::ResumeAll)),
            false => ("Pause everything", Deed::Send(Verb::PauseAll)),
        },
        ("Abort everything", Deed::AbortAll),
        ("Light theme", Deed::Theme("light")),
        ("Dark theme", Deed::Theme("dark")),
        ("System theme", Deed::Theme("system")),
        ("Keyboard shortcuts", Deed::ListShortcuts),
    ];
    pages.chain(actions).map(|(label, deed)| Choice { label: label.to_owned(), deed }).collect()
}

/// Those that have a word for each that was typed, then searches for the typed text.
fn choices(typed: &str, is_paused: bool) -> Vec<Choice> {
    let (typed, mut found) = (typed.trim(), everything(is_paused));
    let sought = typed.to_lowercase();
    found.retain(|choice| {
        let label = choice.label.to_lowercase();
        sought.split_whitespace().all(|part| label.split(' ').any(|word| word.starts_with(part)))
    });
    found.sort_by_key(|choice| !choice.label.to_lowercase().starts_with(&sought));
    let query = serde_urlencoded::to_string([("q", typed)]).unwrap_or_default();
    let searches = ["runs", "todos", "projects", "skills", "threads"].map(|list| Choice {
        label: format!("Search {list} for “{}”", text::shorten(typed, 40)),
        deed: Deed::GoTo(format!("/{list}?{query}")),
    });
    found.extend(searches.into_iter().filter(|_| !typed.is_empty()));
    found
}

fn shortcut(deed: &Deed) -> Option<String> {
    let place = PLACES.iter().find(|place| matches!(deed, Deed::GoTo(path) if path == place.1));
    place
        .map(|place| format!("g {}", place.0))
        .or((*deed == Deed::ListShortcuts).then(|| "?".into()))
}

fn performer() -> Callback<Deed> {
    let (overlays, commands, navigate) = (overlays(), commands(), use_navigate());
    let ask_to_abort = asker_of_abort_all();
    Callback::new(move |deed| {
        overlays.menu.close();
        match deed {
            Deed::GoTo(path) => navigate(&path, Default::default()),
            Deed::NewTodo if page::find(NEW_TODO).is_some() => {
                page::main().and_then(|main| page::press(&main, "c"));
            }
            Deed::NewTodo => navigate(&format!("/todos{NEW_TODO}"), Default::default()),
            Deed::Send(verb) => commands.send(verb, "all".to_owned()),
            Deed::Theme(theme) => {
                commands.show_theme(theme);
                commands.send(Verb::SetTheme, theme.to_owned());
            }
            Deed::AbortAll => ask_to_abort(),
            Deed::ListShortcuts => overlays.help.open(),
        }
    })
}

#[component]
pub fn CommandMenu() -> impl IntoView {
    let (menu, standing, perform) = (overlays().menu, standing(), performer());
    let (input, typed, active) =
        (NodeRef::<Input>::new(), RwSignal::new(String::new()), RwSignal::new(0));
    let found = Memo::new(move |_| match menu.is_open.get() {
        true => choices(&typed.read(), standing.read().paused),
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
                return chosen.map_or((), |choice| perform.run(choice.deed));
            }
            _ => return,
        };
        key.prevent_default();
        active.set(next);
        scroll_to(next);
    };
    let options = move || {
        let draw = |(index, choice)| option(index, choice, active, perform);
        found.get().into_iter().enumerate().map(draw).collect_view()
    };
    view! {
        <dialog node_ref=menu.dialog aria-label="Command menu" class="dialog mt-[12dvh] max-md:mt-0 max-md:mb-auto max-md:rounded-t-none max-md:rounded-b-card md:max-w-lg" on:close=move |_: leptos::ev::Event| menu.on_close() on:click=move |click| menu.on_click(click)>
            <div class="flex gap-2 border-b p-3">
                <input
                    node_ref=input
                    role="combobox"
                    aria-label="Command"
                    aria-expanded="true"
                    aria-controls="commands"
                    aria-autocomplete="list"
                    aria-activedescendant=move || menu.is_open.get().then(|| format!("command-{}", active.get()))
                    placeholder="Go to a page, act or search"
                    autocomplete="off"
                    class="control"
                    on:input=move |event| filter(event_target_value(&event))
                    on:keydown=on_key
                />
                <button class="button quiet px-0!" aria-label="Close" on:click=move |_| menu.close()><Icon shape=shapes::CLOSE /></button>
            </div>
            <ul id="commands" role="listbox" aria-label="Pages and actions" tabindex="-1" class="relative max-h-[50dvh] overflow-y-auto p-1">{options}</ul>
        </dialog>
    }
    .into_any()
}

fn option(
    index: usize,
    choice: Choice,
    active: RwSignal<usize>,
    perform: Callback<Deed>,
) -> AnyView {
    let (single_keys, Choice { label, deed }) = (commands().single_keys, choice);
    let keys = shortcut(&deed).filter(|_| single_keys.get()).map(|keys| help::keys(&keys));
    view! {
        <li
            id=format!("command-{index}")
            role="option"
            aria-selected=move || (active.get() == index).to_string()
            class="flex min-h-11 cursor-pointer items-center justify-between gap-4 rounded-control px-3 aria-selected:bg-accent aria-selected:text-on-solid md:min-h-8"
            on:mousemove=move |_| active.set(index)
            on:click=move |_| perform.run(deed.clone())
        >
            {label}
            <span aria-hidden="true" class="max-md:hidden">{keys}</span>
        </li>
    }
    .into_any()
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
            |typed| choices(typed, false).into_iter().map(|it| it.label).collect::<Vec<_>>();
        assert_eq!(
            labels("Run")[..5],
            ["Runs", "Task Runner", "Project Runner", "New run", "Search runs for “Run”"]
        );
        assert_eq!(labels(" sch ne")[..2], ["New schedule", "Search runs for “sch ne”"]);
        assert_eq!(labels("s")[..4], ["Schedules", "Skills", "Settings", "System theme"]);
        assert_eq!(choices("a&b", false)[0].deed, Deed::GoTo("/runs?q=a%26b".to_owned()));
    }
}
