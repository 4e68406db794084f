//! The components of Leptos that the pages use, each compiled once.

use super::children::{IntoAny, either, erased};
use leptos::{
    component,
    prelude::{AnyView, ArcMemo, Children, Get, Suspend, TextProp, ViewFn},
};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

pub struct Condition(Box<dyn Fn() -> bool + Send + Sync>);

impl<F: Fn() -> bool + Send + Sync + 'static> From<F> for Condition {
    fn from(holds: F) -> Self {
        Self(Box::new(holds))
    }
}

#[component]
pub fn Show(
    #[prop(into)] when: Condition,
    #[prop(optional, into)] fallback: ViewFn,
    children: Box<dyn Fn() -> AnyView + Send + Sync>,
) -> AnyView {
    let holds = ArcMemo::new(move |_| when.0());
    let draw = move || match holds.get() {
        true => either(true, children()),
        false => either(false, fallback.run()),
    };
    draw.into_any()
}

/// The hash of an item's key, and what draws the item.
type Row = (u64, Box<dyn FnOnce() -> AnyView + Send>);

/// Draws each item once, and keeps its view for as long as its key is among the items.
#[component]
pub fn For<Each, Items, Item, KeyOf, Key, Draw, Drawn>(
    each: Each,
    key: KeyOf,
    children: Draw,
) -> AnyView
where
    Each: Fn() -> Items + Send + 'static,
    Items: IntoIterator<Item = Item>,
    Item: Send + 'static,
    KeyOf: Fn(&Item) -> Key + Send + 'static,
    Key: Hash,
    Draw: Fn(Item) -> Drawn + Clone + Send + 'static,
    Drawn: IntoAny,
{
    let row = move |item: Item| -> Row {
        let (hasher, draw) = (BuildHasherDefault::<DefaultHasher>::default(), children.clone());
        (hasher.hash_one(key(&item)), Box::new(move || draw(item).into_any()))
    };
    keyed(Box::new(move || each().into_iter().map(&row).collect()))
}

fn keyed(each: Box<dyn Fn() -> Vec<Row> + Send>) -> AnyView {
    use leptos::control_flow::For;
    erased(leptos::view! { <For each key=|row| row.0 children=|row| row.1() /> })
}

/// A form whose fields go into the page's address.
#[component]
pub fn Form(#[prop(into)] action: String, children: Children) -> AnyView {
    use leptos_router::components::Form;
    erased(leptos::view! { <Form action children /> })
}

#[component]
pub fn Title(#[prop(into)] text: TextProp) -> AnyView {
    use leptos_meta::Title;
    erased(leptos::view! { <Title text /> })
}

/// On the server, a transition draws its children on trial before it renders them, to find their
/// resources. A trial does not wait, so it passes this view by.
pub fn drawn_once(draw: Box<dyn FnOnce() -> AnyView + Send>) -> AnyView {
    if cfg!(not(feature = "ssr")) {
        return draw();
    }
    erased(Suspend::new(async {
        leptos::task::tick().await;
        draw()
    }))
}

/// Keeps showing its children while their resources load again.
#[component]
pub fn Transition(children: Children) -> AnyView {
    use leptos::suspense::Transition;
    erased(leptos::view! { <Transition>{children()}</Transition> })
}
