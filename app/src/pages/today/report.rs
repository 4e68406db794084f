//! The sections that say what has ended, what has changed and what is overdue. The morning brief
//! has the same.

use crate::{
    markdown::Markdown,
    reactive::{part, rows},
    time::clock,
    ui::{Section, StatusBadge},
    view::*,
    widgets::{kind_label, retry_button},
    words::plain,
};
use contract::{ChangedFile, Outcome, OverdueTodo, Report, RunStatus, RunSummary, text};

pub fn problems(report: Memo<Report>) -> AnyView {
    let (all, more) = (part(report, |it| it.problems.clone()), part(report, Report::more_problems));
    section(
        "Failed or did not run",
        outcomes(all),
        part(all, Vec::len),
        (more, "/runs?status=failed,aborted,skipped"),
    )
}

pub fn finished(report: Memo<Report>) -> AnyView {
    let (all, more) = (part(report, |it| it.finished.clone()), part(report, Report::more_finished));
    section("Finished", outcomes(all), part(all, Vec::len), (more, "/runs?status=completed"))
}

pub fn changed(report: Memo<Report>) -> AnyView {
    let all = part(report, |it| it.changed.clone());
    let more = part(report, |it| it.changed_count.saturating_sub(it.changed.len() as u32));
    let row = |ChangedFile { path, change, run_id }| {
        link_row(format!("/runs/{run_id}/changes"), path, kind_label(change))
    };
    let list = move || all.get().into_iter().map(row).collect_view().into_any();
    section("Changed", move || list.into_any(), part(all, Vec::len), (more, "/runs"))
}

pub fn overdue(report: Memo<Report>) -> AnyView {
    let (all, clock) = (part(report, |it| it.overdue.clone()), clock());
    let more = part(report, |it| it.overdue_count.saturating_sub(it.overdue.len() as u32));
    let row = move |OverdueTodo { id, title, due_at }| {
        let due = move || format!("Due {}", clock.day_and_time(due_at));
        link_row(format!("/todos/{id}"), title, view! { <span class="text-red">{due}</span> })
    };
    let list = move || all.get().into_iter().map(row).collect_view().into_any();
    section("Overdue", move || list.into_any(), part(all, Vec::len), (more, "/todos"))
}

/// `more` is how many are not listed, and the page that has them.
fn section(
    title: &'static str,
    list: impl Fn() -> AnyView + Copy + Send + Sync + 'static,
    listed: Memo<usize>,
    (more, page): (Memo<u32>, &'static str),
) -> AnyView {
    let link = move |more| view! { <a class="button mt-2" href=page>{format!("{more} more")}</a> };
    view! {
        <Show when=move || { listed.get() > 0 }>
            <Section title>
                <ul class="card divide-y">{list()}</ul>
                {move || Some(more.get()).filter(|more| *more > 0).map(link)}
            </Section>
        </Show>
    }
}

fn link_row(page: String, name: String, fact: AnyView) -> AnyView {
    view! {
        <li class="relative flex min-h-11 flex-wrap items-center gap-x-3 px-4 py-2 md:min-h-10">
            <a href=page class="min-w-0 grow font-medium after:absolute after:inset-0">{name}</a>
            {fact}
        </li>
    }
}

fn outcomes(all: Memo<Vec<Outcome>>) -> impl Fn() -> AnyView + Copy + Send + Sync + 'static {
    let row = |it: Memo<Outcome>| view! { <li class="p-4">{move || outcome(it.get())}</li> };
    move || rows(move || all.get(), |it| it.run.id.clone(), row)
}

fn outcome(it: Outcome) -> AnyView {
    let (clock, ended_at, RunSummary { id, status, .. }) = (clock(), it.ended_at, it.run.clone());
    let fact = |page: String, words: String| view! { " · "<a class="link" href=page>{words}</a> };
    let changed = (it.changed_files > 0).then(|| {
        fact(
            format!("/runs/{id}/changes"),
            format!("{} changed while it ran", text::count(it.changed_files, "file")),
        )
    });
    let earlier = it.schedule_id.filter(|_| it.count > 1).map(|schedule| {
        fact(
            format!("/runs?schedule={schedule}&status={status}"),
            format!("The latest of {}", it.count),
        )
    });
    let retry = retry_button(&id, status, Some(it.retry), "Retry");
    let result = text::non_blank(&it.excerpt).filter(|_| status == RunStatus::Completed);
    let unlisted = (it.child_count as usize > it.children.len()).then(|| {
        view! { <li><a class="link" href=format!("/runs/{id}")>"All of them"</a></li> }
    });
    let child = |run| view! { <li class="py-1">{heading(run)}</li> };
    let children = (it.child_count > 0).then(|| {
        view! {
            <details class="fold">
                <summary class="text-muted">
                    {format!("{} under it", text::count(it.child_count, "run"))}
                    {(it.failed_child_count > 0)
                        .then(|| format!(", of which {} failed", it.failed_child_count))}
                </summary>
                <ul class="pl-4">
                    {it.children.into_iter().map(child).collect_view()}
                    {unlisted}
                </ul>
            </details>
        }
    });
    view! {
        <div class="flex items-start gap-3">
            <div class="min-w-0 flex-1 space-y-1">
                {heading(it.run)}
                {result.map(|text| view! { <Markdown text /> })}
                {it.message.map(|words| {
                    view! { <p class="line-clamp-4 text-muted">{plain(&words)}</p> }
                })}
                {children}
                <p class="text-xs text-muted">{move || clock.ago(ended_at)}{changed}{earlier}</p>
            </div>
            {retry}
        </div>
    }
}

fn heading(RunSummary { id, name, status, unchecked }: RunSummary) -> AnyView {
    view! {
        <p class="flex flex-wrap items-center gap-x-3">
            <StatusBadge status is_unchecked=unchecked />
            <a class="min-w-0 font-medium hover:underline" href=format!("/runs/{id}")>{name}</a>
        </p>
    }
}
