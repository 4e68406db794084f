//! Expands Leptos's view syntax to calls of the functions in `app::view`, which explains why.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use rstml::{
    Infallible,
    node::{KeyedAttribute, Node, NodeAttribute, NodeElement},
};
use syn::{Error, Expr, Result, Stmt, spanned::Spanned};

/// Makes an `AnyView`. It takes elements, components, quoted text and blocks.
///
/// Beside plain attributes, an element takes `on:event`, `class:name`, `class=("name", is_on)`,
/// `prop:flag`, `inner_html` and `node_ref`. A component passes `attr:name` and `on:event` to its
/// element. A link inside an SVG is written `<svg:a>`.
#[proc_macro]
pub fn view(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let view = rstml::parse2(input.into()).and_then(|nodes| siblings(&nodes));
    view.unwrap_or_else(Error::into_compile_error).into()
}

fn siblings(nodes: &[Node]) -> Result<TokenStream> {
    Ok(match &nodes.iter().map(node).collect::<Result<Vec<_>>>()?[..] {
        [only] => only.clone(),
        all => quote!(crate::view::siblings(vec![#(#all),*])),
    })
}

fn node(node: &Node) -> Result<TokenStream> {
    let content = match node {
        Node::Element(it) if it.name().to_string().contains(char::is_uppercase) => {
            return component(it);
        }
        Node::Element(it) => return element(it),
        Node::Text(text) => text.to_token_stream(),
        Node::Block(block) => match block.try_block().map(|it| &it.stmts[..]) {
            Some([Stmt::Expr(only, None)]) => only.to_token_stream(),
            _ => block.to_token_stream(),
        },
        other => return Err(Error::new(other.span(), "put text in quotation marks")),
    };
    Ok(quote_spanned!(node.span()=> crate::view::IntoAny::into_any(#content)))
}

fn element(element: &NodeElement<Infallible>) -> Result<TokenStream> {
    let (tag, mut given) = (element.name().to_string(), attributes_of(element)?);
    // A class that is switched on must come after the attribute that would overwrite it.
    given.sort_by_key(|it| class_switch(it).is_some());
    let attributes = given.into_iter().map(attribute);
    let children = match &element.children[..] {
        [] => quote!(None),
        nodes => siblings(nodes).map(|it| quote!(Some(#it)))?,
    };
    Ok(quote!(crate::view::element(#tag, #children, vec![#(#attributes),*])))
}

fn component(component: &NodeElement<Infallible>) -> Result<TokenStream> {
    let (name, given) = (component.name(), attributes_of(component)?);
    let (passed_on, props): (Vec<_>, Vec<_>) =
        given.into_iter().partition(|it| it.key.to_string().contains(':'));
    let props = props.into_iter().map(|prop| {
        let key = &prop.key;
        let value = prop.value().map_or(key.to_token_stream(), Expr::to_token_stream);
        quote!(.#key(#value))
    });
    let children = match &component.children[..] {
        [] => quote!(),
        nodes => siblings(nodes).map(|it| quote!(.children(Box::new(move || #it))))?,
    };
    let view = quote!(::leptos::component::component_view(
        #name,
        ::leptos::component::component_props_builder(&#name) #(#props)* #children .build(),
    ));
    if passed_on.is_empty() {
        return Ok(view);
    }
    let attributes = passed_on.into_iter().map(attribute);
    Ok(quote!(crate::view::with_attributes(#view, vec![#(#attributes),*])))
}

fn attributes_of(element: &NodeElement<Infallible>) -> Result<Vec<&KeyedAttribute>> {
    let all = element.attributes().iter().map(|attribute| match attribute {
        NodeAttribute::Attribute(keyed) => Ok(keyed),
        NodeAttribute::Block(block) => Err(Error::new(block.span(), "give this attribute a name")),
    });
    all.collect()
}

fn attribute(attribute: &KeyedAttribute) -> TokenStream {
    let (key, span) = (attribute.key.to_string().replace("r#", ""), attribute.span());
    let name = key.strip_prefix("attr:").unwrap_or(&key);
    let given = attribute.value().map_or(quote!(true), Expr::to_token_stream);
    let value_of = |given| quote_spanned!(span=> crate::view::IntoValue::into_value(#given));
    if let Some((class, is_on)) = class_switch(attribute) {
        let is_on = value_of(is_on);
        return quote!(crate::view::class_switch(#class, #is_on));
    }
    let value = value_of(given.clone());
    match name.split_once(':') {
        Some(("on", event)) => {
            let event = format_ident!("{event}", span = span);
            quote!(crate::view::listener(::leptos::ev::#event, #given))
        }
        Some(("prop", name)) => quote!(crate::view::flag_property(#name, #value)),
        _ if name == "node_ref" => quote!(crate::view::node_ref(#given)),
        _ => quote!(crate::view::attribute(#name, #value)),
    }
}

/// Returns the class and its condition, if the attribute switches one class on and off.
fn class_switch(attribute: &KeyedAttribute) -> Option<(TokenStream, TokenStream)> {
    match (attribute.key.to_string().strip_prefix("class")?, attribute.value()?) {
        ("", Expr::Tuple(pair)) => {
            Some((pair.elems.first()?.to_token_stream(), pair.elems.last()?.to_token_stream()))
        }
        (rest, is_on) => Some((rest.strip_prefix(':')?.to_token_stream(), is_on.to_token_stream())),
    }
}
