//! Turns what was typed in a form into a request to the engine.

use super::{
    commands::{go_to_run, with_notice},
    destination_form, engine, merge, model_server_form, numbers, schedule_forms, settings_forms,
    stored, thread_forms, todo_form, workspace_forms,
};
use crate::{
    fault::Fault,
    outcome::ActionOutcome,
    work_form::{ENDED_PLAN, FormKind, WorkForm},
};
use contract::{FieldProblem, SteerRequest, text};
use engine::Engine;
use features::{caller::Caller, inbox::Decision, plans::PlanCommand};

use uuid::Uuid;

pub async fn submit(form: &WorkForm) -> Result<ActionOutcome, Fault> {
    let mut outcome = send(form).await.map_err(numbers::explain)?;
    if form.is_edit() && outcome.go_to.is_none() {
        outcome.stored = stored::form(form.kind, &form.subject).await.ok().map(|it| it.values());
    }
    Ok(outcome)
}

async fn send(form: &WorkForm) -> Result<ActionOutcome, Fault> {
    let (engine, work) = (engine(), schedule_forms::work(form));
    // The key covers the whole form, because after Back the same page can be sent with other text,
    // and that is new work.
    let key =
        Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{form:?}").as_bytes()).simple().to_string();
    match form.kind {
        FormKind::Run => Ok(go_to_run(&engine.run_requests.create(work, Some(&key)).await?)),
        FormKind::Reply => Ok(go_to_run(
            &engine.follow_ups.reply(&form.subject.parse()?, work.prompt, Some(&key)).await?,
        )),
        FormKind::Plan => submit_plan(&engine, form, &key).await,
        FormKind::Answer => {
            let run = engine.runs.get(&form.subject.parse()?).await?;
            if run.asks()
                && run.message.is_some_and(|now| text::one_line(&now) != text::one_line(&form.base))
            {
                return Err(Fault::new(409, "The agent now asks something else. Read that first."));
            }
            engine.inbox.answer_question(&run.id, &work.prompt).await?;
            Ok(with_notice("Your answer is on its way.".to_owned()))
        }
        FormKind::Steer | FormKind::Interrupt => {
            let request =
                SteerRequest { text: work.prompt, interrupt: form.kind == FormKind::Interrupt };
            let (operator, run) = (Caller::operator(), form.subject.parse()?);
            engine.steering.steer(&operator, &run, request, Some(&key)).await?;
            Ok(with_notice("Your message is on its way.".to_owned()))
        }
        FormKind::InboxAnswer => {
            answer_item(&engine, form, "Write your answer.").await?;
            Ok(with_notice("Your answer is on its way.".to_owned()))
        }
        FormKind::NewLimit => {
            answer_item(&engine, form, "Write the new limit.").await?;
            Ok(with_notice("Raised. The work that it stopped starts again.".to_owned()))
        }
        FormKind::Message => thread_forms::send_message(&engine, form, &key).await,
        FormKind::Thread => thread_forms::save_thread(&engine, form).await,
        FormKind::WorkItem => thread_forms::save_work_item(&engine, form, &key).await,
        FormKind::Decision => decide(&engine, form).await,
        FormKind::ModelServer => model_server_form::save(&engine, form).await,
        FormKind::Settings | FormKind::Routing => settings_forms::save(&engine, form).await,
        FormKind::Todo | FormKind::TodoTitle => todo_form::save(&engine, form, &key).await,
        FormKind::NewTodos => todo_form::add(&engine, form, &key).await,
        FormKind::NewToken | FormKind::ScheduleImport => {
            Err(Fault::new(400, "This form is posted to its own page."))
        }
        FormKind::SendBack => workspace_forms::send_back(&engine, form).await,
        FormKind::File => workspace_forms::save_file(&engine, form).await,
        FormKind::NewProject => workspace_forms::create_project(&engine, form).await,
        FormKind::NewSkill => workspace_forms::create_skill(&engine, form).await,
        FormKind::NewAgent => workspace_forms::create_agent(&engine, form).await,
        FormKind::ProjectName | FormKind::ProjectPhases => {
            workspace_forms::change_project(&engine, form).await
        }
        FormKind::OptIn => workspace_forms::opt_in(&engine, form).await,
        FormKind::NewSchedule | FormKind::Schedule => {
            schedule_forms::save(&engine, form, &key).await
        }
        FormKind::Destination => destination_form::save(&engine, form).await,
    }
}

/// A blank text is refused, since the inbox would take it for a plain yes.
async fn answer_item(engine: &Engine, form: &WorkForm, if_blank: &str) -> Result<(), Fault> {
    let text = text::non_blank(&form.prompt).ok_or(kernel::Error::invalid("text", if_blank))?;
    engine.inbox.answer(&form.subject.parse()?, true, &text).await?;
    Ok(())
}

async fn decide(engine: &Engine, form: &WorkForm) -> Result<ActionOutcome, Fault> {
    let (approve, arguments) =
        (form.overwrite.as_deref() != Some("deny"), form.fields.get("arguments").cloned());
    let item = engine
        .inbox
        .decide_call(
            &form.subject.parse()?,
            Decision { approve, note: form.prompt.clone(), arguments },
        )
        .await?;
    let go_to = item.run_id.map(|run| format!("/runs/{run}"));
    Ok(ActionOutcome { go_to, ..with_notice(item.resolution.unwrap_or_default()) })
}

async fn submit_plan(engine: &Engine, form: &WorkForm, key: &str) -> Result<ActionOutcome, Fault> {
    let typed = match form.is_edit() {
        true => merge::merged(form, &stored::form(form.kind, &form.subject).await?)?.plan,
        false => form.plan.clone(),
    };
    let (operator, text) = (Caller::operator(), typed.replace("\r\n", "\n"));
    let verdict = engine.plan_checker.outline(&operator, &text).await?.verdict;
    if !verdict.valid {
        return Err(kernel::Error::from(FieldProblem::new(
            "plan",
            "This plan has errors. They are listed below.",
        ))
        .into());
    } else if form.subject.is_empty() {
        let started = engine.plans.submit(&operator, &text, Some(key)).await?.or_invalid()?.run;
        let only_checked = || {
            with_notice(
                "The plan is valid. Its mode is plan_only, so nothing was started.".to_owned(),
            )
        };
        return Ok(started.as_ref().map_or_else(only_checked, go_to_run));
    }
    if form.base == ENDED_PLAN {
        return Ok(go_to_run(
            &engine.plans.continue_from(&form.subject.parse()?, &text, Some(key)).await?,
        ));
    }
    let amended = engine
        .plan_driver
        .command(&operator, &form.subject.parse()?, PlanCommand::Amend { text, resumes: false })
        .await;
    amended.map_err(|error| Fault::new(409, Fault::from(error).sentence()))?;
    Ok(ActionOutcome {
        go_to: Some(format!("/runs/{}", form.subject)),
        ..with_notice("The plan is amended.".to_owned())
    })
}
