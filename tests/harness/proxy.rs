//! Sits between upgate and the real API server, to cause faults that the server cannot show.

use std::{
    io::{self, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use super::{
    cluster::Cluster,
    net::{Message, TcpServer, TlsClient, respond},
    pki,
};

#[derive(Clone, Copy)]
pub enum Action {
    Forward,
    Answer(u16),
    /// 200, with this body.
    Serve(&'static str),
    /// Forwards this many bytes of the response.
    CutAfter(u64),
    Delay(Duration),
    Hang,
    /// 429, with a `Retry-After` of this many seconds.
    Throttle(u8),
}

struct State {
    decide: Box<dyn FnMut(&str) -> Action + Send>,
    open: Vec<TcpStream>,
    requests: Vec<Message>,
    bytes_relayed: u64,
}

pub struct Proxy {
    server: TcpServer,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Self {
        let state = Arc::new(Mutex::new(State {
            decide: Box::new(|_| Action::Forward),
            open: Vec::new(),
            requests: Vec::new(),
            bytes_relayed: 0,
        }));
        let (shared, host, trust) =
            (state.clone(), cluster.address(1), pki::trusting(&cluster.identity.ca));
        let relay = move |mut client: &TcpStream| {
            let request = Message::read(&mut BufReader::new(client))?;
            let action = {
                let mut state = shared.lock().unwrap();
                if request.subject().contains("watch=true") {
                    state.open.push(client.try_clone()?);
                }
                state.requests.push(request.clone());
                (state.decide)(request.subject())
            };
            let mut limit = u64::MAX;
            match action {
                Action::Forward => {}
                Action::Answer(status) => return respond(&mut client, status, "{}"),
                Action::Serve(body) => return respond(&mut client, 200, body),
                Action::CutAfter(bytes) => limit = bytes,
                Action::Delay(delay) => thread::sleep(delay),
                Action::Hang => return client.read(&mut [0]).map(drop),
                Action::Throttle(seconds) => {
                    let head = "HTTP/1.1 429 Too Many Requests\r\nConnection: close";
                    return write!(client, "{head}\r\nRetry-After: {seconds}\r\n\r\n");
                }
            }
            let mut server =
                TlsClient::connect(format!("{host}:6443").parse().unwrap(), &host, &trust)?;
            server
                .send(request.head.replacen("\r\n", "\r\nConnection: close\r\n", 1).as_bytes())?;
            server.send(&request.body)?;
            let mut answer = server.take(limit);
            let outcome = io::copy(&mut answer, &mut client).map(drop);
            shared.lock().unwrap().bytes_relayed += limit - answer.limit();
            outcome
        };
        let server = TcpServer::start("127.0.0.1:0", move |client| {
            relay(&client).ok();
            client.shutdown(Shutdown::Both)
        });
        Self { server, state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// `decide` gets each later request's path and query.
    pub fn set(&self, decide: impl FnMut(&str) -> Action + Send + 'static) {
        self.state.lock().unwrap().decide = Box::new(decide);
    }

    pub fn on(&self, prefix: &'static str, action: Action) {
        self.set(move |path| if path.starts_with(prefix) { action } else { Action::Forward });
    }

    pub fn requests(&self) -> Vec<Message> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Of the answers that have ended.
    pub fn bytes_relayed(&self) -> u64 {
        self.state.lock().unwrap().bytes_relayed
    }

    /// Since they were last cut.
    pub fn watches_opened(&self) -> usize {
        self.state.lock().unwrap().open.len()
    }

    pub fn cut_watches(&self) {
        for client in self.state.lock().unwrap().open.drain(..) {
            client.shutdown(Shutdown::Both).ok();
        }
    }

    /// Makes every watch list again, by answering 410 to its next resumption.
    pub fn expire_watches(&self, mut otherwise: impl FnMut(&str) -> Action + Send + 'static) {
        let mut expired = std::collections::HashSet::new();
        self.set(move |path| match path.split_once("resourceVersion=") {
            Some((watch, _)) if expired.insert(watch.to_owned()) => Action::Answer(410),
            _ => otherwise(path),
        });
        self.cut_watches();
    }
}
