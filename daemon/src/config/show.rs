//! Settings as they are shown: defaults filled in, secrets masked.

use serde_json::Value;

use super::edit::key_parts;
use super::{Config, ConfigError};
use crate::model::suggestion;

/// The value at a dotted `key`, or everything, as JSON and as YAML.
pub fn show(config: &Config, key: Option<&str>) -> Result<(Value, String), ConfigError> {
    let failed = |cause: &dyn std::fmt::Display| ConfigError(format!("cannot show the config: {cause}"));
    let mut value = serde_json::to_value(config).map_err(|error| failed(&error))?;
    for part in key.map(key_parts).unwrap_or_default() {
        value = value.get_mut(part).map(Value::take).ok_or_else(|| {
            let names: Vec<_> = value.as_object().into_iter().flat_map(|map| map.keys().map(String::as_str)).collect();
            let hint = if names.is_empty() { "nothing is set there".into() } else { suggestion(part, &names) };
            ConfigError(format!("unknown key `{part}`; {hint}"))
        })?;
    }
    drop_unset(&mut value);
    let yaml = serde_saphyr::to_string(&value).map_err(|error| failed(&error))?;
    Ok((value, yaml))
}

fn drop_unset(value: &mut Value) {
    if let Value::Object(map) = value {
        map.retain(|_, value| !value.is_null());
        map.values_mut().for_each(drop_unset);
    }
}
