//! The commands. Each module defines its `Flags` and a `run_command` function.

mod ansible;
mod check;
pub mod compat;
pub mod completions;
mod diff;
mod expand;
mod explain;
mod find;
mod import;
mod init;
mod inventory;
mod lsp;
mod man;
mod net;
mod pillar;
mod rename;
mod render;
mod report;
mod show;
mod top;
mod tree;

use super::context::{CommandContext, CommandResult};

// `--help` lists the variants in this order, with their doc comments.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Write pillars, the node-class tree, addresses and node files
    Render(render::Flags),
    /// Print one node, or one of its parameters
    Show(show::Flags),
    /// Print every node, and the nodes of each class and application
    Inventory(inventory::Flags),
    /// Print which classes each node includes
    Tree(tree::Flags),
    /// Show networks and address owners, or edit the address locks
    Net(net::Flags),
    /// Write a starter inventory, or one for a Pharos lab
    Init(init::Flags),
    /// Write an inventory from an Ansible inventory or a CSV file
    Import(import::Flags),
    /// Print one template, expanded
    Expand(expand::Flags),
    /// Show the origin of a node's value or class
    Explain(explain::Flags),
    /// Show what a change does to pillars, addresses and node files
    Diff(diff::Flags),
    /// Find nodes, the lines that set or use a key, or an address's owner
    Find(find::Flags),
    /// Find every error and likely mistake, and write nothing
    Check(check::Flags),
    /// Rename a class or a key in every file, if nothing else changes
    Rename(rename::Flags),
    /// Write one offline HTML page of nodes, classes, networks and clusters
    Report(report::Flags),
    /// Run the language server for an editor, on stdin and stdout
    Lsp(lsp::Flags),
    /// Print a script that makes a shell complete commands, flags and names
    Completions(completions::Flags),
    /// Write a man page for each command
    Man(man::Flags),
    /// Print a node's pillar, or `_errors`, for Salt's cmd_json
    Pillar(pillar::Flags),
    /// Print the Salt states of each node, by environment
    Top(top::Flags),
    /// Print groups and host variables, as an Ansible inventory script does
    Ansible(ansible::Flags),
    /// Behave like reclass, reclass-salt or reclass-ansible
    Compat(compat::Flags),
}

pub fn run_command(context: &mut CommandContext, command: Command) -> CommandResult {
    context.allows_opaque_values = matches!(
        command,
        Command::Tree(_)
            | Command::Explain(_)
            | Command::Diff(_)
            | Command::Find(_)
            | Command::Check(_)
            | Command::Rename(_)
            | Command::Report(_)
            | Command::Lsp(_)
            | Command::Completions(_)
    );
    match command {
        Command::Render(flags) => render::run_command(context, flags),
        Command::Show(flags) => show::run_command(context, flags),
        Command::Inventory(flags) => inventory::run_command(context, flags),
        Command::Tree(flags) => tree::run_command(context, flags),
        Command::Net(flags) => net::run_command(context, flags),
        Command::Import(flags) => import::run_command(context, flags),
        Command::Init(flags) => init::run_command(context, flags),
        Command::Expand(flags) => expand::run_command(context, flags),
        Command::Explain(flags) => explain::run_command(context, flags),
        Command::Diff(flags) => diff::run_command(context, flags),
        Command::Find(flags) => find::run_command(context, flags),
        Command::Check(flags) => check::run_command(context, flags),
        Command::Rename(flags) => rename::run_command(context, flags),
        Command::Report(flags) => report::run_command(context, flags),
        Command::Lsp(flags) => lsp::run_command(context, flags),
        Command::Completions(flags) => completions::run_command(context, flags),
        Command::Man(flags) => man::run_command(context, flags),
        Command::Pillar(flags) => pillar::run_command(context, flags),
        Command::Top(flags) => top::run_command(context, flags),
        Command::Ansible(flags) => ansible::run_command(context, flags),
        Command::Compat(flags) => compat::run_command(context, flags),
    }
}
