//! Fields for numbers. Each is known by its path in the API, which is also how its errors name it.

use crate::{
    form::FormState,
    ui::{Field, TextInput},
    view::*,
    words::setting_label,
};
use contract::{Budget, DEFAULT_MAX_COST_USD, Limit, Limits, Preferences, VariantArray};

#[derive(Clone)]
pub struct NumberField {
    pub path: String,
    label: &'static str,
    hint: &'static str,
    /// The default, which the empty field shows.
    placeholder: String,
}

fn number(path: impl Into<String>, hint: &'static str, default: Option<f64>) -> NumberField {
    let path = path.into();
    NumberField {
        label: setting_label(&path).unwrap_or_default(),
        path,
        hint,
        placeholder: default.map_or("none".to_owned(), |default| default.to_string()),
    }
}

pub fn limits(defaults: Limits) -> Vec<NumberField> {
    let whole = |limit: &Limit| {
        let hint = match limit {
            Limit::StallSeconds => {
                "An agent that is silent for longer is stopped and started again."
            }
            Limit::ToolStallSeconds => "So is one whose tool takes longer.",
            Limit::TimeoutSeconds => "Working time over all attempts. Then the run fails.",
            Limit::MaxAttempts => {
                "Each is a fresh conversation that is told how the last one ended."
            }
            Limit::RetryDelaySeconds => "It doubles each time.",
            Limit::MaxToolCalls => "Over all attempts. One more fails the run.",
        };
        number(format!("limits.{}", limit.name()), hint, Some(defaults.value(*limit).into()))
    };
    let cost = number(
        "limits.maxCostUsd",
        "It covers the runs under it too. Past it, the run fails.",
        defaults.max_cost_usd.or(Some(DEFAULT_MAX_COST_USD)),
    );
    Limit::VARIANTS.iter().map(whole).chain([cost]).collect()
}

pub fn budget() -> Vec<NumberField> {
    budget_with(Budget::default())
}

fn budget_with(defaults: Budget) -> Vec<NumberField> {
    vec![
        number("budget.maxRunsPerDay", "Further runs fail without starting.", None),
        number(
            "budget.maxCostUsdPerDay",
            "Past it, runs are stopped and none starts until tomorrow.",
            defaults.max_cost_usd_per_day,
        ),
        number(
            "budget.maxCostUsdPerMonth",
            "Past it, runs are stopped and none starts until next month.",
            None,
        ),
    ]
}

pub fn overall() -> Vec<NumberField> {
    let defaults = Preferences::default();
    let others = vec![
        number("maxConcurrent", "LIBRECHAT_MAX_CONCURRENT holds too.", None),
        number("maxConcurrentPerAgent", "Others wait in the queue.", None),
        number(
            "pauseAfterFailures",
            "After this many, a schedule pauses itself. 0 means never.",
            Some(defaults.pause_after_failures.into()),
        ),
        number(
            "maxChildren",
            "As a supervisor, a team's lead, or through the runs server.",
            Some(defaults.max_children.into()),
        ),
        number("maxChildDepth", "0 means that none may.", Some(defaults.max_child_depth.into())),
        number(
            "maxRunsPerTree",
            "All that agents start, at any depth.",
            Some(defaults.max_runs_per_tree.into()),
        ),
        number(
            "maxReopenings",
            "After this many by agents, it waits for you.",
            Some(defaults.max_reopenings.into()),
        ),
        number(
            "maxStartsPerToken",
            "Runs and todos, in calls that name no run.",
            Some(defaults.max_starts_per_token.into()),
        ),
    ];
    [budget_with(Budget::DEFAULT), others].concat()
}

pub fn model_server() -> Vec<NumberField> {
    let unset = |path, label, hint| NumberField {
        label,
        placeholder: String::new(),
        ..number(path, hint, None)
    };
    vec![
        unset(
            "maxConcurrent",
            "Calls at once",
            "Empty means 1 for a local server, and 8 for a hosted one.",
        ),
        unset("contextTokens", "Context in tokens", "Empty means what the server reports."),
    ]
}

pub fn retention() -> NumberField {
    let days = Some(Preferences::default().retention_days.into());
    number("retentionDays", "A run and its result are kept for good.", days)
}

pub fn price(key: &str) -> [NumberField; 4] {
    let sides = [
        ("input", "Input", "none"),
        ("output", "Output", "none"),
        ("cacheRead", "Cache read", "as input"),
        ("cacheWrite", "Cache write", "as input"),
    ];
    sides.map(|(side, label, placeholder)| NumberField {
        label,
        placeholder: placeholder.to_owned(),
        ..number(format!("prices.{key}.{side}"), "", None)
    })
}

pub fn grid(form_state: FormState, numbers: Vec<NumberField>) -> AnyView {
    let fields = numbers.into_iter().map(|number| field(form_state, number)).collect_view();
    view! { <div class="grid gap-4 md:grid-cols-2">{fields}</div> }
}

pub fn field(
    form_state: FormState,
    NumberField { path, label, hint, placeholder }: NumberField,
) -> AnyView {
    let (error, value) = (
        form_state.error(path.clone()),
        form_state.form.read_value().numbers.get(&path).cloned().unwrap_or_default(),
    );
    let (id, name) = (path.clone(), format!("form[numbers][{path}]"));
    view! {
        <Field id=path label hint error>
            <TextInput id name value error attr:inputmode="decimal" attr:placeholder=placeholder />
        </Field>
    }
}
