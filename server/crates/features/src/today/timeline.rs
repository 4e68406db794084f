//! The lanes of Today's timeline.

use chrono::TimeDelta;
use contract::{HOURS_AHEAD, HOURS_PAST, Time, TimelineLane};
use kernel::Result;
use rules::timetable::Timetable;
use store::{Db, timeline};

const MOST_LANES: usize = 30;
const MOST_COMING: usize = 18;
/// Coming fires that are closer than this would be drawn on top of each other.
const CLOSEST: TimeDelta = TimeDelta::minutes(10);

/// Returns the lanes, and whether some were left out. Lanes with failures are the last to be left
/// out.
pub async fn lanes(db: &Db) -> Result<(Vec<TimelineLane>, bool)> {
    let conn = &mut *db.conn().await?;
    let now = store::now(conn).await?;
    let (from, until) = (now - TimeDelta::hours(HOURS_PAST), now + TimeDelta::hours(HOURS_AHEAD));
    let mut chosen = timeline::choose_lanes(conn, from, until, MOST_LANES as u32 + 1).await?;
    let has_more = chosen.len() > MOST_LANES;
    chosen.truncate(MOST_LANES);
    let rows = timeline::read_lanes(conn, from, &chosen).await?;
    let lane = |row: timeline::LaneRow| {
        let by_cron = row
            .cron
            .zip(row.timezone)
            .and_then(|(cron, zone)| Timetable::parse(&cron, &zone, now).ok());
        let by_interval = row
            .every_seconds
            .zip(row.next_fire_at)
            .map(|(seconds, from)| Timetable::every(seconds, from, chrono_tz::UTC));
        let timetable = by_cron.or(by_interval);
        let next =
            |fire: &Time| timetable.as_ref()?.next_after(*fire + CLOSEST - TimeDelta::seconds(1));
        let coming = std::iter::successors(row.next_fire_at, next)
            .take(MOST_COMING)
            .take_while(|fire| *fire <= until);
        TimelineLane {
            name: row.name.unwrap_or("Other runs".to_owned()),
            schedule_id: row.schedule_id,
            bars: row.bars,
            coming: coming.collect(),
        }
    };
    let mut lanes: Vec<TimelineLane> = rows.into_iter().map(lane).collect();
    lanes.sort_by_cached_key(|lane| (lane.schedule_id.is_none(), lane.name.to_lowercase()));
    Ok((lanes, has_more))
}
