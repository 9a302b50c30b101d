//! The OpenRPC document, generated from the table of methods.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::methods::schemas;
use crate::{METHODS, PROTOCOL};

/// Describes every method. `x-roles` says who may call it, and `x-notification` what a subscription sends.
pub fn openrpc() -> Value {
    let mut generator = SchemaSettings::draft07()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let mut methods = Vec::new();
    for (method, (params, output)) in METHODS.iter().zip(schemas(&mut generator)) {
        let mut entry = json!({
            "name": method.name,
            "summary": method.summary.trim(),
            "paramStructure": "by-name",
            "params": descriptors(&params),
            "result": {"name": "result", "schema": output},
            "x-roles": method.roles,
        });
        if let Some((notification, unsubscribe)) = method.stream {
            let id = json!({"name": "subscription", "required": true, "schema": {"type": "integer"}});
            entry["result"] = id.clone();
            entry["x-notification"] = json!({"name": notification, "schema": output});
            methods.push(json!({
                "name": unsubscribe,
                "summary": format!("Ends what `{}` began.", method.name),
                "paramStructure": "either",
                "params": [id],
                "result": {"name": "ended", "schema": {"type": "boolean"}},
                "x-roles": method.roles,
            }));
        }
        methods.push(entry);
    }
    json!({
        "openrpc": "1.3.2",
        "info": {"title": "tomod", "version": PROTOCOL.to_string()},
        "methods": methods,
        "components": {"schemas": generator.take_definitions(true)},
    })
}

/// One descriptor for each field, the required ones first as OpenRPC demands.
fn descriptors(params: &Schema) -> Vec<Value> {
    let params = params.as_value();
    let is_required = |name: &str| params["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
    let mut fields: Vec<_> = params["properties"].as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| !is_required(name));
    fields
        .into_iter()
        .map(|(name, schema)| json!({"name": name, "required": is_required(name), "schema": schema}))
        .collect()
}
