//! Takes calls on a loopback port and passes them to the main loop, with a thread for each so that none can stall it.

use std::io::{self, BufReader, Read};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::Sender;
use wpd_engine::Sharing;

use crate::Endpoint;
use crate::locks::{Address, Locks};
use crate::main_loop::Message;
use crate::protocol::{Call, Reply, VERSION, receive, send};

const MAX_CALL_BYTES: u64 = 1 << 22;
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    address: SocketAddr,
    closed: Arc<AtomicBool>,
}

pub(crate) fn new_token() -> Result<String> {
    let random = || getrandom::u64().map_err(|error| anyhow::anyhow!("no random numbers: {error}"));
    Ok(format!("{:016x}{:016x}", random()?, random()?))
}

impl Server {
    pub(crate) fn start(
        locks: &Locks,
        http: Endpoint,
        sharing: Option<Sharing>,
        messages: Sender<Message>,
    ) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
        let (address, closed) = (listener.local_addr()?, Arc::new(AtomicBool::new(false)));
        let token = new_token()?;
        locks.publish(&Address {
            version: VERSION.into(),
            pid: std::process::id(),
            port: address.port(),
            token: token.clone(),
            http: Some(http),
            sharing,
        })?;
        let is_closed = closed.clone();
        thread::Builder::new().name("server".into()).spawn(move || {
            for stream in listener.incoming().take_while(|_| !is_closed.load(Ordering::Relaxed)).flatten() {
                let (token, messages) = (token.clone(), messages.clone());
                // If it fails, the client sees the connection close.
                let _ = thread::Builder::new().spawn(move || serve(stream, &token, &messages));
            }
        })?;
        Ok(Self { address, closed })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Relaxed);
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: TcpStream, token: &str, messages: &Sender<Message>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(CALL_TIMEOUT))?;
    let call: Call = receive(&mut BufReader::new((&stream).take(MAX_CALL_BYTES)))?;
    if call.token != token {
        return send(&mut stream, &Reply::Refused("the token is not this daemon's".into()));
    }
    let (sender, replies) = crossbeam_channel::unbounded();
    let _ = messages.send(call.request.map_or(Message::Stop, |request| Message::Request(request, sender)));
    replies.iter().try_for_each(|reply| send(&mut stream, &reply))
}
