use std::process::ExitCode;

fn main() -> ExitCode {
    reclassify::run_command_line(std::env::args_os().collect()).into()
}
