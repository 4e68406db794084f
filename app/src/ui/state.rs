//! A state is always shown as an icon, a word and a colour together.

use super::{Icon, shapes};
use crate::view::*;
use contract::{RunStatus, TodoState, text::capitalised};

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Grey,
    Blue,
    Amber,
    Green,
    Red,
    Plum,
}

impl Tone {
    pub fn of(status: RunStatus) -> Self {
        match status {
            RunStatus::Queued | RunStatus::Skipped => Self::Grey,
            RunStatus::Running => Self::Blue,
            RunStatus::Waiting => Self::Amber,
            RunStatus::Completed => Self::Green,
            RunStatus::Failed => Self::Red,
            RunStatus::Aborted => Self::Plum,
        }
    }

    pub fn plain(self) -> &'static str {
        self.tinted().split_once(' ').map_or("", |(text, _)| text)
    }

    pub fn tinted(self) -> &'static str {
        match self {
            Self::Grey => "text-grey bg-grey-tint",
            Self::Blue => "text-blue bg-blue-tint",
            Self::Amber => "text-amber bg-amber-tint",
            Self::Green => "text-green bg-green-tint",
            Self::Red => "text-red bg-red-tint",
            Self::Plum => "text-plum bg-plum-tint",
        }
    }
}

#[component]
pub fn StatusIcon(status: RunStatus) -> AnyView {
    let shape = match status {
        RunStatus::Queued => shapes::CLOCK,
        RunStatus::Running => shapes::ARC,
        RunStatus::Waiting => shapes::PAUSE,
        RunStatus::Completed => shapes::TICK,
        RunStatus::Failed => shapes::CROSS,
        RunStatus::Aborted => shapes::STOP,
        RunStatus::Skipped => shapes::SKIP,
    };
    let class = if status == RunStatus::Running { "animate-spin" } else { "" };
    view! { <span class=Tone::of(status).plain()><Icon shape class /></span> }
}

#[component]
pub fn StatusBadge(
    status: RunStatus,
    #[prop(optional)] pill: bool,
    /// The run has completed, and nothing vouches for it.
    #[prop(optional)]
    is_unchecked: bool,
) -> AnyView {
    let (tone, icon, word) = match is_unchecked {
        true => (Tone::Amber, view! { <span><Icon shape=shapes::TICK /></span> }, "unchecked"),
        false => (Tone::of(status), view! { <StatusIcon status /> }, status.into()),
    };
    let class = if pill {
        format!("rounded-full px-2.5 py-1 {}", tone.tinted())
    } else {
        tone.plain().to_owned()
    };
    view! {
        <span
            class=format!("inline-flex items-center gap-1.5 font-medium whitespace-nowrap {class}")
        >
            {icon}
            {capitalised(word)}
        </span>
    }
}

#[component]
pub fn TodoStateIcon(state: TodoState, #[prop(optional)] with_word: bool) -> AnyView {
    let (tone, shape) = match state {
        TodoState::Empty => (Tone::Grey, shapes::RING),
        TodoState::Started => (Tone::Blue, shapes::HALF),
        TodoState::Blocked => (Tone::Amber, shapes::BARRED),
        TodoState::Completed => (Tone::Green, shapes::TICK),
    };
    view! {
        <span class=format!("inline-flex items-center gap-1.5 font-medium {}", tone.plain())>
            <Icon shape />
            <span class:sr-only=!with_word>{capitalised(state.into())}</span>
        </span>
    }
}
