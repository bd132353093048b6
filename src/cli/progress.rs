//! A progress bar on the terminal, for work that takes over a second.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::inventory::RenderProgress;

const INITIAL_DELAY: Duration = Duration::from_secs(1);
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

/// Draws a progress bar on a background thread until it is dropped, and then clears it.
pub struct ProgressBarGuard {
    /// Dropping the sender stops the thread.
    stop_sender: Option<Sender<()>>,
    /// `None` if stderr is not a terminal, or if the thread could not be spawned.
    thread: Option<JoinHandle<()>>,
}

impl ProgressBarGuard {
    pub fn watch_progress(progress: &'static RenderProgress) -> Self {
        let (stop_sender, stop_receiver) = mpsc::channel();
        let thread = if io::stderr().is_terminal() {
            thread::Builder::new().spawn(move || draw_progress(progress, &stop_receiver)).ok()
        } else {
            None
        };
        Self { stop_sender: Some(stop_sender), thread }
    }
}

impl Drop for ProgressBarGuard {
    fn drop(&mut self) {
        self.stop_sender = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// Redraws the bar until the sender of `stop_receiver` is dropped.
fn draw_progress(progress: &RenderProgress, stop_receiver: &Receiver<()>) {
    let start_time = Instant::now();
    let mut bar = None;
    while stop_receiver.recv_timeout(REFRESH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        match progress.get_node_counts() {
            Some((rendered_count, total_count)) if start_time.elapsed() >= INITIAL_DELAY => {
                bar.get_or_insert_with(create_progress_bar).update(|state| {
                    state.set_len(total_count as u64);
                    state.set_pos(rendered_count as u64);
                });
            }
            _ => bar = None,
        }
    }
}

fn create_progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} nodes").expect("the template is valid");
    ProgressBar::new(0).with_style(style)
}
