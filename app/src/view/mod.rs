//! Leptos's prelude, with views that all have one type.
//!
//! Leptos gives each view a type of its own, and compiles its renderer again for each. Its own
//! remedy is a compiler flag, which `cargo install` cannot be given by a repository. So here each
//! child, attribute and closure is boxed at once, and Leptos is compiled for a few types only.

mod attributes;
mod children;
mod components;
mod effect;
mod elements;
mod memo;

pub use attributes::{IntoValue, attribute, class_switch, flag_property, listener, node_ref};
pub use children::{IntoAny, either, siblings};
pub use components::{For, Form, Show, Title, Transition, drawn_once};
pub use effect::Effect;
pub use elements::{element, with_attributes};
pub use leptos::prelude::*;
pub use memo::Memo;
pub use view_macro::view;
