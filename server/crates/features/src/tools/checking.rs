//! Checks arguments for a tool of the model runtime that is known only by its name.

use super::{files, of_server, teamwork};
use contract::Scope;
use mcp_client::Router;
use rules::{arguments::check_arguments, definitions::Config, tool_names};
use serde_json::{Map, Value};

/// Returns the arguments as the tool would get them, or says what is wrong with them. Those of a
/// tool that cannot be found just now pass, since the agent's loop checks each call again.
///
/// This may wait for an MCP server, so the caller must hold no transaction.
pub async fn check_call(
    router: &Router,
    config: &Config,
    tool: &str,
    arguments: &Map<String, Value>,
) -> Result<Map<String, Value>, String> {
    let served = Scope::SERVERS.into_iter().flat_map(|(server, _)| of_server(server));
    let mut own = served.chain(files::TOOLS.iter()).chain(teamwork::TOOLS.iter());
    if let Some(spec) = own.find(|spec| spec.name == tool) {
        return spec.check(arguments);
    }
    match outside_schema(router, config, tool).await {
        Some(schema) => check_arguments(&schema, arguments),
        None => Ok(arguments.clone()),
    }
}

async fn outside_schema(router: &Router, config: &Config, tool: &str) -> Option<Value> {
    let name = tool_names::server_of(tool)?;
    let server = router.reach(name, config.mcp_servers.get(name)?).await.ok()?;
    let found = server.tools.iter().find(|it| tool_names::full_name(name, &it.name) == tool)?;
    Some(found.schema.clone().into())
}

#[cfg(test)]
mod tests {
    use crate::tools::teamwork;
    use serde_json::{Value, json};

    fn dispatch(subtask: Value) -> Result<Value, String> {
        let spec = teamwork::TOOLS.iter().find(|spec| spec.name == "dispatch").unwrap();
        let sent = json!({"subtasks": json!([subtask]).to_string()});
        let checked = spec.check(sent.as_object().unwrap())?;
        let parsed: Value = spec.parse(sent.as_object().unwrap().clone())?;
        // The gates see the checked arguments, so the tool must get the same.
        assert_eq!(parsed["dispatch"], Value::from(checked));
        Ok(parsed["dispatch"]["subtasks"][0].clone())
    }

    #[test]
    fn a_list_in_a_text_is_read_at_any_depth_and_a_misspelt_argument_is_named() {
        let with =
            |key: &str| json!({"id": "c", "agent_type": "t", "task": "Go", key: r#"["a","b"]"#});
        assert_eq!(dispatch(with("depends_on")).unwrap()["depends_on"], json!(["a", "b"]));
        let mistake = dispatch(with("dependsOn")).unwrap_err();
        assert!(mistake.contains("no argument dependsOn. Did you mean depends_on?"), "{mistake}");
    }
}
