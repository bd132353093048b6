use super::*;

const FOUR_THREADS: Parallelism = Parallelism(NonZeroUsize::new(4));

#[test]
fn map_items_preserves_input_order() {
    let items: Vec<u32> = (0..1000).collect();
    assert_eq!(FOUR_THREADS.map_items(&items, |item| *item), items);
}

#[test]
fn work_queue_visits_each_item_once() {
    let visited_items = Mutex::new(Vec::new());
    FOUR_THREADS.process_work_queue(vec![1], |item: u32| {
        lock_mutex(&visited_items).push(item);
        [2 * item, 2 * item + 1].into_iter().filter(|child| *child < 1000).collect()
    });
    let mut visited_items = visited_items.into_inner().unwrap();
    visited_items.sort_unstable();
    assert_eq!(visited_items, (1..1000).collect::<Vec<_>>());
}

#[test]
fn stream_flushes_in_input_order_until_cancelled() {
    let items: Vec<u32> = (0..1000).collect();
    let mut flushed_items = Vec::new();
    FOUR_THREADS.stream_batches(
        &items,
        |(): &mut (), buffer: &mut Vec<u32>, item| buffer.push(*item),
        |buffer| {
            flushed_items.append(buffer);
            flushed_items.len() < 400
        },
    );
    assert_eq!(flushed_items, items[..400]);
}

#[test]
#[should_panic]
fn worker_panic_propagates_without_deadlock() {
    let items: Vec<u32> = (0..1000).collect();
    FOUR_THREADS.stream_batches(&items, |(): &mut (), (), item| assert_ne!(*item, 100), |()| true);
}
