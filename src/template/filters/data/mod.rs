//! Filters that read and write YAML and JSON.

mod json;
mod yaml;

use minijinja::Environment;

pub fn register_filters(environment: &mut Environment) {
    json::register_filters(environment);
    yaml::register_filters(environment);
}
