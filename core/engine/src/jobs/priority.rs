//! Puts a daemon's threads behind the editor, and what no save waits for behind the bakes.

use thread_priority::{ThreadPriority, ThreadPriorityValue};

use crate::options::Options;

/// It is on a scale to 99, and comes to nice 10 on Linux and to "below normal" on Windows.
const BAKE_PRIORITY: u8 = 22;

pub(super) fn set_bake_priority(options: &Options) {
    if options.background
        && let Ok(value) = ThreadPriorityValue::try_from(BAKE_PRIORITY)
    {
        let _ = ThreadPriority::Crossplatform(value).set_for_current();
    }
}

/// In a daemon, puts this thread behind the bakes.
pub fn lower_priority(options: &Options) {
    if !options.background {
        return;
    }
    let _ = ThreadPriority::Min.set_for_current();
    // Under this policy the thread stops as soon as another wakes, where at nice 19 it would finish its time slice.
    #[cfg(target_os = "linux")]
    {
        use thread_priority::{NormalThreadSchedulePolicy, ThreadSchedulePolicy, thread_native_id};
        let policy = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
        let _ = thread_priority::set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Min, policy);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// The niceness and the policy of a new thread, once it has called `set`.
    fn scheduling_after(set: fn(&Options), background: bool) -> [i32; 2] {
        let read = move || {
            set(&Options { background, ..Options::default() });
            let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
            let fields: Vec<&str> = stat.rsplit(')').next().unwrap().split_whitespace().collect();
            [16, 38].map(|field| fields[field].parse().unwrap())
        };
        std::thread::spawn(read).join().unwrap()
    }

    #[test]
    fn only_a_daemon_gives_way() {
        const SCHED_IDLE: i32 = 5;
        let [niceness, policy] = scheduling_after(|_| (), true);
        assert_eq!(scheduling_after(lower_priority, false), [niceness, policy]);
        assert_eq!(scheduling_after(set_bake_priority, true), [niceness.max(10), policy]);
        assert_eq!(scheduling_after(lower_priority, true)[1], SCHED_IDLE);
    }
}
