//! Where a plan is pasted or uploaded, to be run or to amend one. Its faults show as it is typed.

use super::{
    draft::{Change, PlanDraft},
    graph::{GraphMode, graph},
    steps::steps_form,
};
use crate::{
    fault::Fault,
    form::{FormState, WorkFormFrame},
    loading::loaded,
    reactive::{after_typing, anew},
    ui::{Callout, Field, PageHeader, TextArea, Tone, set_value, value_of},
    url_params::path_id,
    view::*,
    work_form::{AS_TYPED, ENDED_PLAN, WorkForm},
};
use contract::{Agent, PlanFault, PlanOutline, Severity, text};
use js_sys::{Function, Promise, Reflect};
use leptos::{ev::Event, server_fn::codec::Json};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};

/// Validates a plan and lists its steps. Returns `None` if the text is blank.
#[server(prefix = "/ui", endpoint = "outline", input = Json)]
async fn load_outline(text: String) -> Result<Option<PlanOutline>, Fault> {
    let outline = crate::server::engine()
        .plan_checker
        .outline(&features::caller::Caller::operator(), &text)
        .await?;
    Ok((!text.trim().is_empty()).then_some(outline))
}

/// With a run's id, the form starts from that plan.
#[server(prefix = "/ui", endpoint = "plan-form")]
async fn load_form(subject: String) -> Result<(WorkForm, Option<PlanOutline>, Vec<Agent>), Fault> {
    let engine = crate::server::engine();
    let mut form =
        WorkForm { kind: crate::work_form::FormKind::Plan, subject, ..WorkForm::default() };
    let sent_back =
        use_context::<crate::page_context::PageContext>().and_then(|page| page.flash.draft);
    if !form.subject.is_empty() {
        if engine.runs.get(&form.subject.parse()?).await?.status.has_ended() {
            ENDED_PLAN.clone_into(&mut form.base);
        }
        form = WorkForm {
            base: form.base,
            ..crate::server::stored::form(form.kind, &form.subject).await?
        };
    }
    let outline =
        load_outline(sent_back.map_or(form.plan.clone(), |draft| draft.form.plan)).await?;
    Ok((form, outline, engine.agents.choices().await?))
}

#[component]
pub fn PlanFormPage() -> AnyView {
    let id = path_id();
    loaded(move || id.get(), load_form, show)
}

fn show((form, outline, agents): (WorkForm, Option<PlanOutline>, Vec<Agent>)) -> AnyView {
    let (title, label, hint) = match form.subject.is_empty() {
        true => ("New plan", "Run plan", "Nothing starts until you run it."),
        false if form.base == ENDED_PLAN => (
            "Amend and continue",
            "Continue plan",
            "It becomes a new run. A step that has completed does not run again, as long as its id \
             stays the same.",
        ),
        false => (
            "Amend the plan",
            "Amend plan",
            "Running steps end first. A step that has completed does not run again, as long as its \
             id stays the same.",
        ),
    };
    let (form_state, outline) = (FormState::new(form), RwSignal::new(Ok(outline)));
    let (error, is_hydrated) = (form_state.error("plan"), RwSignal::new(false));
    let check = after_typing(move || load_outline(value_of("plan")), move |it| outline.set(it));
    let edited = move || {
        form_state.fault.set(None);
        form_state.note_edit();
        check.run(());
    };
    // The JSON is what is sent. The steps' form reads it when it opens, and rewrites it on each
    // edit.
    let (draft, refusal) = (RwSignal::new(None), RwSignal::new(false));
    let show_steps = move || {
        draft.set(PlanDraft::read(&value_of("plan")));
        refusal.set(draft.read_untracked().is_none());
    };
    let (first, redraw) = (form_state.form.get_value().plan, Trigger::new());
    Effect::new(move |earlier: Option<()>| {
        form_state.rewritten.track();
        is_hydrated.set(true);
        check.run(());
        // JSON that was typed before the scripts arrived stays in view.
        let is_untouched = earlier.is_none() && value_of("plan") == first;
        if is_untouched || draft.read_untracked().is_some() {
            draft.set(PlanDraft::read(&value_of("plan")));
            redraw.notify();
        }
    });
    let change = Callback::new(move |change: Change| {
        draft.update(|draft| {
            if let Some(draft) = draft {
                draft.apply(change);
                set_value("plan", &draft.text());
            }
        });
        edited();
    });
    let is_json = Memo::new(move |_| draft.read().is_none());
    let steps = anew(move || {
        redraw.track();
        (!is_json.get()).then(|| untrack(|| steps_form(draft, agents.clone(), change))).into_any()
    });
    let tab = move |label: &'static str, for_json: bool| {
        let open = move |_| if for_json { draft.set(None) } else { show_steps() };
        let is_open = move || (is_json.get() == for_json).then_some("true");
        view! {
            <button type="button" class="tab" aria-current=is_open on:click=open>{label}</button>
        }
    };
    let upload = move |event: Event| {
        read_chosen_file(&event, move |text| {
            set_value("plan", &text);
            edited();
        });
    };
    view! {
        <PageHeader title parent=("/runs", "Runs") />
        <WorkFormFrame form_state label>
            <p class="text-muted">{hint}</p>
            <div role="group" aria-label="View" class="once-hydrated flex border-b">
                {tab("Steps", false)}{tab("JSON", true)}
            </div>
            <Show when=move || refusal.get() && is_json.get()>
                <Callout tone=Tone::Amber>
                    <p>"The steps show once this is a JSON object whose steps each have an id."</p>
                </Callout>
            </Show>
            {steps}
            <div class="card space-y-4 p-4" class:hidden=move || !is_json.get()>
                <Field id="plan" label="Plan" error>
                    <div class="font-mono" on:input=move |_| edited()>
                        <TextArea
                            id="plan"
                            name="form[plan]"
                            value=form_state.form.get_value().plan
                            rows=14
                            error
                        />
                    </div>
                </Field>
                <div class="flex flex-wrap items-center gap-3">
                    <Show when=move || !is_hydrated.get()>
                        <button class="button" name="form[preview]" value=AS_TYPED>"Check"</button>
                    </Show>
                    <label
                        class="button once-hydrated cursor-pointer has-focus-visible:outline-2 \
                            has-focus-visible:outline-accent"
                    >
                        "Upload a file"
                        <input
                            type="file"
                            accept=".json,application/json,text/plain"
                            class="sr-only"
                            on:change=upload
                        />
                    </label>
                    <a class="link" rel="external" href="/api/plans/schema">
                        "The format, as a JSON Schema"
                    </a>
                </div>
            </div>
            <section aria-label="Faults and graph" class="space-y-4 empty:hidden">
                {move || outline.get().transpose().map(verdict)}
            </section>
        </WorkFormFrame>
    }
}

fn verdict(outline: Result<PlanOutline, Fault>) -> AnyView {
    let (tone, said, PlanOutline { verdict, steps }) = match outline {
        Err(fault) => (Tone::Red, fault.sentence(), PlanOutline::default()),
        Ok(outline) => {
            let errors =
                outline.verdict.errors.iter().filter(|it| it.severity == Severity::Error).count()
                    as u64;
            match (errors, outline.verdict.errors.len() as u64) {
                (0, 0) => (Tone::Green, "The plan is valid.".to_owned(), outline),
                (0, warnings) => (
                    Tone::Amber,
                    format!("The plan is valid, with {}.", text::count(warnings, "warning")),
                    outline,
                ),
                _ => {
                    (Tone::Red, format!("The plan has {}.", text::count(errors, "error")), outline)
                }
            }
        }
    };
    let fault = |PlanFault { code, message, location, severity }| {
        let mark = if severity == Severity::Warning { " (warning)" } else { "" };
        view! {
            <li>
                <p class="font-mono text-xs">{format!("{code} at {location}{mark}")}</p>
                <p>{message}</p>
            </li>
        }
    };
    view! {
        <Callout tone>
            <p role="status" class="font-medium">{said}</p>
            {(!verdict.errors.is_empty()).then(|| {
                view! {
                    <ul tabindex="0" aria-label="Faults" class="max-h-72 space-y-2 overflow-y-auto">
                        {verdict.errors.into_iter().map(fault).collect_view()}
                    </ul>
                }
            })}
        </Callout>
        {(!steps.is_empty()).then(|| graph(&steps, GraphMode::Faults))}
    }
}

fn read_chosen_file(event: &Event, take: impl Fn(String) + 'static) -> Option<()> {
    let input = event.target()?;
    let get = |holder: &JsValue, name: &str| Reflect::get(holder, &name.into()).ok();
    let file = get(&get(&input, "files")?, "0")?;
    let reading: Promise =
        get(&file, "text")?.dyn_into::<Function>().ok()?.call0(&file).ok()?.dyn_into().ok()?;
    let done = Closure::<dyn FnMut(JsValue)>::new(move |text: JsValue| {
        take(text.as_string().unwrap_or_default())
    });
    drop(reading.then(&done));
    done.forget();
    // The input is cleared, since choosing the same file again after an edit would otherwise do
    // nothing.
    Reflect::set(&input, &"value".into(), &"".into()).ok().map(drop)
}
