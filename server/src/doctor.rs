//! `forge doctor`: checks what a run depends on, and gives the fix for each failure.

use crate::{flags::Flags, settings::Settings, wiring};
use anyhow::Result;
use private_postgres::InUse;
use runtimes::Finding;
use std::process::ExitCode;

pub async fn examine(flags: Flags) -> ExitCode {
    let mut report = Report { is_well: true };
    check_all(flags, &mut report).await;
    if report.is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Stops at a failure that the later checks depend on.
async fn check_all(flags: Flags, report: &mut Report) -> Option<()> {
    let settings = report.step("Settings", Settings::read(flags), "all can be read")?;
    let (started, private_url) = match wiring::start_postgres(&settings, false)
        .await
        .map_err(anyhow::Error::downcast::<InUse>)
    {
        Ok(postgres) => {
            let url = postgres.as_ref().map(|postgres| postgres.url().to_owned());
            (postgres, url)
        }
        Err(Ok(running)) => (None, Some(running.url)),
        Err(Err(error)) => return report.step("Database", Err(error), ""),
    };
    let which = match private_url {
        Some(_) => format!("the private Postgres in {} answers", settings.data_dir.display()),
        None => "the Postgres of FORGE_DB_URL answers".to_owned(),
    };
    let database = report.step(
        "Database",
        wiring::open_database(&settings, private_url.as_deref()).await,
        &which,
    )?;
    let findings =
        async { anyhow::Ok(wiring::engine(&settings, database, None).await?.diagnose().await?) };
    match findings.await {
        Ok(findings) => findings.into_iter().for_each(|finding| report.add(finding)),
        Err(error) => report.step("LibreChat", Err(error), "")?,
    }
    drop(started);
    Some(())
}

struct Report {
    is_well: bool,
}

impl Report {
    fn step<T>(&mut self, subject: &str, outcome: Result<T>, if_well: &str) -> Option<T> {
        let result =
            outcome.as_ref().map(|_| if_well.to_owned()).map_err(|error| format!("{error:#}"));
        self.add(Finding { subject: subject.to_owned(), result });
        outcome.ok()
    }

    fn add(&mut self, Finding { subject, result }: Finding) {
        self.is_well &= result.is_ok();
        let (mark, words) = result.map_or_else(|fix| ("FAIL", fix), |seen| ("ok  ", seen));
        // An agent's name is anyone's text, and must not steer the terminal.
        println!("{mark}  {subject}: {}", words.replace(char::is_control, " "));
    }
}
