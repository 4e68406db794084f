//! Counts a job's tokens as it goes, and prices them.

use contract::{EventBody, Price, Usage};

pub const BYTES_PER_TOKEN: u64 = 4;
/// Stands in for a price that is not set, so that a limit on cost acts too early and not too late.
pub const CAUTIOUS_PRICE: Price = Price::new(15.0, 75.0);
/// What an attempt is expected to cost until its agent has completed one.
pub const ASSUMED_USD: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charge {
    pub usage: Usage,
    /// The amount that counts against limits. It is the cost as far as that is known, and the other
    /// tokens at [`CAUTIOUS_PRICE`].
    pub charged_usd: f64,
}

impl Charge {
    /// A cost that the provider reported wins over the price.
    pub fn of(usage: Usage, price: Option<Price>) -> Self {
        let cost_usd = usage.cost_usd.or(price.map(|price| price.of(&usage)));
        let charged_usd = cost_usd.unwrap_or(CAUTIOUS_PRICE.of(&usage));
        Self { usage: Usage { cost_usd, ..usage }, charged_usd }
    }

    fn plus(self, other: Self) -> Self {
        let (one, two) = (self.usage, other.usage);
        let usage = Usage {
            input_tokens: one.input_tokens.saturating_add(two.input_tokens),
            output_tokens: one.output_tokens.saturating_add(two.output_tokens),
            cache_read_tokens: one.cache_read_tokens.saturating_add(two.cache_read_tokens),
            cache_write_tokens: one.cache_write_tokens.saturating_add(two.cache_write_tokens),
            cost_usd: one.cost_usd.zip(two.cost_usd).map(|(one, two)| rounded(one + two)),
            estimated: one.estimated || two.estimated,
        };
        Self { usage, charged_usd: self.charged_usd + other.charged_usd }
    }
}

/// Returns the usage of a call of which only the sizes are known.
pub fn estimate(read_bytes: u64, written_bytes: u64) -> Usage {
    let [input, output] = [read_bytes, written_bytes].map(|it| it.div_ceil(BYTES_PER_TOKEN));
    Usage { estimated: true, ..Usage::new(input, output) }
}

/// Counts one job's tokens. Those that the runtime has not reported are estimated from the text.
/// Each call to the model reads the whole conversation again, which is most of what an agent with
/// tools costs.
#[derive(Clone, Debug)]
pub struct Meter {
    price: Option<Price>,
    /// What the job costs, whatever its tokens.
    fee: Option<f64>,
    total: Option<Usage>,
    reported: Option<Charge>,
    /// Bytes read and written since the last report.
    unreported: (u64, u64),
    conversation_bytes: u64,
    /// The model is in a call whose input has already been counted.
    is_writing: bool,
    /// The runtime reports every call before its tool calls, even one that is cut off. It prices
    /// each call too, so one that comes with no cost has no price.
    reports_first: bool,
}

impl Meter {
    pub fn new(prompt_bytes: usize, price: Option<Price>) -> Self {
        let bytes = prompt_bytes as u64;
        Self {
            price,
            fee: None,
            total: None,
            reported: None,
            unreported: (bytes, 0),
            conversation_bytes: bytes,
            is_writing: true,
            reports_first: false,
        }
    }

    pub fn with_fee(self, fee: Option<f64>) -> Self {
        Self { fee, ..self }
    }

    pub fn reporting_first(mut self, reports_first: bool) -> Self {
        if reports_first {
            (self.unreported, self.is_writing) = ((0, 0), false);
        }
        Self { reports_first, ..self }
    }

    pub fn observe(&mut self, event: &EventBody) {
        match event {
            EventBody::ToolCall { .. } if self.reports_first => {}
            EventBody::Text { text }
            | EventBody::Reasoning { text }
            | EventBody::ToolCall { name: text, .. } => {
                if !std::mem::replace(&mut self.is_writing, true) {
                    self.unreported.0 = self.unreported.0.saturating_add(self.conversation_bytes);
                }
                self.write(text);
            }
            EventBody::ToolResult { arguments, output, .. } => {
                if self.unreported != (0, 0) {
                    self.write(arguments);
                }
                self.conversation_bytes =
                    self.conversation_bytes.saturating_add(output.len() as u64);
                self.is_writing = false;
            }
            EventBody::Usage { usage, .. } => {
                let price = self.price.filter(|_| !self.reports_first);
                self.reported = Some(self.with_reported(Charge::of(*usage, price)));
                self.unreported = (0, 0);
                let tokens = usage.all_input_tokens().saturating_add(usage.output_tokens);
                self.conversation_bytes = tokens.saturating_mul(BYTES_PER_TOKEN);
            }
            EventBody::ToolArguments { .. }
            | EventBody::Error { .. }
            | EventBody::Note { .. }
            | EventBody::Steer { .. }
            | EventBody::SteerApplied { .. }
            | EventBody::File(_)
            | EventBody::Unknown { .. } => {}
        }
    }

    fn write(&mut self, text: &str) {
        self.unreported.1 += text.len() as u64;
        self.conversation_bytes = self.conversation_bytes.saturating_add(text.len() as u64);
    }

    fn with_reported(&self, charge: Charge) -> Charge {
        self.reported.map_or(charge, |earlier| earlier.plus(charge))
    }

    /// Sets the runtime's own total, which replaces everything that was counted here.
    pub fn set_total(&mut self, total: Option<Usage>) {
        self.total = total;
    }

    /// Counts the call that was under way when the job was cut off. A runtime's total leaves that
    /// call out, and it may have written nothing yet.
    pub fn cut_off(&mut self) {
        if !self.reports_first && !std::mem::replace(&mut self.is_writing, true) {
            self.unreported.0 = self.unreported.0.saturating_add(self.conversation_bytes);
        }
        if self.unreported != (0, 0) && self.reported.is_some() {
            self.total = None;
        }
    }

    pub fn bill(&self) -> Charge {
        let counted = match (self.reported, self.unreported) {
            (Some(reported), (0, 0)) => reported,
            (None, (0, 0)) => Charge::of(Usage::new(0, 0), self.price),
            (_, (read, written)) => {
                self.with_reported(Charge::of(estimate(read, written), self.observed_price()))
            }
        };
        let has_same_tokens = |total: &Usage| {
            Usage { cost_usd: None, ..counted.usage } == Usage { cost_usd: None, ..*total }
        };
        // The calls may each have come with a cost, though the total has none.
        let total = self.total.filter(|total| total.cost_usd.is_some() || !has_same_tokens(total));
        let charge = total.map_or(counted, |total| Charge::of(total, self.price));
        let with_fee = |fee| Charge::of(Usage { cost_usd: Some(fee), ..charge.usage }, None);
        self.fee.map_or(charge, with_fee)
    }

    /// With no price set, the costs that the provider has reported so far give one.
    fn observed_price(&self) -> Option<Price> {
        self.price.or_else(|| {
            let usage = self.reported?.usage;
            let share = usage.cost_usd? / CAUTIOUS_PRICE.of(&usage).max(f64::MIN_POSITIVE);
            let share = share.min(1e3);
            Some(Price::new(CAUTIOUS_PRICE.input * share, CAUTIOUS_PRICE.output * share))
        })
    }
}

/// Returns what is left of a limit. It is rounded, so that three prices of 0.1 fit a limit of 0.3.
pub fn remaining(max: f64, charged: f64) -> f64 {
    rounded(max - charged)
}

fn rounded(usd: f64) -> f64 {
    (usd * 1e9).round() / 1e9
}

/// Whether another job may begin. A job with a known fee begins only if the whole fee fits.
pub fn can_afford(max: f64, charged: f64, fee: Option<f64>) -> bool {
    fee.map_or(charged == 0.0 || charged < max, |fee| fee <= remaining(max, charged))
}

/// Returns the sentence to add wherever a limit acts on tokens that had no price.
pub fn no_price_note() -> String {
    let Price { input, output, .. } = CAUTIOUS_PRICE;
    format!(
        "Tokens with no price count as ${input} in and ${output} out for a million: set prices in \
         Settings."
    )
}
