//! Converts values to and from the Python types that PyYAML uses.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PySet, PyString, PyTuple};
use reclassify::Value;

type Object<'py> = Bound<'py, PyAny>;

/// Creates a new object for every container, so the caller may mutate any of them.
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Object<'py>> {
    // No object created here is garbage, but the collector would traverse the result repeatedly as it grows.
    let collector = py.import("gc")?;
    let was_enabled = collector.call_method0("isenabled")?.is_truthy()?;
    collector.call_method0("disable")?;
    let object = ObjectBuilder { py, keys: HashMap::default() }.build_object(value);
    if was_enabled {
        collector.call_method0("enable")?;
    }
    object
}

struct ObjectBuilder<'py, 'v> {
    py: Python<'py>,
    /// Keys repeat, and Python hashes a shared string object only once.
    keys: HashMap<&'v str, Object<'py>>,
}

impl<'py, 'v> ObjectBuilder<'py, 'v> {
    fn build_object(&mut self, value: &'v Value) -> PyResult<Object<'py>> {
        let py = self.py;
        match value {
            Value::Null => Ok(py.None().into_bound(py)),
            Value::Bool(boolean) => boolean.into_bound_py_any(py),
            Value::Int(integer) => integer.into_bound_py_any(py),
            Value::Float(float) => float.into_bound_py_any(py),
            Value::String(string) => Ok(PyString::new(py, string).into_any()),
            Value::List(items) => self.build_objects(items)?.into_bound_py_any(py),
            Value::Map(entries) => {
                let dict = PyDict::new(py);
                for (key, value) in entries.iter() {
                    dict.set_item(self.build_key(key)?, self.build_object(value)?)?;
                }
                Ok(dict.into_any())
            }
            Value::BigInt(digits) => py.get_type::<PyInt>().call1((&**digits,)),
            Value::Date(text) => parse_iso_format(py, "date", text),
            Value::Timestamp(text) => parse_iso_format(py, "datetime", text),
            Value::Binary(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
            Value::Set(members) => Ok(PySet::new(py, self.build_objects(members)?)?.into_any()),
            Value::Pair(items) => Ok(PyTuple::new(py, self.build_objects(items)?)?.into_any()),
        }
    }

    fn build_objects(&mut self, values: &'v [Value]) -> PyResult<Vec<Object<'py>>> {
        values.iter().map(|value| self.build_object(value)).collect()
    }

    fn build_key(&mut self, key: &'v Value) -> PyResult<Object<'py>> {
        let Value::String(string) = key else { return self.build_object(key) };
        Ok(match self.keys.entry(string) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(PyString::new(self.py, string).into_any()).clone(),
        })
    }
}

fn parse_iso_format<'py>(py: Python<'py>, class_name: &str, text: &str) -> PyResult<Object<'py>> {
    py.import("datetime")?.getattr(class_name)?.call_method1("fromisoformat", (text,))
}

/// Raises `TypeError` for a type that YAML lacks, and `ValueError` beyond [`Value::MAX_DEPTH`].
pub fn from_python(object: &Object) -> PyResult<Value> {
    convert_object(object, 0)
}

fn convert_object(object: &Object, depth: usize) -> PyResult<Value> {
    if depth > Value::MAX_DEPTH {
        let message = format!("limit exceeded: more than {} levels of nesting", Value::MAX_DEPTH);
        return Err(PyValueError::new_err(message));
    }
    let convert_child = |child: &Object| convert_object(child, depth + 1);
    let convert_items = || object.try_iter()?.map(|item| convert_child(&item?)).collect::<PyResult<_>>();
    Ok(if object.is_none() {
        Value::Null
    } else if let Ok(string) = object.cast::<PyString>() {
        string.to_str()?.into()
    } else if let Ok(boolean) = object.cast::<PyBool>() {
        Value::Bool(boolean.is_true())
    } else if object.is_instance_of::<PyInt>() {
        object.extract().map(Value::Int).or_else(|_| parse_as_yaml(object))?
    } else if let Ok(float) = object.cast::<PyFloat>() {
        Value::Float(float.value())
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        Value::Binary(bytes.as_bytes().into())
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        Value::List(convert_items()?)
    } else if let Ok(mapping) = object.cast::<PyMapping>() {
        let items: Vec<(Object, Object)> = mapping.items()?.extract()?;
        let entries = items.iter().map(|(key, value)| Ok((convert_child(key)?, convert_child(value)?)));
        Value::Map(entries.collect::<PyResult<_>>()?)
    } else if object.is_instance_of::<PySet>() {
        Value::Set(convert_items()?)
    } else if object.is_instance(&object.py().import("datetime")?.getattr("date")?)? {
        parse_as_yaml(object)?
    } else if object.hasattr("__fspath__")? {
        convert_child(&object.call_method0("__fspath__")?)?
    } else {
        return Err(create_type_error(object));
    })
}

/// For dates and big integers, whose `str` is their YAML form.
fn parse_as_yaml(object: &Object) -> PyResult<Value> {
    Value::from_yaml(object.str()?.to_str()?).map_err(|_| create_type_error(object))
}

fn create_type_error(object: &Object) -> PyErr {
    PyTypeError::new_err(format!("cannot convert an object of type {} to a YAML value", object.get_type()))
}
