//! Python's data model on MiniJinja's values, shared by methods, operators and filters.

pub mod address;
pub mod arguments;
pub mod containers;
pub mod convert;
pub mod dates;
pub mod encrypted;
pub mod errors;
pub mod numbers;
pub mod ordering;
pub mod strings;
pub mod traversal;
pub mod types;
