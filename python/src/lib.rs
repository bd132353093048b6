//! The native module of the Python package. `reclassify/__init__.py` wraps it in the public interface.

mod convert;

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use reclassify::{Error, Options, Value};

pyo3::import_exception!(reclassify, InventoryError);

/// The rendered value, and the text of new warnings.
type Response = PyResult<(Py<PyAny>, Vec<String>)>;

/// An inventory, and the process that created it.
struct ProcessInventory {
    process_id: u32,
    inventory: Arc<reclassify::Inventory>,
}

#[pyclass(frozen)]
struct Inventory {
    root: PathBuf,
    settings: Py<PyAny>,
    uses_salt_settings: bool,
    /// Locked only while the GIL is held, and therefore never during a fork.
    current: Mutex<Option<ProcessInventory>>,
}

#[pymethods]
impl Inventory {
    #[new]
    fn new(root: PathBuf, settings: Py<PyAny>, uses_salt_settings: bool) -> Self {
        Self { root, settings, uses_salt_settings, current: Mutex::default() }
    }

    fn render_node(&self, py: Python, name: &str) -> Response {
        self.run_request(py, |inventory| inventory.render_node(name).map(Value::from))
    }

    fn render_pillar(
        &self,
        py: Python,
        name: &str,
        environment: Option<&str>,
        earlier_pillar: &Bound<PyAny>,
    ) -> Response {
        let earlier_pillar = convert::from_python(earlier_pillar)?;
        self.run_request(py, |inventory| inventory.render_pillar(name, environment, Some(&earlier_pillar)))
    }

    fn render_top(&self, py: Python, name: Option<&str>, environment: Option<&str>) -> Response {
        self.run_request(py, |inventory| match name {
            Some(name) => inventory.render_node_top(name, environment),
            None => inventory.render_top(),
        })
    }

    fn render_inventory(&self, py: Python) -> Response {
        self.run_request(py, reclassify::Inventory::render_inventory)
    }
}

impl Inventory {
    /// A forked child gets a new inventory: a thread that it did not inherit may hold the parent's locks.
    fn get_process_inventory(&self, py: Python) -> PyResult<Arc<reclassify::Inventory>> {
        let process_id = std::process::id();
        let lock_current = || self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(current) = &*lock_current()
            && current.process_id == process_id
        {
            return Ok(current.inventory.clone());
        }
        // This can run Python code and release the GIL, so `current` must not be locked.
        let options = self.build_options(py)?;
        let inventory = Arc::new(reclassify::Inventory::new(&self.root, options));
        *lock_current() = Some(ProcessInventory { process_id, inventory: inventory.clone() });
        Ok(inventory)
    }

    fn build_options(&self, py: Python) -> PyResult<Options> {
        let settings = convert::from_python(self.settings.bind(py))?;
        let mut options = Options::new().with_salt_settings(self.uses_salt_settings);
        for (name, value) in settings.as_map().unwrap_or_default() {
            let name = name.as_str().expect("the name of a keyword argument is a string");
            options = options.with_setting(name, value.clone());
        }
        Ok(options)
    }

    /// Calls `render_value` with the GIL released.
    fn run_request(
        &self,
        py: Python,
        render_value: impl FnOnce(&reclassify::Inventory) -> Result<Value, Error> + Send,
    ) -> Response {
        let inventory = self.get_process_inventory(py)?;
        // PyO3 would raise a panic as a `BaseException`, which terminates a Salt worker.
        match py.detach(|| catch_unwind(AssertUnwindSafe(|| render_value(&inventory)))) {
            Ok(Ok(value)) => Ok((convert::to_python(py, &value)?.unbind(), inventory.take_warnings())),
            Ok(Err(error)) => {
                Err(InventoryError::new_err((error.to_string(), error.get_summaries().to_vec())))
            }
            Err(_) => Err(PyRuntimeError::new_err("internal error in reclassify: see stderr for details")),
        }
    }
}

/// Runs the command and returns its exit status.
#[pyfunction]
fn run_command_line(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| reclassify::run_command_line(arguments))
}

#[pymodule(gil_used = true)]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Inventory>()?;
    module.add_function(wrap_pyfunction!(run_command_line, module)?)
}
