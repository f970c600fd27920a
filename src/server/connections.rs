//! Bounds the number of connections without letting idle or slow ones lock the API server out.

use std::{
    sync::{
        Arc, Mutex, PoisonError, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: usize = 256;
/// Without it, a table full of served connections would evict each newcomer for the next.
const NEWCOMERS_GRACE: Duration = Duration::from_millis(100);

pub struct ClientConnection {
    pub evicted: CancellationToken,
    has_been_served: AtomicBool,
    useful_at: Mutex<Instant>,
}

impl ClientConnection {
    /// Notes that a request was answered with success.
    pub fn served(&self) {
        self.has_been_served.store(true, Ordering::Relaxed);
        *self.useful_at.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    fn worth(&self) -> Worth {
        let useful_at = *self.useful_at.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = useful_at.elapsed() < NEWCOMERS_GRACE;
        Worth { is_trusted: is_new || self.has_been_served.load(Ordering::Relaxed), useful_at }
    }
}

/// The least is evicted first: those never served, and then the longest unused.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Worth {
    is_trusted: bool,
    useful_at: Instant,
}

#[derive(Default)]
pub struct Connections(Vec<Weak<ClientConnection>>);

impl Connections {
    /// Makes room for one more, which counts for as long as it is held.
    pub fn admit(&mut self) -> Arc<ClientConnection> {
        self.0.retain(|open| open.upgrade().is_some_and(|open| !open.evicted.is_cancelled()));
        if self.0.len() >= MAX_CONNECTIONS
            && let Some(least) =
                self.0.iter().filter_map(Weak::upgrade).min_by_key(|open| open.worth())
        {
            least.evicted.cancel();
        }
        let connection = Arc::new(ClientConnection {
            evicted: CancellationToken::new(),
            has_been_served: AtomicBool::new(false),
            useful_at: Mutex::new(Instant::now()),
        });
        self.0.push(Arc::downgrade(&connection));
        connection
    }
}
