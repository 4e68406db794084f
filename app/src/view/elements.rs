//! Makes an element from its tag, its children and its attributes.

use super::children::erased;
use leptos::{
    attr::any_attribute::AnyAttribute,
    html,
    prelude::{AddAnyAttr, AnyView, ElementChild},
    svg,
};
use std::borrow::Cow;

pub fn element(
    tag: &'static str,
    children: Option<AnyView>,
    attributes: Vec<AnyAttribute>,
) -> AnyView {
    macro_rules! made {
        ($element:expr $(, $children:expr)?) => {
            erased($element.add_any_attr(attributes)$(.child($children))?)
        };
    }
    // Only an element that has no end tag, or that is part of an SVG, needs a type of its own.
    match (tag, children) {
        ("img", _) => made!(html::img()),
        ("input", _) => made!(html::input()),
        ("circle", _) => made!(svg::circle()),
        ("line", _) => made!(svg::line()),
        ("path", _) => made!(svg::path()),
        ("rect", _) => made!(svg::rect()),
        ("g", Some(children)) => made!(svg::g(), children),
        ("svg", Some(children)) => made!(svg::svg(), children),
        ("svg:a", Some(children)) => made!(svg::a(), children),
        ("text", Some(children)) => made!(svg::text(), children),
        (_, Some(children)) => made!(html::custom(as_reported(tag)), children),
        (_, None) => made!(html::custom(as_reported(tag))),
    }
}

/// Leptos reuses an element only if its tag is as the browser reports it, which is in capitals.
fn as_reported(tag: &'static str) -> Cow<'static, str> {
    if cfg!(feature = "ssr") { tag.into() } else { tag.to_ascii_uppercase().into() }
}

/// Adds attributes to the outermost element of a component.
pub fn with_attributes(view: AnyView, attributes: Vec<AnyAttribute>) -> AnyView {
    erased(view.add_any_attr(attributes))
}
