//! Puts a request to the world's daemon if there is one, and otherwise runs the engine for it.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::json;
use wpd_engine::{EngineError, INDEX_FILE, Link, Options, Runner, World, tasks};

use crate::identity::is_marked_as_watched;
use crate::locks::{Address, Locks};
use crate::protocol::{Answer, Endpoint, Notice, REQUEST_ROUTE, Reply, Request, Response, STOP_ROUTE, VERSION};
use crate::requests::Responder;

pub(crate) const RETRY: Duration = Duration::from_millis(10);
/// A daemon that holds its lock gets this long to start listening, or to stop.
const PATIENCE: Duration = Duration::from_secs(30);
/// A daemon that polls takes a second to notice that its cache is gone.
const START_OVER: Duration = Duration::from_secs(4);
/// Wine keeps open a connection that a daemon had yet to accept when it ended, so whoever waits for a start asks anew after so long.
const MAX_START_WAIT: Duration = Duration::from_secs(10);
const NO_ANSWER: &str = "a daemon has this world, but does not answer";

/// It hears what is said while work goes on.
type Listener<'a> = &'a mut dyn FnMut(Notice);

/// Unless it is for a farm, meant to be a process's last act: where it runs the engine, it leaves freeing it to the process's exit.
pub fn ask(world: &World, options: &Options, request: &Request, listen: Listener) -> Result<Response> {
    let mut unreachable_since = None;
    let mut said_waiting = false;
    loop {
        let locks = Locks::of(world)?;
        if locks.has_daemon()? {
            let address = locks.address();
            address.iter().try_for_each(|address| check_sharing(address, options, request, listen))?;
            let mut hear = |notice| {
                unreachable_since = None;
                listen(notice);
            };
            match address.map(|address| ask_daemon(&address, request, None, &mut hear)) {
                Some(Ok(outcome)) => return outcome,
                // It is starting or stopping, or has just died.
                _ if unreachable_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {}
                _ => bail!(NO_ANSWER),
            }
        } else if let Some(_lock) = locks.try_engine()? {
            return match run_alone(world, options, request, listen) {
                Err(error) if is_index_damage(&error) => {
                    run_alone(world, options, request, listen).map(|response| with_dropped_index(response, world))
                }
                // The disk may be too full for the index.
                Err(_) if matches!(request, Request::Collect(_)) && wpd_engine::drop_memos(&world.cache_folder()) => {
                    run_alone(world, options, request, listen)
                }
                outcome => outcome,
            };
        } else if !said_waiting {
            said_waiting = true;
            listen(Notice::Waiting);
        }
        sleep(RETRY);
    }
}

/// A daemon has its own environment, and so its own credentials: a command cannot lend it a shared cache.
fn check_sharing(address: &Address, options: &Options, request: &Request, listen: Listener) -> Result<()> {
    let bakes = request.is_for_farm() || matches!(request, Request::Rebuild(rebuild) if !rebuild.report_only);
    let Some(wanted) = options.sharing.as_ref().filter(|_| bakes) else { return Ok(()) };
    if address.sharing.as_ref().is_some_and(|its| its.location == wanted.location && its.writable >= wanted.writable) {
        return Ok(());
    }
    if wanted.writable || request.is_for_farm() {
        let verb = if wanted.writable { "write to" } else { "read" };
        bail!("this world's daemon does not {verb} {}; run `wpd daemon stop` first", wanted.location);
    }
    listen(Notice::NotShared);
    Ok(())
}

/// The index has then been deleted, and another try starts a new one.
pub(crate) fn is_index_damage(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(EngineError::is_index_damage)
}

fn with_dropped_index(mut response: Response, world: &World) -> Response {
    if let Answer::Verification(verification) = &mut response.answer {
        verification.damaged.push(format!("{}/{INDEX_FILE}", world.cache));
    }
    response
}

/// Waits until the daemon has read the world. False if it ends first, does not listen yet, or takes long.
pub fn daemon_answers(world: &World) -> Result<bool> {
    let address = Locks::of(world)?.address();
    Ok(address.is_some_and(|address| ask_daemon(&address, &Request::Status, Some(MAX_START_WAIT), &mut drop).is_ok()))
}

/// Gives a daemon whose cache has just been deleted the time to take its locks again.
fn locks_once_settled(world: &World) -> Result<Locks> {
    let locks = Locks::of(world)?;
    let started = Instant::now();
    while !locks.has_daemon()? && is_marked_as_watched(&world.root) && started.elapsed() < START_OVER {
        sleep(RETRY);
    }
    Ok(locks)
}

/// Pauses it for so long or, with `None`, no longer. Returns whether one is running.
pub fn pause_daemon(world: &World, length: Option<Duration>) -> Result<bool> {
    let locks = locks_once_settled(world)?;
    let started = Instant::now();
    while locks.has_daemon()? {
        let pause = |address: Address| {
            let reply = || next_reply(&mut post(&address, REQUEST_ROUTE, Some(&Request::Pause(length)), None)?);
            check_version(&address).map(|()| matches!(reply(), Ok(Reply::Noted)))
        };
        match locks.address().map(pause).transpose()? {
            Some(true) => return Ok(true),
            _ if started.elapsed() < PATIENCE => sleep(RETRY),
            _ => bail!(NO_ANSWER),
        }
    }
    Ok(false)
}

/// The process id of the world's daemon, once it listens.
pub fn running_daemon(world: &World) -> Result<Option<u32>> {
    let locks = Locks::of(world)?;
    Ok(locks.has_daemon()?.then(|| locks.address()).flatten().map(|address| address.pid))
}

/// It is that of the HTTP API of the world's daemon, if one is running.
pub fn endpoint(world: &World) -> Result<Option<Endpoint>> {
    let locks = Locks::of(world)?;
    Ok(locks.has_daemon()?.then(|| locks.address()?.http).flatten())
}

/// Waits until it has stopped. Returns whether one was running.
pub fn stop_daemon(world: &World) -> Result<bool> {
    let locks = locks_once_settled(world)?;
    let started = Instant::now();
    let mut was_running = false;
    let mut asked = false;
    while locks.has_daemon()? {
        was_running = true;
        asked = asked || locks.address().is_some_and(|address| ask_to_stop(&address).is_ok());
        ensure!(started.elapsed() <= PATIENCE, "the daemon did not stop within {} s", PATIENCE.as_secs());
        sleep(RETRY);
    }
    Ok(was_running)
}

fn ask_to_stop(address: &Address) -> io::Result<()> {
    // A daemon of the first release takes a line of JSON, on another port than its page's.
    if address.http.as_ref().is_none_or(|http| http.port != address.port) {
        let line = json!({ "token": address.token, "request": null });
        return writeln!(TcpStream::connect((Ipv4Addr::LOCALHOST, address.port))?, "{line}");
    }
    post(address, STOP_ROUTE, None, None).map(drop)
}

fn post(
    address: &Address,
    route: &str,
    request: Option<&Request>,
    timeout: Option<Duration>,
) -> io::Result<impl BufRead + use<>> {
    let agent = ureq::Agent::config_builder().proxy(None).timeout_global(timeout).build().new_agent();
    let call = agent.post(format!("http://127.0.0.1:{}{route}", address.port));
    let call = call.header("Authorization", format!("Bearer {}", address.token)).content_type("application/json");
    let response = call.send(serde_json::to_vec(&request)?).map_err(ureq::Error::into_io)?;
    Ok(BufReader::new(response.into_body().into_reader()))
}

fn next_reply(replies: &mut impl BufRead) -> io::Result<Reply> {
    let line = replies.lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
    Ok(serde_json::from_str(&line)?)
}

fn check_version(Address { version, .. }: &Address) -> Result<()> {
    ensure!(version == VERSION, "the daemon is wpd {version} and this is {VERSION}; run `wpd daemon stop` first");
    Ok(())
}

/// The outer error is a lost connection, after which it is safe to ask again.
fn ask_daemon(
    address: &Address,
    request: &Request,
    timeout: Option<Duration>,
    listen: Listener,
) -> io::Result<Result<Response>> {
    if let Err(mismatch) = check_version(address) {
        return Ok(Err(mismatch));
    }
    let mut replies = post(address, REQUEST_ROUTE, Some(request), timeout)?;
    loop {
        match next_reply(&mut replies)? {
            Reply::Notice(notice) => listen(notice),
            Reply::Done(response) => return Ok(Ok(response)),
            Reply::Noted => return Ok(Err(anyhow!("the daemon gave no answer"))),
            Reply::Refused(cause) => return Ok(Err(anyhow::Error::msg(cause))),
        }
    }
}

fn run_alone(world: &World, options: &Options, request: &Request, listen: Listener) -> Result<Response> {
    options.limit_readers();
    let mut runner = match request {
        Request::Workload(workload) => wpd_engine::farm::open_part(world, options, workload)?,
        _ => Runner::open(world, options)?,
    };
    let its_request = request.clone();
    let task = move |link: &Link, send: &dyn Fn(Notice)| {
        let notify = |notice| {
            send(notice);
            true
        };
        let response = Responder { link, is_daemon: false, notify: &notify }.answer(&its_request)?;
        tasks::tidy(link).map(|()| response)
    };
    let response = runner.run(task, listen)?;
    if !request.is_for_farm() {
        runner.abandon();
    }
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_with_a_timeout_counts_a_connection_that_nobody_accepts_as_lost() {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let address = Address { version: VERSION.into(), pid: 0, port, token: "t".into(), http: None, sharing: None };
        assert!(ask_daemon(&address, &Request::Status, Some(RETRY), &mut drop).is_err());
    }
}
