//! Raw sockets, for servers and clients that must misbehave or be measured.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use rustls::{ClientConfig, ClientConnection, StreamOwned};

/// Handles each connection on a thread of its own, until dropped.
pub struct TcpServer {
    pub address: SocketAddr,
    stopped: Arc<AtomicBool>,
    acceptor: Option<thread::JoinHandle<()>>,
}

impl TcpServer {
    pub fn start(
        address: &str,
        handle: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let (address, stopped, handle) =
            (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(false)), Arc::new(handle));
        // The other address exists only in a kubeadm cluster's own network.
        assert!(
            address.ip().is_loopback() || address.ip().to_string() == super::kubeadm::node::GATEWAY
        );
        let is_stopped = stopped.clone();
        let acceptor = thread::spawn(move || {
            for socket in
                listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst))
            {
                let handle = handle.clone();
                socket.set_nodelay(true).ok();
                thread::spawn(move || handle(socket));
            }
        });
        Self { address, stopped, acceptor: Some(acceptor) }
    }
}

impl Drop for TcpServer {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        TcpStream::connect(self.address).ok();
        self.acceptor.take().map(thread::JoinHandle::join);
    }
}

/// An HTTP/1.1 request or response.
#[derive(Clone)]
pub struct Message {
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if input.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut message = Self { head, body: Vec::new() };
        let length = message.header("content-length").and_then(|length| length.parse().ok());
        message.body.resize(length.unwrap_or(0), 0);
        input.read_exact(&mut message.body)?;
        Ok(message)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// A request's path, or a response's status.
    pub fn subject(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }
}

pub fn respond(output: &mut impl Write, status: u16, body: &str) -> io::Result<()> {
    let head = format!(
        "HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: \
         {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    output.write_all((head + body).as_bytes())?;
    output.flush()
}

pub struct TlsClient(pub BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl TlsClient {
    pub fn connect(address: SocketAddr, name: &str, trust: &Arc<ClientConfig>) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(400)))?;
        let session = ClientConnection::new(trust.clone(), name.to_owned().try_into().unwrap())
            .map_err(io::Error::other)?;
        Ok(Self(BufReader::new(StreamOwned::new(session, socket))))
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    pub fn announce(&mut self, path: &str, length: usize) -> io::Result<()> {
        self.send(
            format!(
                "POST {path} HTTP/1.1\r\nHost: upgate\r\nContent-Type: \
                           application/json\r\nContent-Length: {length}\r\n\r\n"
            )
            .as_bytes(),
        )
    }

    pub fn post(&mut self, path: &str, body: &[u8]) -> io::Result<Message> {
        self.announce(path, body.len())?;
        self.send(body)?;
        Message::read(&mut self.0)
    }
}

impl Read for TlsClient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}
