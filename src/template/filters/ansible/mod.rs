//! The deterministic filters and tests of ansible-core.

mod dicts;
mod lists;
mod logic;
mod numbers;
mod paths;
mod strings;
mod urls;
mod versions;

use minijinja::Environment;

pub fn register_filters(environment: &mut Environment) {
    dicts::register_filters(environment);
    lists::register_filters(environment);
    logic::register_filters(environment);
    numbers::register_filters(environment);
    paths::register_filters(environment);
    strings::register_filters(environment);
    urls::register_filters(environment);
    versions::register_tests(environment);
}
