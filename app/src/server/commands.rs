//! Carries out the changes that take one press.

use super::{THEME_COOKIE, THEMES, clock, engine};
use crate::{
    commands::{Notice, Outcome, Verb},
    fault::Fault,
};
use axum::http::{HeaderValue, header};
use contract::{Preferences, Run, Schedule, ScheduleSpec, text};
use engine::Engine;
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

const YEAR_SECONDS: u32 = 365 * 86_400;

pub async fn carry_out(verb: Verb, subject: &str, key: &str) -> Result<Outcome, Fault> {
    let engine = engine();
    let key = format!("{key} {verb} {subject}");
    Ok(match verb {
        Verb::Abort => {
            let run = engine.abort(&subject.parse()?).await?;
            let too_late = run.abort_requested_at.is_none();
            if too_late {
                say(format!("It had already ended: {}.", run.status))
            } else {
                Outcome::default()
            }
        }
        Verb::Retry => open(&engine.retry(&subject.parse()?, Some(&key)).await?),
        Verb::RunNow => open(&engine.run_now(&subject.parse()?, Some(&key)).await?),
        Verb::Pause | Verb::Resume => {
            let enabled = verb == Verb::Resume;
            let change =
                |old: &Schedule| Ok::<_, Fault>(ScheduleSpec { enabled, ..old.spec.clone() });
            let schedule = engine.update_schedule(&subject.parse()?, change).await?;
            let (text, undo) = match enabled {
                true => (format!("Resumed. {}", next_run(&engine, &schedule)), None),
                false => (
                    format!("Paused “{}”.", name(&schedule)),
                    Some((Verb::Resume, subject.to_owned())),
                ),
            };
            Outcome { notice: Some(Notice { text, is_error: false, undo }), ..Outcome::default() }
        }
        Verb::Delete => {
            say(format!("Deleted “{}”.", name(&engine.delete_schedule(&subject.parse()?).await?)))
        }
        Verb::MarkSeen => {
            engine
                .mark_seen(subject.parse().map_err(|_| Fault::new(400, "That is not a time."))?)
                .await?;
            Outcome::default()
        }
        Verb::CheckConnection => {
            match engine.diagnose().await?.into_iter().find_map(|it| it.result.err()) {
                Some(problem) => Outcome {
                    notice: Some((&Fault::new(502, problem)).into()),
                    ..Outcome::default()
                },
                None => say("LibreChat answers, and Forge is signed in.".to_owned()),
            }
        }
        Verb::Dismiss => {
            engine.dismiss(&subject.parse()?).await?;
            Outcome::default()
        }
        Verb::PauseAll | Verb::ResumeAll => {
            let paused = verb == Verb::PauseAll;
            engine.update_preferences(|old| Ok::<_, Fault>(Preferences { paused, ..old })).await?;
            Outcome::default()
        }
        Verb::AbortAll => {
            say(format!("Aborting {}.", text::count(engine.abort_all().await?, "run")))
        }
        Verb::TestAlert => {
            engine.send_test_alert().await?;
            say("The webhook took the test alert.".to_owned())
        }
        Verb::SetTheme => {
            set_theme(THEMES.into_iter().find(|theme| *theme == subject));
            Outcome::default()
        }
    })
}

pub fn say(text: String) -> Outcome {
    Outcome { notice: Some(Notice { text, is_error: false, undo: None }), ..Outcome::default() }
}

pub fn open(run: &Run) -> Outcome {
    Outcome { go_to: Some(format!("/runs/{}", run.id)), ..Outcome::default() }
}

pub fn next_run(engine: &Engine, schedule: &Schedule) -> String {
    let when = |at| untrack(|| format!("Next run {}.", clock(engine).coming(at)));
    schedule.next_fire_at.map_or("It is paused.".to_owned(), when)
}

fn name(schedule: &Schedule) -> String {
    text::shorten(&schedule.spec.name, 60)
}

fn set_theme(theme: Option<&str>) {
    let (value, seconds) = theme.map_or(("", 0), |theme| (theme, YEAR_SECONDS));
    let cookie =
        format!("{THEME_COOKIE}={value}; Path=/; Max-Age={seconds}; SameSite=Lax; HttpOnly");
    if let (Some(response), Ok(cookie)) =
        (use_context::<ResponseOptions>(), HeaderValue::try_from(cookie))
    {
        response.append_header(header::SET_COOKIE, cookie);
    }
}
