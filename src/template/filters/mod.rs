//! The filters and tests of Jinja2, Ansible and Pharos, and those for subnets.

mod address;
mod ansible;
mod data;
mod jinja;
mod operands;
mod patterns;
mod subnets;

use minijinja::Environment;

use super::runtime::errors::{RaisedError, create_error};
use super::runtime::types::JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    jinja::register_filters(environment);
    environment.add_function("raise", |message: String| {
        Err::<JinjaValue, _>(create_error(message).with_source(RaisedError))
    });
    address::register_filters(environment);
    subnets::register_filters(environment);
    ansible::register_filters(environment);
    data::register_filters(environment);
    patterns::register_filters(environment);
}
