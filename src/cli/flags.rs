//! Flags that several commands accept.
//!
//! clap turns the doc comments of flags and of their structs into help text.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::model_flags::ModelFlags;
use crate::engine::settings::{OutputFormat, Settings};
use crate::value::encode::Encoder;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Inventory")]
pub struct SharedFlags {
    /// The inventory's directory [default: the nearest ancestor with reclass-config.yml or nodes/]
    #[arg(short, long, global = true, env = "RECLASSIFY_BASE", value_name = "DIR")]
    pub base: Option<PathBuf>,
    /// The number of threads [default: one per core]
    #[arg(short, long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Show secrets in explain, diff, find, report and the source lines of errors
    #[arg(long, global = true)]
    pub reveal: bool,
    #[command(flatten)]
    pub model: ModelFlags,
}

impl clap::ValueEnum for OutputFormat {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Yaml, Self::Json]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        match self {
            Self::Yaml => Some("yaml".into()),
            Self::Json => Some("json".into()),
        }
    }
}

#[derive(clap::Args, Clone, Copy)]
pub struct OutputFlag {
    /// The data format [default: the `output` setting, or yaml]
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<OutputFormat>,
}

impl OutputFlag {
    /// Returns the encoder for the flag's format, or for the `output` setting if the flag is absent.
    pub fn create_encoder(self, settings: &Settings) -> Encoder {
        settings.create_encoder(self.output)
    }
}

/// The output format of a command that prints text by default.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Yaml,
}

impl ReportFormat {
    /// Returns the encoder of a data format, or `None` for text.
    pub fn to_encoder(self) -> Option<Encoder> {
        match self {
            Self::Text => None,
            Self::Json => Some(Encoder::Json),
            Self::Yaml => Some(Encoder::Yaml),
        }
    }
}
