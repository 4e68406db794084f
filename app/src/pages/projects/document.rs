//! A project's document, and the operator's decision on it. A document that awaits a decision is
//! not replaced while it is being read, and the decision names the version that was read.

use super::data::{OpenDocument, ProjectPageData};
use crate::{
    commands::CommandButton,
    form::{FormLook, FormState, WorkFormFrame},
    navigation::{editor_of, with_query},
    outcome::Verb,
    reactive::part,
    ui::{Callout, Field, TextArea, Tone},
    view::*,
    widgets::{Warnings, diff_view, rendered_document},
    work_form::{FormKind, WorkForm},
};
use contract::{Document, DocumentStatus, Project, Revision, text::capitalised};

fn is_outdated(read: &Document, project: &Project) -> bool {
    let now = project.documents.iter().find(|it| it.path == read.path);
    !read.status.has_passed()
        && now.is_some_and(|now| now.digest != read.digest && !now.status.has_passed())
}

fn is_at_work(document: &Document, project: &Project) -> bool {
    project.open_run().is_some_and(|run| Some(&run.phase) == document.phase.as_ref())
}

fn address(project: &Project, document: &Document) -> String {
    with_query(&format!("/projects/{}", project.id), "document", document.file_name())
}

#[component]
pub fn DocumentReader(
    data: Memo<ProjectPageData>,
    /// A decision leads on to the next document of the review queue.
    #[prop(optional)]
    is_in_queue: bool,
) -> AnyView {
    // `held` has the document that is shown, whether to keep it when its file changes, and the
    // count of reloads. It is not kept while an agent is rewriting it.
    let reload = RwSignal::new(0_u32);
    let held = Memo::new(move |before: Option<&(Option<OpenDocument>, bool, u32)>| {
        let (data, reloads) = (data.read(), reload.get());
        let stays =
            data.document.as_ref().is_some_and(|it| !is_at_work(&it.document, &data.project));
        match before {
            Some(kept @ (Some(read), true, seen))
                if *seen == reloads && is_outdated(&read.document, &data.project) =>
            {
                kept.clone()
            }
            _ => (data.document.clone(), stays, reloads),
        }
    });
    let read = part(held, |held| held.0.clone());
    let is_stale = Memo::new(move |_| {
        read.read().as_ref().is_some_and(|it| is_outdated(&it.document, &data.read().project))
    });
    let tabs = move || {
        let (project, open) = (data.get().project, read.get().map(|it| it.document.path));
        let place = |it: &Document| {
            project
                .phases
                .iter()
                .position(|phase| Some(phase) == it.phase.as_ref())
                .unwrap_or(usize::MAX)
        };
        let mut documents = project.documents.clone();
        documents.sort_by_key(place);
        let tab = |document: Document| {
            let warning = (!document.warnings.is_empty())
                .then(|| view! { <span class="text-xs text-amber">"warning"</span> });
            view! {
                <a
                    class="tab max-w-full"
                    href=address(&project, &document)
                    aria-current=(open == Some(document.path.clone())).then_some("true")
                >
                    <span class="truncate">{document.file_name().to_owned()}</span>
                    {warning}
                </a>
            }
        };
        documents.into_iter().map(tab).collect_view()
    };
    let body = move || match read.get() {
        Some(open) => untrack(|| article(open, data, is_stale, reload, is_in_queue)),
        None => {
            let words = match data.get().asked {
                asked if asked.is_empty() => "This project has no documents yet.".to_owned(),
                asked => format!("This project has no document called {asked}."),
            };
            view! { <p class="mt-4 text-muted">{words}</p> }
        }
    };
    let next = move || {
        let ProjectPageData { project, asked, .. } = &*data.read();
        let waits =
            |it: &&Document| it.status == DocumentStatus::Review && !is_at_work(it, project);
        let next = project.documents.iter().filter(waits).find(|it| it.file_name() != asked)?;
        Some(view! {
            <a class="button mt-4 max-w-full" href=address(project, next)>
                <span class="truncate">{format!("Review {}", next.file_name())}</span>
            </a>
        })
    };
    if is_in_queue {
        return body.into_any();
    }
    view! {
        <nav aria-label="Documents" class="mt-6 flex flex-wrap border-b">{tabs}</nav>
        {body}
        {next}
    }
}

fn article(
    OpenDocument { document, rendered, revision }: OpenDocument,
    data: Memo<ProjectPageData>,
    is_stale: Memo<bool>,
    reload: RwSignal<u32>,
    is_in_queue: bool,
) -> AnyView {
    let Document { status, owner, approver, self_approved, warnings, path, .. } = document.clone();
    let facts = [
        Some(capitalised(status.into())),
        owner.map(|it| format!("Owner: {it}")),
        approver.map(|it| format!("Approver: {it}")),
    ];
    let doubt = if document.changed_since_approval {
        Some("This document has changed since you approved it, so it needs review again.")
    } else {
        self_approved.then_some(
            "A run marked this document as passed. Only you can do that, so it waits for you.",
        )
    };
    let editor = editor_of(&path, if is_in_queue { "review" } else { "" });
    let text = match revision {
        Some(revision) => view! {
            {what_is_new(revision)}
            <details class="fold">
                <summary class="text-muted">"The whole document"</summary>
                {rendered_document(rendered)}
            </details>
        },
        None => rendered_document(rendered),
    };
    let document = StoredValue::new(document);
    let can_decide = part(data, move |it| {
        let document = document.read_value();
        // A file that could not be read has no digest.
        !status.has_passed() && !document.digest.is_empty() && !is_at_work(&document, &it.project)
    });
    view! {
        <article aria-label="Document" class="card mt-4 space-y-4 p-4 md:p-6">
            <div class="flex items-center gap-4 text-muted">
                <div class="min-w-0 flex-1">
                    <h2 class="font-mono text-xs leading-5">{path}</h2>
                    <p>{facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")}</p>
                </div>
                <a class="button" data-key="e" href=editor>"Edit"</a>
            </div>
            <Warnings warnings />
            {doubt.map(|why| view! { <Callout tone=Tone::Amber><p>{why}</p></Callout> })}
            {text}
            <Show when=move || is_stale.get()>
                <Callout tone=Tone::Amber>
                    <p>"This document has changed since you opened it."</p>
                    <button class="button" on:click=move |_| *reload.write() += 1>
                        "Show the new version"
                    </button>
                </Callout>
            </Show>
            <Show when=move || can_decide.get()>
                {untrack(|| decision(document.get_value(), data, is_in_queue))}
            </Show>
        </article>
    }
}

fn what_is_new(Revision { comment, diff }: Revision) -> AnyView {
    let title = match &comment {
        Some(_) => "Changed since you sent it back",
        None => "Changed since you approved it",
    };
    let comment = comment.map(|comment| {
        view! {
            <div class="rounded-control bg-inset p-3 lg:order-last lg:w-64 lg:shrink-0">
                <p class="text-xs text-muted">"Your comment"</p>
                <p class="whitespace-pre-wrap">{comment}</p>
            </div>
        }
    });
    let diff = match diff.passages.is_empty() {
        true => view! { <p class="text-muted">"Nothing has changed yet."</p> },
        false => diff_view(diff),
    };
    view! {
        <section aria-label="What is new" class="space-y-2">
            <h3 class="font-medium">{title}</h3>
            <div class="flex gap-3 max-lg:flex-col lg:items-start">
                {comment}
                <div class="min-w-0 flex-1">{diff}</div>
            </div>
        </section>
    }
}

fn decision(document: Document, data: Memo<ProjectPageData>, is_in_queue: bool) -> AnyView {
    let Document { path, digest, status, phase, .. } = document;
    let subject = format!("{} {path}", data.read().project.id);
    let approve = format!("{digest} {subject}");
    let has_agent = part(data, move |it| phase.as_ref().is_some_and(|phase| it.has_agent(phase)));
    let send_back = move || match (status, has_agent.get()) {
        (DocumentStatus::Review, true) => untrack(|| {
            send_back_form(
                subject.clone(),
                digest.clone(),
                data.read().project.opted_in,
                is_in_queue,
            )
        }),
        (DocumentStatus::Review, false) => view! {
            <p class="text-muted">
                "No agent has this document's phase, so it cannot be sent back. Edit it yourself, \
                 or pick an agent on its project's page."
            </p>
        },
        _ => ().into_any(),
    };
    let verb = if is_in_queue { Verb::ApproveAndGoOn } else { Verb::Approve };
    view! {
        <div class="space-y-4 border-t pt-4">
            <div data-key="A">
                <CommandButton verb subject=approve class="button primary max-md:w-full">
                    "Approve document"
                </CommandButton>
            </div>
            {send_back}
        </div>
    }
}

fn send_back_form(subject: String, digest: String, opted_in: bool, is_in_queue: bool) -> AnyView {
    let form_state = FormState::new(WorkForm {
        kind: FormKind::SendBack,
        subject,
        base: digest,
        ..WorkForm::default()
    });
    let (error, value) = (form_state.error("text"), form_state.form.get_value().prompt);
    let hint = match opted_in {
        true => "Your comment starts a run of this phase's agent.",
        false => {
            "Your comment starts a run of this phase's agent. The project is not opted in, so no \
             later phase starts by itself."
        }
    };
    view! {
        <WorkFormFrame form_state label="Send back" look=FormLook::Secondary>
            <input type="hidden" name="form[fields][back]" value=is_in_queue.then_some("review") />
            <div data-key="s">
                <Field id="comment" label="Or say what should change" hint error>
                    <TextArea id="comment" name="form[prompt]" value rows=3 error />
                </Field>
            </div>
        </WorkFormFrame>
    }
}
