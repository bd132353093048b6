//! Writes a verified rename. Each file is replaced or moved atomically, so an interruption loses no content.

use std::fs;
use std::path::Path;

use super::{FileEdit, FileMove, RenamePlan, create_refusal};
use crate::diagnostic::{Diagnostic, Result};
use crate::util::atomic_write::StagedFile;
use crate::util::directory_lock::DirectoryLock;

const BYTE_ORDER_MARK: &str = "\u{feff}";

impl RenamePlan {
    /// Applies the plan to the disk. Every file that stays in place is staged before the first change.
    pub fn write_files(&self, _directory_lock: &DirectoryLock) -> Result<()> {
        let mut staged_files = Vec::new();
        let mut moved_contents = Vec::new();
        for edit in &self.edits {
            let content = build_new_content(edit)?;
            match self.moves.iter().find(|file_move| file_move.from == edit.path) {
                Some(file_move) => moved_contents.push((&file_move.to, content)),
                None => staged_files.push(stage_file(&edit.path, &content)?),
            }
        }
        for file_move in &self.moves {
            move_file(file_move)?;
        }
        for (path, content) in moved_contents {
            staged_files.push(stage_file(path, &content)?);
        }
        for file in staged_files {
            let path = file.get_target_path().to_owned();
            file.commit_file().map_err(|error| Diagnostic::from_io_error("write", &path, error))?;
        }
        Ok(())
    }
}

/// Returns the edited text with the file's byte order mark. Fails if the file has changed since it was read.
fn build_new_content(edit: &FileEdit) -> Result<String> {
    let content = fs::read_to_string(&edit.path)
        .map_err(|error| Diagnostic::from_io_error("read", &edit.path, error))?;
    match content.strip_suffix(&edit.old_text) {
        Some(prefix @ ("" | BYTE_ORDER_MARK)) => Ok(prefix.to_owned() + &edit.build_new_text()),
        _ => {
            Err(create_refusal(format!("{} changed while the rename was verified", edit.path.display()))
                .into())
        }
    }
}

fn stage_file(path: &Path, content: &str) -> Result<StagedFile> {
    StagedFile::write_durable_file(path, content.as_bytes())
        .map_err(|error| Diagnostic::from_io_error("write", path, error).into())
}

/// Moves the file, and removes the directories that this leaves empty.
fn move_file(FileMove { from, to }: &FileMove) -> Result<()> {
    if to.symlink_metadata().is_ok() {
        return Err(Diagnostic::from_io_error("create", to, "it exists").into());
    }
    let directory = to.parent().unwrap_or(to);
    fs::create_dir_all(directory).map_err(|error| Diagnostic::from_io_error("create", directory, error))?;
    fs::rename(from, to).map_err(|error| Diagnostic::from_io_error("move", from, error))?;
    for directory in from.ancestors().skip(1) {
        if fs::remove_dir(directory).is_err() {
            break;
        }
    }
    Ok(())
}
