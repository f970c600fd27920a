//! Clients that try to use up a replica's memory and connections, all at once.

use std::{net::TcpStream, thread};

use super::{
    gate::{HOST, Replica},
    net::TlsClient,
    objects, pki,
};

pub const MAX_REVIEW_BYTES: usize = 8 << 20;

/// Holds idle and stalled connections, and runs `during` while 32 clients send reviews of the
/// maximum size. Returns the HTTP statuses of those that were answered.
pub fn besiege(replica: &Replica, cas: &str, during: impl FnOnce()) -> Vec<String> {
    let (address, trust) = (replica.webhook, pki::trusting(cas));
    let connect = || TlsClient::connect(address, HOST, &trust);
    let _idle: Vec<TcpStream> = (0..300).map(|_| TcpStream::connect(address).unwrap()).collect();
    let stall = |sent: usize| {
        let mut client = connect().ok()?;
        client
            .announce("/validate", MAX_REVIEW_BYTES)
            .and_then(|()| client.send(&vec![b' '; sent]))
            .ok()?;
        Some(client)
    };
    let _slow: Vec<TlsClient> =
        (0..300).filter_map(|index| stall(if index % 30 == 0 { 70_000 } else { 60_000 })).collect();

    let crd = objects::large_crd("larges.siege.test", 3_000_000);
    let mut review = objects::review(&crd, Some(&crd), "admin").into_bytes();
    review.resize(MAX_REVIEW_BYTES, b' ');
    let send = || {
        Some(
            connect()
                .and_then(|mut client| client.post("/validate", &review))
                .ok()?
                .subject()
                .to_owned(),
        )
    };
    thread::scope(|scope| {
        let senders: Vec<_> = (0..32).map(|_| scope.spawn(|| [send(), send()])).collect();
        during();
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).flatten().collect()
    })
}
