//! Converts rendered nodes into the formats that Salt, Ansible and reclass's commands define.

pub mod ansible;
mod ansible_groups;
pub mod reclass;
pub mod salt;
