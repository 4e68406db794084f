//! What every page needs to know: the inbox's count, the pause switch, the zone and agents' names.

use crate::{
    fault::Fault, live::keep_fresh, page_context::page_context, reactive::part, time::clock,
    view::*,
};
use contract::{DisplayZone, GlobalStatus};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Surroundings {
    status: GlobalStatus,
    /// It is set if the page should show another zone than it does.
    zone: Option<DisplayZone>,
    agent_names: BTreeMap<String, String>,
}

#[server(prefix = "/ui", endpoint = "standing")]
async fn load_surroundings(shown_zone: String) -> Result<Surroundings, Fault> {
    use crate::server::{agent_names, engine, viewer_zone};
    let (engine, zone) = (engine(), viewer_zone());
    Ok(Surroundings {
        status: engine.settings.status().await?,
        zone: (zone.name() != shown_zone)
            .then(|| rules::zones::for_display(zone, chrono::Utc::now())),
        agent_names: agent_names(&engine),
    })
}

pub fn provide() {
    let (page, clock) = (page_context(), clock());
    Effect::new(|_| crate::time::tell_browser_zone());
    let first = page.with_value(|page| Surroundings {
        status: page.global_status,
        zone: None,
        agent_names: page.agent_names.clone(),
    });
    let all = keep_fresh(first, move |_| load_surroundings(clock.zone_name()));
    Effect::new(move || {
        let Surroundings { zone, agent_names, .. } = all.get();
        page.write_value().agent_names = agent_names;
        zone.inspect(|zone| clock.set_zone(zone));
    });
    provide_context(part(all, |it| it.status));
}

pub fn global_status() -> Memo<GlobalStatus> {
    expect_context()
}
