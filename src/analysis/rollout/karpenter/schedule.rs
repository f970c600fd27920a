//! When the schedules of a pool's budgets next leave a gap.
//!
//! See `Budget.IsActive` in
//! <https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/apis/v1/nodepool.go>.

use std::cmp::Ordering;

use croner::{
    CivilDateTime, Cron, CronDateTime, CronError, Resolution, Weekday, parser::CronParser,
};
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};

use crate::k8s::karpenter::DisruptionBudget;

/// Windows that leave no gap for this long are taken to leave none at all.
const HORIZON: SignedDuration = SignedDuration::from_hours(366 * 24);
/// Enough for a window in each minute of a week, or in each hour of a year.
const MOST_WINDOWS: usize = 11_000;

/// The times at which one budget applies.
pub struct Windows {
    starts: Cron,
    length: SignedDuration,
}

impl Windows {
    /// `None` if the budget has no schedule, or one that cannot be read.
    pub fn of(budget: &DisruptionBudget) -> Option<Self> {
        // Karpenter's parser also takes `5/15` for `5-59/15`.
        let parser = CronParser::builder().sloppy_ranges(true).build();
        Some(Self {
            starts: parser.parse(budget.schedule.as_deref()?).ok()?,
            length: budget.duration.as_deref()?.parse().ok()?,
        })
    }

    /// `None` if no window is open at that time.
    fn end_of_open(&self, time: Timestamp) -> Option<Timestamp> {
        let Utc(start) = self.starts.find_previous_occurrence(&Utc(time), true).ok()?;
        start.checked_add(self.length).ok().filter(|&end| end > time)
    }
}

/// The first time from `now` on at which none of the budgets applies.
pub fn next_gap(budgets: &[Windows], now: Timestamp) -> Option<Timestamp> {
    let mut time = now;
    for _ in 0..MOST_WINDOWS {
        match budgets.iter().filter_map(|windows| windows.end_of_open(time)).max() {
            None => return Some(time),
            Some(end) if end.duration_since(now) > HORIZON => break,
            Some(end) => time = end,
        }
    }
    None
}

/// croner has this for a later jiff than the one that kube uses.
#[derive(Clone)]
struct Utc(Timestamp);

impl CronDateTime for Utc {
    fn to_civil(&self) -> CivilDateTime {
        let time = Offset::UTC.to_datetime(self.0);
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()]
                .map(|part| part.unsigned_abs().into());
        CivilDateTime::new(
            croner::CivilDate::from_parts_unchecked(time.year().into(), month, day),
            croner::CivilTime::from_parts_unchecked(hour, minute, second),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        let days = Offset::UTC.to_datetime(self.0).weekday().to_sunday_zero_offset();
        Weekday::from_days_from_sunday(days.unsigned_abs().into())
    }

    fn resolve_civil(&self, civil: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let [month, day, hour, minute, second] =
            [civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second()]
                .map(|part| part as i8);
        DateTime::new(civil.year() as i16, month, day, hour, minute, second, 0)
            .and_then(|time| Offset::UTC.to_timestamp(time))
            .map(|time| Resolution::Single(Self(time)))
            .map_err(|_| CronError::InvalidTime)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From noon on a Friday.
    fn gap(budgets: &[[&str; 2]]) -> String {
        let windows = budgets.iter().map(|&[schedule, duration]| {
            let budget = DisruptionBudget {
                nodes: "0".into(),
                reasons: None,
                schedule: Some(schedule.into()),
                duration: Some(duration.into()),
            };
            Windows::of(&budget).unwrap()
        });
        let gap = next_gap(&Vec::from_iter(windows), "2026-01-02T12:00:00.5Z".parse().unwrap());
        gap.map_or("never".into(), |time| time.strftime("%a %H:%M").to_string())
    }

    #[test]
    fn windows_that_touch_or_overlap_leave_no_gap() {
        assert_eq!(gap(&[["0 9 * * mon-fri", "8h"]]), "Fri 17:00");
        assert_eq!(gap(&[["0 9 * * mon-thu", "8h"]]), "Fri 12:00");
        assert_eq!(gap(&[["0 12 * * *", "1h30m0s"]]), "Fri 13:30");
        assert_eq!(gap(&[["0 9 * * 1-5", "8h"], ["0 17 * * 5", "48h"]]), "Sun 17:00");
        assert_eq!(gap(&[["0/30 * * * 1-5", "30m"]]), "Sat 00:00");
        // Either day will do where both are given.
        assert_eq!(gap(&[["0 0 2 * 3", "13h"]]), "Fri 13:00");
        assert_eq!(gap(&[["@daily", "24h"]]), "never");
        assert_eq!(gap(&[["0 0 * * *", "12h"], ["0 12 * * *", "12h"]]), "never");
        assert_eq!(gap(&[["* * * * *", "1m"]]), "never");
    }
}
