//! The forms for a new project, skill and agent.

use crate::{
    form::{FormState, WorkFormFrame},
    ui::{Field, PageHeader, TextArea, options},
    view::*,
    work_form::{FormKind, WorkForm},
};

const DEPARTMENT: &str = "The folder at the top of the workspace, such as Marketing.";

fn blank(kind: FormKind, fields: &[(&str, &str)]) -> FormState {
    let fields = fields.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
    FormState::new(WorkForm { kind, fields: fields.collect(), ..WorkForm::default() })
}

/// Draws the form's one long text. `field` is what the server calls it.
fn long_text(form_state: FormState, [field, label, hint]: [&'static str; 3]) -> AnyView {
    let (error, value) = (form_state.error(field), form_state.form.get_value().prompt);
    view! {
        <Field id=field label hint error>
            <TextArea id=field name="form[prompt]" value rows=8 error />
        </Field>
    }
}

fn page(
    form_state: FormState,
    [title, label]: [&'static str; 2],
    parent: (&'static str, &'static str),
    fields: Vec<AnyView>,
) -> AnyView {
    view! {
        <div class="max-w-2xl">
            <PageHeader title parent />
            <WorkFormFrame form_state label>
                <div class="card space-y-4 p-4">{fields}</div>
            </WorkFormFrame>
        </div>
    }
}

#[component]
pub fn NewProjectPage() -> AnyView {
    let form = blank(FormKind::NewProject, &[("start", "yes")]);
    let start = view! {
        <label class="flex min-h-11 items-center gap-2 md:min-h-8">
            <input
                type="checkbox"
                class="size-4 shrink-0"
                name="form[fields][start]"
                value="yes"
                checked=form.value("start") == "yes"
            />
            "Opt it in to the Project Runner, and start its next phase now"
        </label>
    };
    let hint = "A few lines on what it should achieve. They become its first document, approved.";
    let fields = vec![
        form.text_field("projectName", "Name", ""),
        form.text_field("department", "Department", DEPARTMENT),
        long_text(form, ["requirements", "Requirements", hint]),
        start.into_any(),
    ];
    page(form, ["New project", "Create project"], ("/projects", "Projects"), fields)
}

#[component]
pub fn NewSkillPage() -> AnyView {
    let form = blank(FormKind::NewSkill, &[]);
    let fields = vec![
        form.text_field("name", "Name", "Lower case with hyphens is usual, as in launch-note."),
        form.text_field("department", "Department", DEPARTMENT),
        form.text_field("description", "Description", "What it does, and when to use it."),
        long_text(
            form,
            ["instructions", "Instructions", "Markdown, for the agent that follows it."],
        ),
    ];
    page(form, ["New skill", "Create skill"], ("/skills", "Skills"), fields)
}

#[component]
pub fn NewAgentPage() -> AnyView {
    let form = blank(FormKind::NewAgent, &[("runtime", "librechat")]);
    let runtimes =
        [("librechat", "LibreChat"), ("model", "A model server"), ("a2a", "An A2A agent")];
    let runtimes = runtimes.map(|(value, label)| (value.to_owned(), label.to_owned())).into();
    let runtime = view! {
        <Field id="runtime" label="Runs on" error=form.error("runtime")>
            <select id="runtime" name="form[fields][runtime]" class="control">
                {options(None, runtimes, &form.value("runtime"))}
            </select>
        </Field>
    };
    let fields = vec![
        form.text_field("name", "Name", "Letters, digits and hyphens, as in spec-writer."),
        form.text_field("description", "Description", "What it is good at."),
        runtime.into_any(),
        form.text_field(
            "provider",
            "Provider",
            "For LibreChat. Leave it empty for the one in forge.yaml.",
        ),
        form.text_field("model", "Model", "Leave it empty for the default one."),
        form.text_field("url", "Address", "Only for an A2A agent."),
        form.text_field("tools", "Tools", "Their names, with commas between them."),
        long_text(form, ["instructions", "Instructions", "Edit its file afterwards to set more."]),
    ];
    page(form, ["New agent", "Create agent"], ("/agents", "Agents"), fields)
}
