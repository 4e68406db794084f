//! What to run: an agent and a prompt.

use crate::{
    form::FormState,
    time::clock,
    ui::{Field, TextArea, TextInput, set_value},
    view::*,
    words::agent_name,
    work_form::{FormKind, PLAN_CHOICE, RUNNER_PREFIX, WorkForm},
};
use contract::{Agent, LibreChatHealth, LibreChatStatus, Runner, VariantArray};

#[component]
pub fn WorkFields(
    form_state: FormState,
    connection: LibreChatStatus,
    hint: &'static str,
) -> AnyView {
    let WorkForm { agent, typed_agent, prompt, plan, .. } = form_state.form.get_value();
    let is_listed = agent.is_empty()
        || agent.starts_with(RUNNER_PREFIX)
        || agent == PLAN_CHOICE
        || connection.agents.iter().any(|listed| listed.id == agent);
    let runner = |runner: &Runner| {
        let value = format!("{RUNNER_PREFIX}{runner}");
        view! {
            <option selected=value == agent value=value.clone() data-runner>
                {runner.title()}
            </option>
        }
    };
    let runners = (form_state.form.read_value().kind != FormKind::Run)
        .then(|| Runner::VARIANTS.iter().map(runner).collect_view());
    let (is_plan, plan_error) = (agent == PLAN_CHOICE, form_state.error("plan"));
    let unlisted = (!is_listed)
        .then(|| view! { <option value=agent.clone() selected>{agent_name(&agent)}</option> });
    let list_hint = match (&connection.health, connection.listed_at) {
        (LibreChatHealth::Good, _) => String::new(),
        (LibreChatHealth::NotConfigured, _) => {
            "LibreChat is not configured, so only agents with a file are listed.".to_owned()
        }
        (_, Some(at)) => {
            format!("LibreChat does not answer. This list is from {}.", clock().day_and_time(at))
        }
        (_, None) => "Forge has not been able to read LibreChat's list yet.".to_owned(),
    };
    let option = |Agent { id, name, .. }: &Agent| {
        let has_namesake =
            connection.agents.iter().any(|other| other.name == *name && other.id != *id);
        let label = if has_namesake { format!("{name} ({id})") } else { name.clone() };
        view! { <option value=id.clone() selected=*id == agent>{label}</option> }
    };
    let options = connection.agents.iter().map(option).collect_view();
    let (agent_error, prompt_error) = (form_state.error("agent"), form_state.error("prompt"));
    view! {
        <div class="grid gap-4 md:grid-cols-2">
            <Field id="agent" label="Agent" hint=list_hint error=agent_error>
                <select
                    id="agent"
                    name="form[agent]"
                    class="control"
                    aria-describedby="agent-note"
                    aria-invalid=move || agent_error.read().is_some().then_some("true")
                    on:input=|_| set_value("typed-agent", "")
                >
                    <option value="">"Choose an agent"</option>
                    {options}
                    {unlisted}
                    {runners.map(|runners| {
                        view! {
                            <optgroup label="Or find work with">{runners}</optgroup>
                            <optgroup label="Or run">
                                <option selected=is_plan value=PLAN_CHOICE data-runner data-plan>
                                    "A plan"
                                </option>
                            </optgroup>
                        }
                    })}
                </select>
            </Field>
            <Field
                id="typed-agent"
                label="Or its id"
                hint="The list leaves out other accounts' private agents."
            >
                <TextInput
                    id="typed-agent"
                    name="form[typed_agent]"
                    value=typed_agent
                    verbatim=true
                    on:input=|_| set_value("agent", "")
                />
            </Field>
        </div>
        <div class="for-an-agent">
            <Field id="prompt" label="Prompt" hint error=prompt_error>
                <TextArea id="prompt" name="form[prompt]" value=prompt rows=6 error=prompt_error />
            </Field>
        </div>
        <div class="for-a-plan">
            <Field id="plan" label="Plan" hint=format!("Its JSON. {hint}") error=plan_error>
                <div class="font-mono">
                    <TextArea id="plan" name="form[plan]" value=plan rows=12 error=plan_error />
                </div>
            </Field>
        </div>
    }
}
