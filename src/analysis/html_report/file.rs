//! Combines the data, the script and the style sheet into one HTML file.

use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::util::atomic_write::replace_private_file;

/// Identifies a file as a report, which may be overwritten.
const HEADER: &str = "<!doctype html>\n<!-- reclassify report -->\n";
const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = concat!(
    include_str!("page/elements.js"),
    include_str!("page/addresses.js"),
    include_str!("page/navigation.js"),
    include_str!("page/references.js"),
    include_str!("page/values.js"),
    include_str!("page/graph.js"),
    include_str!("page/networks.js"),
    include_str!("page/search.js"),
    include_str!("page/topology.js"),
    include_str!("page/views.js"),
    include_str!("page/sidebar.js"),
    include_str!("page/main.js"),
);

/// Returns the HTML. Its content security policy allows only the embedded script and style sheet.
pub fn assemble_page(data: &impl Serialize) -> String {
    // Escaping `<` prevents the data from closing its `script` element.
    let data = serde_json::to_string(data).expect("the data is serializable as JSON").replace('<', "\\u003c");
    let [style_hash, script_hash] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        r#"{HEADER}<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Inventory report</title>
<style>{STYLE}</style>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script>{SCRIPT}</script>
</body>
</html>
"#
    )
}

/// Atomically writes `page` to `path` with mode 0600. Fails if `path` is another kind of file than a report.
pub fn save_page(page: &str, path: &Path) -> Result<()> {
    let create_io_error = |error| Diagnostic::from_io_error("write", path, error);
    let target_path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(create_io_error)?;
    if target_path.exists() && !is_replaceable(&target_path).map_err(create_io_error)? {
        let message = format!("cannot write {}: the path exists and is not a report", path.display());
        let error = Diagnostic::new_error(Code::OutputFile, message);
        return Err(error.with_help("name another file with `--out`").into());
    }
    Ok(replace_private_file(&target_path, page.as_bytes()).map_err(create_io_error)?)
}

/// Returns whether `path` is a regular file that is empty or is an earlier report.
fn is_replaceable(path: &Path) -> io::Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let mut prefix = Vec::new();
    std::fs::File::open(path)?.take(HEADER.len() as u64).read_to_end(&mut prefix)?;
    Ok(prefix.is_empty() || prefix == HEADER.as_bytes())
}
