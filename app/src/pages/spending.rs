//! What has been spent and on what, and where the month is heading.

use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    reactive::part,
    ui::{Callout, Empty, Field, PageHeader, Section, TextInput, Tone, enum_choices, options},
    url_params::query,
    view::*,
};
use contract::{MonthForecast, SpendingGroup, SpendingReport, SpendingRow, text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpendingData {
    /// The first and the last day, as the form shows them.
    from: String,
    to: String,
    by: SpendingGroup,
    /// How many rows the report has beyond those that are shown.
    left_out: usize,
    /// The sums, or what is wrong with the dates.
    report: Result<SpendingReport, String>,
}

#[server(prefix = "/ui", endpoint = "spending")]
async fn load_spending(from: String, to: String, by: String) -> Result<SpendingData, Fault> {
    const ROWS_SHOWN: usize = 400;
    let (engine, by) = (crate::server::engine(), by.parse().unwrap_or_default());
    let (first, last) = (text::non_blank(&from), text::non_blank(&to));
    match engine.spending.report((first.as_deref(), last.as_deref()), by).await {
        Ok(mut report) => {
            let left_out = report.items.len().saturating_sub(ROWS_SHOWN);
            report.items.truncate(ROWS_SHOWN);
            let [from, to] =
                [report.from, report.to].map(|at| engine.calendar.date(at).to_string());
            Ok(SpendingData { from, to, by, left_out, report: Ok(report) })
        }
        Err(error @ kernel::Error::Invalid(_)) => Ok(SpendingData {
            from,
            to,
            by,
            left_out: 0,
            report: Err(Fault::from(error).sentence()),
        }),
        Err(error) => Err(error.into()),
    }
}

#[component]
pub fn SpendingPage() -> AnyView {
    let params = ["from", "to", "by"].map(query);
    loaded(move || params.map(|it| it.get()), |[from, to, by]| load_spending(from, to, by), show)
}

fn show(first: SpendingData) -> AnyView {
    let (from, to, by) = (first.from.clone(), first.to.clone(), first.by);
    let query = serde_urlencoded::to_string([("from", &*from), ("to", &to), ("by", by.into())]);
    let csv = format!("/api/spending?format=csv&{}", query.unwrap_or_default());
    let data =
        keep_fresh(first, |it| load_spending(it.from.clone(), it.to.clone(), it.by.to_string()));
    let report = part(data, |it| it.report.clone());
    let left_out = part(data, |it| it.left_out);
    let date = |id: &'static str, label, value| {
        view! { <Field id label><TextInput id name=id value attr:r#type="date" /></Field> }
    };
    let sums = move || match report.get() {
        Ok(report) => sums(report, by, left_out.get()),
        Err(why) => view! { <Callout tone=Tone::Red><p>{why}</p></Callout> },
    };
    view! {
        <PageHeader title="Spending">
            <a class="button" download href=csv>"Export as CSV"</a>
        </PageHeader>
        {move || report.get().ok().map(|it| month(it.month))}
        <Section title="Cost and tokens">
            <Form action="/spending" attr:class="mb-4 grid grid-cols-2 items-end gap-2 md:flex">
                {date("from", "From", from)}
                {date("to", "To", to)}
                <Field id="by" label="By">
                    <select id="by" name="by" class="control md:w-40">
                        {options(None, enum_choices::<SpendingGroup>(), by.into())}
                    </select>
                </Field>
                <button class="button">"Show"</button>
            </Form>
            {sums}
        </Section>
    }
}

fn month(
    MonthForecast { spent_usd, assumed_usd, forecast_usd, budget_usd }: MonthForecast,
) -> AnyView {
    let is_over = budget_usd.is_some_and(|budget| forecast_usd > budget);
    let top = forecast_usd.max(budget_usd.unwrap_or_default());
    let figure = |name: &'static str, usd: Option<f64>, class: &'static str| {
        view! {
            <div>
                <dt class="text-muted">{name}</dt>
                <dd class="text-xl font-semibold tabular-nums">
                    {usd.map_or("None".to_owned(), text::dollars)}
                    {usd.map(|usd| bar(usd, top, class))}
                </dd>
            </div>
        }
    };
    let forecast_class = if is_over { "fill-red" } else { "fill-accent" };
    let verdict = match budget_usd {
        Some(_) if is_over => "At this pace the budget runs out before the month does.",
        Some(_) => "At this pace the month stays within its budget.",
        None => "You can set a monthly budget in Settings.",
    };
    let assumed = (assumed_usd > 0.0).then(|| {
        format!(
            " Budgets count unpriced tokens at a high price, which makes {} of this month so far.",
            text::dollars(assumed_usd)
        )
    });
    view! {
        <section aria-label="This month" class="card p-4">
            <dl class="grid gap-4 md:grid-cols-3">
                {figure("This month so far", Some(spent_usd), "fill-accent")}
                {figure("Forecast", Some(forecast_usd), forecast_class)}
                {figure("Monthly budget", budget_usd, "fill-control")}
            </dl>
            <p class="mt-3 text-muted">{verdict}{assumed}</p>
        </section>
    }
}

fn sums(
    SpendingReport { items, total, .. }: SpendingReport,
    by: SpendingGroup,
    left_out: usize,
) -> AnyView {
    if items.is_empty() {
        return view! { <Empty><p>"No agent worked on these days."</p></Empty> };
    }
    let tokens = |row: &SpendingRow| (row.input_tokens + row.output_tokens) as f64;
    let most_usd = items.iter().filter_map(|it| it.cost_usd).fold(0.0, f64::max);
    let most_tokens = items.iter().map(tokens).fold(0.0, f64::max);
    let row = |row: &SpendingRow, has_bars: bool| {
        let (input, output) = (text::grouped(row.input_tokens), text::grouped(row.output_tokens));
        let cost_bar =
            row.cost_usd.filter(|_| has_bars).map(|usd| bar(usd, most_usd, "fill-accent"));
        view! {
            <tr class="border-t *:px-2 *:py-2 *:align-top md:*:px-4">
                <th scope="row" class="text-left font-medium">{row.name.clone()}</th>
                <td>{text::capitalised(&row.cost_in_words())}{cost_bar}</td>
                <td>
                    {format!("{input} in, {output} out")}
                    {has_bars.then(|| bar(tokens(row), most_tokens, "fill-control"))}
                </td>
            </tr>
        }
    };
    let left_out =
        (left_out > 0).then(|| format!("The total and the export have {left_out} more."));
    view! {
        <div class="card">
            <table class="w-full table-fixed tabular-nums">
                <thead>
                    <tr class="text-left text-muted *:px-2 *:py-2 *:font-medium md:*:px-4">
                        <th class="md:w-1/4">{text::capitalised(by.into())}</th>
                        <th>"Cost"</th>
                        <th>"Tokens"</th>
                    </tr>
                </thead>
                <tbody>
                    {items.iter().map(|it| row(it, true)).collect_view()}
                </tbody>
                <tfoot class="font-medium">
                    {row(&SpendingRow { name: "Total".to_owned(), ..total }, false)}
                </tfoot>
            </table>
        </div>
        <p class="mt-2 text-muted">{left_out}</p>
    }
}

/// A bar from zero, which is full at `top`. The least amount above zero can still be seen.
fn bar(amount: f64, top: f64, class: &'static str) -> AnyView {
    let share = if amount > 0.0 { (100.0 * amount / top).clamp(0.5, 100.0) } else { 0.0 };
    view! {
        <svg width="100%" height="8" aria-hidden="true" class="mt-1">
            <rect width=format!("{share:.1}%") height="8" rx="2" class=class />
        </svg>
    }
}
