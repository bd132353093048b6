//! Jinja2's filters, tests and global functions, where the engine's are missing or differ.

mod attributes;
mod escaping;
mod globals;
mod numbers;
mod predicates;
mod sequences;
mod sorting;
mod strings;
mod wordwrap;

use minijinja::Environment;

pub fn register_filters(environment: &mut Environment) {
    escaping::register_filters(environment);
    globals::register_functions(environment);
    numbers::register_filters(environment);
    predicates::register_tests(environment);
    sequences::register_filters(environment);
    sorting::register_filters(environment);
    strings::register_filters(environment);
}
