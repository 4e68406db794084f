//! Todos, by list.

mod add_form;
mod details;

mod row;
mod title;

pub use details::TodoPage;

use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    reactive::{part, rows},
    ui::{Choices, Empty, PageHeader, select},
    url_params::parameters,
    view::*,
};
use contract::{
    ListCount, Page, Todo, TodoId, TodoState, VariantArray,
    text::{capitalised, grouped},
};
use leptos::server_fn::codec::Json;
use row::TodoBoard;
use serde::{Deserialize, Serialize};
use title::TitleEdits;

/// The query parameters of the page's address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TodoListParams {
    state: String,
    list: String,
    project: String,
    q: String,
    cursor: String,
}

impl TodoListParams {
    /// Whether it is the first page of the open todos, which has the completed ones folded.
    fn is_overview(&self) -> bool {
        self.state.trim().is_empty() && self.cursor.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TodoListing {
    filters: TodoListParams,
    page: Page<Todo>,
    /// The first few completed todos, which are shown folded when no state is asked for.
    folded: Page<Todo>,
    /// The todos that were added on this page, and that it would not show otherwise.
    added: Vec<Todo>,
    lists: Vec<String>,
    counts: Vec<ListCount>,
    preview: Option<add_form::ImportPreview>,
}

#[server(prefix = "/ui", endpoint = "todos", input = Json)]
async fn load_todos(filters: TodoListParams, added_ids: Vec<TodoId>) -> Result<TodoListing, Fault> {
    use contract::{TodoFilter, text::non_blank};
    const PAGE_SIZE: u32 = 100;
    const FOLDED: u32 = 25;
    const ADDED_SHOWN: usize = 20;

    let engine = crate::server::engine();
    let asked = contract::parse_word_list("state", &filters.state).map_err(kernel::Error::from)?;
    let [list, project, text, cursor] =
        [&filters.list, &filters.project, &filters.q, &filters.cursor].map(|it| non_blank(it));
    let of = |states| TodoFilter {
        states,
        list: list.clone(),
        project: project.clone(),
        text: text.clone(),
        agent: None,
    };
    let folded = match filters.is_overview() {
        true => engine.todos.list(&of(vec![TodoState::Completed]), None, FOLDED).await?,
        false => Page { items: Vec::new(), next_cursor: None },
    };
    let states = if asked.is_empty() { OPEN.into() } else { asked };
    let page = engine.todos.list(&of(states), cursor.as_deref(), PAGE_SIZE).await?;
    let mut added = Vec::new();
    let is_unlisted = |id: &&TodoId| page.items.iter().chain(&folded.items).all(|it| it.id != **id);
    for id in added_ids.iter().rev().filter(is_unlisted).take(ADDED_SHOWN) {
        added.extend(engine.todos.get(id).await.ok());
    }
    let sent_back = use_context::<crate::page_context::PageContext>().and_then(|it| it.flash.draft);
    // Only the overview shows a list that has no row on the page.
    let shown = Vec::from_iter(page.items.iter().map(|it| it.list.as_str()));
    let only = (!filters.is_overview()).then_some(&shown[..]);
    Ok(TodoListing {
        counts: engine.todos.count_by_list(&of(Vec::new()), only).await?,
        preview: add_form::load_preview(sent_back.map(|it| it.form.prompt).unwrap_or_default())
            .await?,
        lists: engine.todos.list_names().await?,
        filters,
        page,
        folded,
        added,
    })
}

/// The states of an open todo, in the order that a list shows them.
const OPEN: [TodoState; 3] = [TodoState::Blocked, TodoState::Started, TodoState::Empty];

/// The rows of one list, in order.
#[derive(Clone, PartialEq)]
struct TodoGroup {
    list: String,
    shown: Vec<TodoId>,
    folded: Vec<TodoId>,
    /// How many todos the list has that match, whether or not they are on this page.
    count: ListCount,
}

#[component]
pub fn TodosPage() -> AnyView {
    let filters = part(parameters(), |query| {
        let [state, list, project, q, cursor] = ["state", "list", "project", "q", "cursor"]
            .map(|name| query.get(name).cloned().unwrap_or_default());
        TodoListParams { state, list, project, q, cursor }
    });
    loaded(move || filters.get(), |filters| load_todos(filters, Vec::new()), show)
}

fn show(first: TodoListing) -> AnyView {
    let (filters, form) = (first.filters.clone(), filter_form(&first));
    let (first_preview, added_ids) = (first.preview.clone(), StoredValue::new(Vec::new()));
    let listing =
        keep_fresh(first, move |it| load_todos(it.filters.clone(), added_ids.get_value()));
    let todos = part(listing, |it| [&it.page.items[..], &it.folded.items, &it.added].concat());
    let added = part(listing, |it| Vec::from_iter(it.added.iter().map(|todo| todo.id.clone())));
    let board = TodoBoard { todos, edits: TitleEdits::default(), dragged: StoredValue::new(None) };
    let groups = Memo::new(move |before: Option<&Vec<TodoGroup>>| match before {
        Some(before) if board.edits.is_typing.get() => before.clone(),
        _ => pinned(listing.with(groups), before.map_or(&[], |it| it), &board.edits.open.read()),
    });
    let is_filtered = filters != TodoListParams::default();
    let add_form = view! {
        <add_form::AddTodosForm
            list=filters.list.clone()
            project=filters.project.clone()
            lists=part(listing, |it| it.lists.clone())
            first_preview
            on_added=Callback::new(move |ids| added_ids.write_value().extend(ids))
        />
    };
    let further = move || {
        let TodoListing { filters, page, .. } = &*listing.read();
        let cursor = page.next_cursor.clone()?;
        Some(link(TodoListParams { cursor, ..filters.clone() }, "Next page".to_owned()))
    };
    view! {
        <PageHeader title="Todos">
            <a class="button" href="/runners/tasks">"Task Runner"</a>
        </PageHeader>
        {add_form}
        {form}
        <Show when=move || !added.read().is_empty()>
            <section class="mt-6" aria-label="Just added">
                <h2 class="mb-2 text-base font-semibold">"Just added"</h2>
                <ul class="card divide-y">{each(added, board)}</ul>
            </section>
        </Show>
        {rows(move || groups.get(), |it| it.list.clone(), move |it| list(it, listing, board))}
        <Show when=move || is_filtered && groups.read().is_empty() && added.read().is_empty()>
            <div class="mt-6">
                <Empty>
                    <p>"No todo matches these filters."</p>
                    <a class="button" href="/todos">"Show all todos"</a>
                </Empty>
            </div>
        </Show>
        <p class="mt-4 flex gap-2">{further}</p>
    }
}

fn link(filters: TodoListParams, label: String) -> AnyView {
    let href = format!("/todos?{}", serde_urlencoded::to_string(filters).unwrap_or_default());
    view! { <a class="button mt-2" href=href>{label}</a> }
}

/// On the first page, a list has a group even if all of its rows are on later pages.
fn groups(TodoListing { filters, page, folded, counts, .. }: &TodoListing) -> Vec<TodoGroup> {
    let ids = |todos: &[Todo], list: &str| {
        let mut own: Vec<_> = todos.iter().filter(|todo| todo.list == list).collect();
        own.sort_by_key(|todo| {
            OPEN.iter().position(|state| *state == todo.state).unwrap_or(OPEN.len())
        });
        own.into_iter().map(|todo| todo.id.clone()).collect::<Vec<_>>()
    };
    let mut counts = counts.clone();
    for Todo { list, .. } in page.items.iter().chain(&folded.items) {
        if counts.iter().all(|it| it.list != *list) {
            counts.push(ListCount { list: list.clone(), open: 0, completed: 0 });
        }
    }
    let group = |count: ListCount| TodoGroup {
        shown: ids(&page.items, &count.list),
        folded: ids(&folded.items, &count.list),
        list: count.list.clone(),
        count,
    };
    counts
        .into_iter()
        .map(group)
        .filter(|it| filters.is_overview() || !it.shown.is_empty())
        .collect()
}

/// Puts each row whose title is being edited back in the place that it had.
fn pinned(mut groups: Vec<TodoGroup>, before: &[TodoGroup], edited: &[TodoId]) -> Vec<TodoGroup> {
    for (order, old) in before.iter().enumerate() {
        for (place, id) in old.shown.iter().enumerate().filter(|(_, id)| edited.contains(id)) {
            for rows in groups.iter_mut().flat_map(|it| [&mut it.shown, &mut it.folded]) {
                rows.retain(|it| it != id);
            }
            let at = groups.iter().position(|it| it.list == old.list).unwrap_or_else(|| {
                let at = order.min(groups.len());
                groups
                    .insert(at, TodoGroup { shown: Vec::new(), folded: Vec::new(), ..old.clone() });
                at
            });
            let shown = &mut groups[at].shown;
            shown.insert(place.min(shown.len()), id.clone());
        }
    }
    groups
}

fn each(ids: Memo<Vec<TodoId>>, board: TodoBoard) -> AnyView {
    rows(move || ids.get(), Clone::clone, move |id| row::row(id.get_untracked(), ids, board))
}

fn counted(count: u32, most: u32, what: &str) -> String {
    let more = if count < most { "" } else { " or more" };
    format!("{}{more} {what}", grouped(count.into()))
}

fn list(group: Memo<TodoGroup>, listing: Memo<TodoListing>, board: TodoBoard) -> AnyView {
    let (name, filters) =
        (group.read_untracked().list.clone(), listing.read_untracked().filters.clone());
    let (shown, folded) = (part(group, |it| it.shown.clone()), part(group, |it| it.folded.clone()));
    let (open, completed) = (part(group, |it| it.count.open), part(group, |it| it.count.completed));
    let is_overview = filters.is_overview();
    let most = ListCount::most(!filters.q.trim().is_empty());
    let is_alone = !filters.list.is_empty();
    let own = StoredValue::new(TodoListParams { list: name.clone(), ..filters });
    let all_open = move || {
        (is_overview && !is_alone && open.get() as usize > shown.read().len())
            .then(|| link(own.get_value(), "All of its open todos".to_owned()))
    };
    let all_completed = move || {
        let filters = TodoListParams { state: TodoState::Completed.to_string(), ..own.get_value() };
        (completed.get() as usize > folded.read().len())
            .then(|| link(filters, "All completed".to_owned()))
    };
    view! {
        <section class="mt-6" aria-label=name.clone()>
            <div class="mb-2 flex items-baseline gap-3">
                <h2 class="min-w-0 text-base font-semibold">{name.clone()}</h2>
                <p class="shrink-0 text-muted">{move || counted(open.get(), most, "open")}</p>
            </div>
            <ul class="card divide-y" class:hidden=move || shown.read().is_empty()>
                {each(shown, board)}
            </ul>
            {all_open}
            <details class="fold mt-1" class:hidden=move || !is_overview || completed.get() == 0>
                <summary class="text-muted">
                    {move || counted(completed.get(), most, "completed")}
                </summary>
                <ul class="card divide-y" class:hidden=move || folded.read().is_empty()>
                    {each(folded, board)}
                </ul>
                {all_completed}
            </details>
        </section>
    }
}

fn filter_form(TodoListing { filters, lists, .. }: &TodoListing) -> AnyView {
    let states: Choices =
        TodoState::VARIANTS.iter().map(|it| (it.to_string(), capitalised(it.into()))).collect();
    let lists = lists.iter().map(|list| (list.clone(), list.clone())).collect();
    let selects = [
        select("state", "State", "Any state", states, &filters.state),
        select("list", "List", "Any list", lists, &filters.list),
    ];
    let (are_set, TodoListParams { q, project, .. }) =
        (*filters != TodoListParams::default(), filters.clone());
    view! {
        <Form action="/todos" attr:role="search" attr:class="mt-4 grid grid-cols-2 gap-2 xl:flex">
            {selects}
            <input type="hidden" name="project" value=project />
            <input
                type="search"
                name="q"
                value=q
                aria-label="Search"
                placeholder="Search"
                class="control xl:w-auto xl:flex-1"
            />
            <div class="flex gap-2">
                <button class="button">"Filter"</button>
                {are_set.then(|| {
                    view! {
                        <a class="button quiet" href="/todos" aria-label="Clear filters">"Clear"</a>
                    }
                })}
            </div>
        </Form>
    }
}
