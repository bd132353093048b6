//! Generates the inventories of `init` (an example k3s cluster, or one for a Pharos lab) and of `import`.

pub mod import;
mod lab;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bumpalo::Bump;

pub use lab::create_lab_scaffold;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::value::Value;
use crate::value::encode::Encoder;
use crate::value::reserved_keys;

/// Expands to `(path, content)` pairs for files in `files/`.
macro_rules! include_files {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("files/", $path)))),*] };
}

const COMMON_FILES: [(&str, &str); 6] = include_files![
    "reclass-config.yml",
    "classes/netplan.yml",
    "classes/k3s/init.yml",
    "classes/k3s/prime.yml",
    "classes/k3s/server.yml",
    "classes/k3s/agent.yml",
];
const DHCP_CLASS_PATH: &str = "classes/dhcp.yml";
const MAP_PATH: &str = "net_maps/lab.yml";

/// An inventory that is not written yet.
#[derive(Default)]
pub struct Scaffold {
    files: Vec<(String, Vec<u8>)>,
    pub node_count: usize,
    pub warnings: Diagnostics,
}

/// Returns an inventory with one server and one agent on one network.
pub fn create_example_scaffold() -> Scaffold {
    let arena = &Bump::new();
    let mut scaffold = Scaffold::new(
        arena,
        &[(reserved_keys::K3S, Value::new_map(arena, [("network", Value::String("lan"))]))],
    );
    scaffold.add_text_file(MAP_PATH, include_str!("files/net_maps/lab.yml"));
    scaffold.add_text_file(DHCP_CLASS_PATH, include_str!("files/classes/dhcp.yml"));
    scaffold.add_node(arena, "server1", &["k3s.prime"], &[]);
    scaffold.add_node(arena, "agent1", &["k3s.agent"], &[]);
    scaffold
}

impl Scaffold {
    /// `site_parameters` are written to `classes/site.yml`.
    fn new<'b>(arena: &'b Bump, site_parameters: &[(&'b str, Value<'b>)]) -> Self {
        let files =
            COMMON_FILES.iter().map(|(path, text)| (path.to_string(), text.as_bytes().to_vec())).collect();
        let mut scaffold = Self { files, node_count: 0, warnings: Diagnostics::default() };
        let site =
            Value::new_map(arena, [("parameters", Value::new_map(arena, site_parameters.iter().copied()))]);
        scaffold.add_yaml_file("classes/site.yml", "# Which network of net_maps/ is used for what.\n", site);
        scaffold
    }

    fn add_yaml_file(&mut self, path: &str, comment: &str, document: Value) {
        self.files.push((
            path.to_owned(),
            [comment.as_bytes(), &Encoder::Yaml.to_bytes(document.reveal_secrets())].concat(),
        ));
    }

    fn add_text_file(&mut self, path: &str, text: &str) {
        self.files.push((path.to_owned(), text.into()));
    }

    fn add_node(&mut self, arena: &Bump, name: &str, classes: &[&str], parameters: &[(&str, Value)]) {
        let mut sections = vec![("classes", Value::new_string_list(arena, classes.iter().copied()))];
        if !parameters.is_empty() {
            sections.push(("parameters", Value::new_map(arena, parameters.iter().copied())));
        }
        self.add_yaml_file(&format!("nodes/{name}.yml"), "", Value::new_map(arena, sections));
        self.node_count += 1;
    }

    /// Writes the files into `directory`. Fails if one of their top-level paths is a file or a
    /// non-empty directory. On a write error, it removes the files that it created.
    pub fn write_files(&self, directory: &Path) -> Result<()> {
        let top_level_names = self.files.iter().filter_map(|(path, _)| path.split('/').next());
        if let Some(path) = top_level_names.map(|name| directory.join(name)).find(|path| is_occupied(path)) {
            let error =
                Diagnostic::new_error(Code::OutputFolder, format!("{} already exists", path.display()));
            return Err(error
                .with_help("`init` never adds to an inventory; choose another directory")
                .into());
        }
        let mut created_paths = Vec::new();
        for (relative_path, content) in &self.files {
            let path = directory.join(relative_path);
            if let Err(error) = write_new_file(&path, content, &mut created_paths) {
                remove_created_files(directory, &created_paths);
                return Err(Diagnostic::from_io_error("write", &path, error).into());
            }
        }
        Ok(())
    }
}

/// Whether `path` exists and is not an empty directory.
fn is_occupied(path: &Path) -> bool {
    match fs::read_dir(path) {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => path.symlink_metadata().is_ok(),
    }
}

/// Appends `path` to `created_paths` as soon as the file exists, even if the write then fails.
fn write_new_file(path: &Path, content: &[u8], created_paths: &mut Vec<PathBuf>) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    let mut file = File::create_new(path)?;
    created_paths.push(path.to_owned());
    file.write_all(content)
}

/// Removes `paths`, and their parent directories below `directory` that become empty. Ignores errors.
fn remove_created_files(directory: &Path, paths: &[PathBuf]) {
    for path in paths {
        let _ = fs::remove_file(path);
        for ancestor in path.ancestors().skip(1).take_while(|ancestor| *ancestor != directory) {
            let _ = fs::remove_dir(ancestor);
        }
    }
}
