//! Reads the parameters in the page's address.

use crate::{reactive::part, view::*};
use std::collections::HashMap;

/// The query parameters of the page's address. The router's own map is not used, because it decodes
/// each value twice.
pub fn parameters() -> Memo<HashMap<String, String>> {
    part(leptos_router::hooks::use_location().search, |search| {
        serde_urlencoded::from_str(search.trim_start_matches('?')).unwrap_or_default()
    })
}

/// One query parameter, or "" if it is missing.
pub fn query(name: &'static str) -> Memo<String> {
    part(parameters(), move |all| all.get(name).cloned().unwrap_or_default())
}

pub fn path_id() -> Memo<String> {
    part(leptos_router::hooks::use_params_map(), |params| params.get("id").unwrap_or_default())
}
