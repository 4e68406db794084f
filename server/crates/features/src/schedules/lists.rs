//! Reads, lists and previews schedules.

use super::Schedules;
use crate::cursors::{bad_cursor, page_by_time, read_cursor};
use boxed_macro::boxed;
use contract::{Page, Preview, Schedule, ScheduleId, ScheduleOverview, ScheduleSpec, Time};
use kernel::{Error, Result};
use rules::{timetable::Timetable, validation};
use store::{
    Conn,
    schedules::{self, FailingSchedules},
    triggers,
};

const HISTORY: u32 = 30;
const FAILING: &str = "failing.";
const MAX_PREVIEW: u32 = 100;

#[boxed]
impl Schedules {
    pub async fn get(&self, id: &ScheduleId) -> Result<Schedule> {
        schedules::get(&mut *self.db.conn().await?, id).await?.ok_or(Error::NotFound("schedule"))
    }

    /// Lists schedules, oldest first.
    pub async fn list(&self, cursor: Option<&str>, limit: u32) -> Result<Page<Schedule>> {
        let after = read_cursor(cursor)?;
        let rows = schedules::list(&mut *self.db.conn().await?, after.as_ref(), limit + 1).await?;
        Ok(page_by_time(rows, limit, |last| (last.created_at, &last.id)))
    }

    /// Returns the id and name of the first `limit` schedules by name, and whether there are more.
    pub async fn names(&self, limit: u32) -> Result<(Vec<(String, String)>, bool)> {
        let mut names = schedules::names(&mut *self.db.conn().await?, limit + 1).await?;
        let has_more = names.len() > limit as usize;
        names.truncate(limit as usize);
        Ok((names, has_more))
    }

    /// Lists schedules by name, with those that are failing first. `text` must occur in the name.
    pub async fn overviews(
        &self,
        text: Option<String>,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<ScheduleOverview>> {
        validation::filters(&[("q", &text)])?;
        let mut conn = self.db.conn().await?;
        let Page { items: all, next_cursor } =
            self.failing_first(&mut conn, text.as_deref(), cursor, limit).await?;
        let ids: Vec<&str> = all.iter().map(|schedule| schedule.id.as_str()).collect();
        let histories = schedules::histories(&mut conn, &ids, HISTORY).await?;
        let followed =
            all.iter().filter_map(|it| Some(it.spec.after.as_ref()?.schedule_id.as_str()));
        let names = triggers::names(&mut conn, &Vec::from_iter(followed)).await?;
        let overview = |(mut schedule, history): (Schedule, _)| {
            let spec = &mut schedule.spec;
            spec.prompt.clear();
            spec.notes = None;
            let followed = spec.after.as_ref().and_then(|it| names.get(it.schedule_id.as_str()));
            let description =
                rules::schedules::describe(spec, followed.map(String::as_str), schedule.created_at);
            let (agent_name, agent_problem) = self.librechat.of_agent(&spec.agent);
            let agent_name = spec.built_in_title().map(str::to_owned).or(agent_name);
            spec.plan.iter_mut().for_each(|plan| *plan = serde_json::json!({}));
            ScheduleOverview { schedule, description, agent_name, agent_problem, history }
        };
        Ok(Page { items: all.into_iter().zip(histories).map(overview).collect(), next_cursor })
    }

    /// The cursor is the last schedule's id, with `FAILING` before it if that schedule was a
    /// failing one.
    async fn failing_first(
        &self,
        conn: &mut Conn,
        text: Option<&str>,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Schedule>> {
        let read = |id: &str| id.parse::<ScheduleId>().map_err(|_| bad_cursor());
        let after = cursor.map(|it| read(it.strip_prefix(FAILING).unwrap_or(it))).transpose()?;
        let among_failing = cursor.is_none_or(|cursor| cursor.starts_with(FAILING));
        let (agents, mut rows) = (self.librechat.unusable_agents(), Vec::new());
        let troubles =
            &FailingSchedules { agents, schedules: schedules::failing_runners(conn).await? };
        if among_failing {
            rows = schedules::list_by_name(conn, (true, troubles), text, after.as_ref(), limit + 1)
                .await?;
        }
        let (failing, after) = (rows.len() as u32, after.filter(|_| !among_failing));
        let room = limit + 1 - failing;
        rows.extend(
            schedules::list_by_name(conn, (false, troubles), text, after.as_ref(), room).await?,
        );
        let mark = if failing >= limit { FAILING } else { "" };
        Ok(Page::from_overfetch(rows, limit, |last| format!("{mark}{}", last.id)))
    }

    /// Only the trigger and the zone of `spec` count. An interval is counted from `created_at`,
    /// or else from `after`.
    pub fn preview(
        &self,
        mut spec: ScheduleSpec,
        created_at: Option<Time>,
        after: Option<Time>,
        count: u32,
    ) -> Result<Preview> {
        if !(1..=MAX_PREVIEW).contains(&count) {
            return Err(Error::invalid("count", format!("Must be 1 to {MAX_PREVIEW}.")));
        }
        let after = after.unwrap_or_else(chrono::Utc::now);
        rules::schedules::trigger(&mut spec, self.calendar.zone(), after)?;
        let timetable = Timetable::of(&spec, created_at.unwrap_or(after), after)?;
        let timetable = timetable.ok_or_else(|| Error::conflict("An event has no timetable."))?;
        Ok(rules::preview::preview(&timetable, after, count as usize))
    }
}
