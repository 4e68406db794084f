//! Every tool call, and what the operator did, newest first.

use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    reactive::{part, rows},
    time::clock,
    ui::{
        Callout, Choices, Empty, Icon, PageHeader, Tone, enum_choices, humanise, pager, select,
        shapes,
    },
    url_params::parameters,
    view::*,
    words::{agent_name, labelled_values},
};
use contract::{AuditEntry, AuditOutcome, Page, text::capitalised};
use leptos::server_fn::codec::Json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The query parameters of the page's address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AuditParams {
    kind: String,
    actor: String,
    outcome: String,
    action: String,
    date: String,
    run: String,
    cursor: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditListing {
    filters: AuditParams,
    /// The matches, or what is wrong with the filters.
    found: Result<Page<AuditEntry>, String>,
    actors: Choices,
}

#[server(prefix = "/ui", endpoint = "audit", input = Json)]
async fn load_audit(filters: AuditParams) -> Result<AuditListing, Fault> {
    let engine = crate::server::engine();
    let found = match find(&engine, &filters).await {
        Err(bad @ kernel::Error::Invalid(_)) => Err(bad.to_string()),
        found => Ok(found?),
    };
    let agents = engine.agents.choices().await?.into_iter();
    let agents = agents.map(|agent| engine.librechat.agent_name(&agent.id).unwrap_or(agent.id));
    let actors =
        [contract::OPERATOR.to_owned()].into_iter().chain(agents).map(|it| (it.clone(), it));
    Ok(AuditListing { filters, found, actors: actors.collect() })
}

#[cfg(feature = "ssr")]
async fn find(engine: &engine::Engine, filters: &AuditParams) -> kernel::Result<Page<AuditEntry>> {
    use contract::{AuditFilter, FieldProblem, parse_word_list, text::non_blank};
    const PAGE_SIZE: u32 = 50;

    let (from, before) = crate::server::day(&filters.date)?;
    let run_id = non_blank(&filters.run).map(|id| id.parse()).transpose();
    let filter = AuditFilter {
        kind: parse_word_list("kind", &filters.kind)?.pop(),
        actor: non_blank(&filters.actor),
        action: non_blank(&filters.action),
        outcomes: parse_word_list("outcome", &filters.outcome)?,
        run_id: run_id.map_err(|why| FieldProblem::new("run", format!("This is {why}.")))?,
        from,
        before,
    };
    let mut page =
        engine.audit.list(&filter, non_blank(&filters.cursor).as_deref(), PAGE_SIZE).await?;
    page.items.iter_mut().for_each(abridge);
    Ok(page)
}

/// Shortens long arguments for the page. The API gives them in full.
#[cfg(feature = "ssr")]
fn abridge(entry: &mut AuditEntry) {
    for arguments in [&mut entry.arguments, &mut entry.edited_arguments].into_iter().flatten() {
        *arguments = contract::text::shorten(arguments, 4_000);
    }
}

#[component]
pub fn AuditPage() -> AnyView {
    let filters = part(parameters(), |query| {
        let [kind, actor, outcome, action, date, run, cursor] =
            ["kind", "actor", "outcome", "action", "date", "run", "cursor"]
                .map(|name| query.get(name).cloned().unwrap_or_default());
        AuditParams { kind, actor, outcome, action, date, run, cursor }
    });
    loaded(move || filters.get(), load_audit, show)
}

fn show(first: AuditListing) -> AnyView {
    let AuditListing { filters, actors, .. } = first.clone();
    let found = part(keep_fresh(first, |it| load_audit(it.filters.clone())), |it| it.found.clone());
    let entries = part(found, |it| it.as_ref().map(|page| page.items.clone()).unwrap_or_default());
    let has_any =
        part(found, |it| it.as_ref().map(|page| !page.items.is_empty()).map_err(String::clone));
    let are_set = filters != AuditParams::default();
    let query =
        serde_urlencoded::to_string(AuditParams { cursor: String::new(), ..filters.clone() })
            .unwrap_or_default();
    let (address, cursor) =
        (format!("/audit?{}", query.trim_end_matches("cursor=")), filters.cursor.clone());
    let pager = move || pager(&address, &cursor, found.get().ok().and_then(|it| it.next_cursor));
    let entry = |entry: Memo<AuditEntry>| view! { <li>{move || row(entry.get())}</li> };
    let list = move || match has_any.get() {
        Err(problem) => view! {
            <Callout tone=Tone::Red><p>"This filter cannot be used. "{problem}</p></Callout>
        },
        Ok(true) => view! {
            <ul class="card divide-y">{rows(move || entries.get(), |it| it.id.clone(), entry)}</ul>
        },
        Ok(_) if are_set => view! {
            <Empty>
                <p>"No entry matches these filters."</p>
                <a class="button" href="/audit">"Show all entries"</a>
            </Empty>
        },
        Ok(_) => view! { <Empty><p>"No changes recorded."</p></Empty> },
    };
    let kinds = [("tool_call", "Tool calls"), ("operator", "Your actions")]
        .map(|(value, label)| (value.to_owned(), label.to_owned()));
    let AuditParams { kind, actor, outcome, action, date, run, .. } = filters;
    let of_run = (!run.is_empty()).then(|| {
        view! {
            <input type="hidden" name="run" value=run.clone() />
            <p class="col-span-full w-full text-muted">
                "Only the entries of "
                <a class="link" href=format!("/runs/{run}")>"one run"</a>"."
            </p>
        }
    });
    view! {
        <PageHeader title="Audit" />
        <Form
            action="/audit"
            attr:role="search"
            attr:class="mb-6 grid grid-cols-2 gap-2 md:grid-cols-3 xl:flex xl:flex-wrap"
        >
            {select("kind", "Kind", "Any kind", kinds.into(), &kind)}
            {select("actor", "Actor", "Any actor", actors, &actor)}
            {select("outcome", "Outcome", "Any outcome", enum_choices::<AuditOutcome>(), &outcome)}
            <input type="date" name="date" value=date aria-label="Date" class="control xl:w-40" />
            <input
                type="search"
                name="action"
                value=action
                aria-label="Tool or action"
                placeholder="Tool or action"
                autocapitalize="off"
                class="control xl:w-auto xl:flex-1"
            />
            <div class="flex gap-2">
                <button class="button">"Filter"</button>
                {are_set.then(|| {
                    view! {
                        <a class="button quiet" href="/audit" aria-label="Clear filters">"Clear"</a>
                    }
                })}
            </div>
            {of_run}
        </Form>
        {list}
        {pager}
    }
}

fn row(entry: AuditEntry) -> AnyView {
    use AuditOutcome::*;
    let (tone, shape) = match entry.outcome {
        Pending | Approved => (Tone::Grey, shapes::CLOCK),
        Waiting => (Tone::Amber, shapes::PAUSE),
        Running => (Tone::Blue, shapes::ARC),
        Succeeded => (Tone::Green, shapes::TICK),
        Failed | TimedOut => (Tone::Red, shapes::CROSS),
        Refused | Denied | Expired => (Tone::Amber, shapes::BARRED),
        Aborted => (Tone::Plum, shapes::STOP),
        Unknown => (Tone::Amber, shapes::QUESTION),
    };
    let (clock, at, details) = (clock(), entry.created_at, details(&entry));
    view! {
        <details class="fold px-4">
            <summary class="py-2">
                <span
                    class="grid min-w-0 flex-1 grid-cols-[minmax(0,1fr)_auto] gap-x-4 \
                        lg:grid-cols-[8rem_9rem_minmax(0,1fr)_minmax(0,1fr)_7rem]"
                >
                    <span
                        class="truncate text-muted tabular-nums max-lg:order-4 \
                            max-lg:text-right"
                    >
                        {move || clock.day_and_time(at)}
                    </span>
                    <span class="truncate max-lg:order-3 max-lg:text-muted">
                        {agent_name(&entry.actor)}
                    </span>
                    <span class="truncate font-mono text-code font-medium max-lg:order-1">
                        {entry.action}
                    </span>
                    <span class="truncate text-muted max-lg:order-5 max-lg:col-span-2">
                        {entry.object_name}
                    </span>
                    <span
                        class=format!(
                            "flex items-center gap-1.5 font-medium max-lg:order-2 \
                            max-lg:justify-end {}",
                            tone.plain()
                        )
                    >
                        <Icon shape />
                        {humanise(entry.outcome)}
                    </span>
                </span>
            </summary>
            {details}
        </details>
    }
}

fn details(entry: &AuditEntry) -> AnyView {
    let page = entry.object_id.as_ref().filter(|_| !entry.object_is_gone).and_then(|id| {
        let lists = [
            ("run_", "runs"),
            ("sch_", "schedules"),
            ("tdo_", "todos"),
            ("prj_", "projects"),
            ("thr_", "threads"),
            ("wrk_", "work-items"),
        ];
        Some(format!("/{}/{id}", lists.into_iter().find(|(prefix, _)| id.starts_with(prefix))?.1))
    });
    let object = entry.object_name.clone().map(|name| match page {
        Some(page) => view! { <a class="link" href=page>{name}</a> },
        None if entry.object_is_gone => format!("{name} (deleted)").into_any(),
        None => name.into_any(),
    });
    let block = |text: Option<String>| {
        text.map(|text| {
            view! { <div class="output wrap-anywhere whitespace-pre-wrap">{text}</div> }
        })
    };
    let json = |value: &Option<Value>| {
        let lines = labelled_values(value.as_ref()?)
            .into_iter()
            .map(|(label, text)| format!("{label}: {text}"));
        block(contract::text::non_blank(&Vec::from_iter(lines).join("\n")))
    };
    let facts = [
        ("Time", Some(clock().exact(entry.created_at).into_any())),
        (if entry.tier.is_some() || entry.arguments.is_some() { "Run" } else { "Object" }, object),
        ("Tier", entry.tier.map(|it| capitalised(it.into()).into_any())),
        ("Gate", entry.gate.map(|it| capitalised(it.into()).into_any())),
        ("Arguments", block(entry.arguments.clone())),
        ("As you edited", block(entry.edited_arguments.clone())),
        ("Your note", entry.note.clone().map(IntoAny::into_any)),
        ("Result", block(entry.result.clone())),
        ("Before", json(&entry.before)),
        ("After", json(&entry.after)),
    ];
    let fact = |(name, value): (&'static str, Option<AnyView>)| {
        value.map(|value| {
            view! {
                <dt class="text-muted">{name}</dt>
                <dd class="min-w-0 max-md:mb-2">{value}</dd>
            }
        })
    };
    view! {
        <dl class="gap-x-4 gap-y-2 pt-1 pb-3 md:grid md:grid-cols-[7rem_1fr]">{facts.map(fact)}</dl>
    }
}
