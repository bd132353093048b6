use std::path::Path;
use std::sync::Arc;

use super::{Catalog, EntityKind};
use crate::diagnostic::{Code, Result};
use crate::engine::settings::Settings;
use crate::tests::memory_file_system::MemoryFileSystem;
use crate::value::workspace::Workspace;

const ROOT_DIRECTORY: &str = "/catalog";

struct Fixture {
    workspace: Workspace,
    settings: Settings,
}

impl Fixture {
    /// Creates a directory in which each of `paths` contains `content`.
    fn new(paths: &[&str], content: &str) -> Self {
        let root = Path::new(ROOT_DIRECTORY);
        let mut file_system = MemoryFileSystem::default();
        for path in paths {
            file_system.add_file(&root.join(path), content.as_bytes());
        }
        Self { workspace: Workspace::new(Arc::new(file_system)), settings: Settings::new(root) }
    }

    fn open_catalog(&self, kind: EntityKind) -> Result<Catalog<'_>> {
        let file_system = self.workspace.get_file_system().clone();
        Catalog::open(&self.workspace, &self.settings, file_system, ROOT_DIRECTORY.into(), kind)
    }

    fn list_names(&self, kind: EntityKind) -> Vec<&str> {
        self.open_catalog(kind).unwrap().iter_names().collect()
    }
}

#[test]
fn class_names_are_dotted_paths_without_init() {
    let fixture = Fixture::new(&["role/web.yaml", "role/init.yml", "base.yml"], "");
    assert_eq!(fixture.list_names(EntityKind::Class), ["base", "role", "role.web"]);
}

#[test]
fn node_names_include_directories_only_when_composed() {
    let mut fixture = Fixture::new(&["north/web.yml", "_old/db.yml"], "");
    assert_eq!(fixture.list_names(EntityKind::Node), ["db", "web"]);
    fixture.settings.compose_node_name = true;
    assert_eq!(fixture.list_names(EntityKind::Node), ["db", "north.web"]);
}

#[test]
fn hidden_and_non_yaml_files_are_skipped() {
    let fixture = Fixture::new(&["a.yml", ".#a.yml", "._a.yml", ".git/b.yml", "c.yml.j2", "README.md"], "");
    assert_eq!(fixture.list_names(EntityKind::Class), ["a"]);
}

#[test]
fn template_shadows_plain_file_in_a_templated_model() {
    let mut fixture = Fixture::new(&["a.yml", "a.yml.j2"], "");
    fixture.settings.model.pdf = Some("/pod.yaml".into());
    let catalog = fixture.open_catalog(EntityKind::Class).unwrap();
    assert_eq!(catalog.get_entries().iter().map(|entry| entry.path).collect::<Vec<_>>(), ["a.yml.j2"]);
}

#[test]
fn duplicate_names_are_rejected() {
    let fixture = Fixture::new(&["a.yml", "a/init.yml"], "");
    let errors = fixture.open_catalog(EntityKind::Class).err().unwrap();
    assert_eq!(errors[0].code, Code::DuplicateName);
}

#[test]
fn prefix_search_returns_a_contiguous_range() {
    let fixture = Fixture::new(&["a.yml", "b/x.yml", "b/y.yml", "c.yml"], "");
    assert_eq!(fixture.open_catalog(EntityKind::Class).unwrap().find_by_prefix("b."), 1..3);
}

#[test]
fn entity_id_is_stable_within_a_catalog_and_differs_between_catalogs() {
    let fixture = Fixture::new(&["a.yml"], "");
    let first_catalog = fixture.open_catalog(EntityKind::Class).unwrap();
    let second_catalog = fixture.open_catalog(EntityKind::Class).unwrap();
    let entity_id = first_catalog.load_entity(0).unwrap().id;
    assert_eq!(first_catalog.load_entity(0).unwrap().id, entity_id);
    assert_ne!(second_catalog.load_entity(0).unwrap().id, entity_id);
    assert_ne!(second_catalog.id, first_catalog.id);
}

#[test]
fn each_leading_dot_of_an_include_removes_one_name_component() {
    let fixture = Fixture::new(&["a/b/c.yml"], "classes: [.x, ..y, absolute]");
    let entity = fixture.open_catalog(EntityKind::Class).unwrap().load_entity(0).unwrap();
    let names: Vec<_> = entity.includes.iter().map(|include| include.name.as_str()).collect();
    assert_eq!(names, ["a.b.x", "a.y", "absolute"]);
}
