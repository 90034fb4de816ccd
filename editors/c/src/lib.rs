//! The C interface of `wpd-streaming`. The comments on its items are those of `include/wpd_runtime.h`.

// The header's opening comment has the one rule for every pointer.
#![allow(clippy::missing_safety_doc)]

mod errors;
mod types;

use std::ffi::{CStr, c_char};

use serde_json::{Map, Value};
use wpd_streaming::{DataLayerState, InstanceHandle, Manifest, Settings, Source, Streamer, Ticket};

pub use errors::wpd_last_error;
use errors::{Fallible, report};
use types::OwnedAction;
pub use types::{WpdAction, WpdActionType, WpdCellState, WpdFileKind, WpdRating, WpdSource, wpd_source_at};

/// Decides what to load and to show.
pub struct WpdStreamer {
    streamer: Streamer,
    actions: Vec<OwnedAction>,
}

unsafe fn slice<'a, T>(start: *const T, length: usize) -> &'a [T] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}

unsafe fn text<'a>(start: *const c_char) -> Fallible<&'a str> {
    if start.is_null() {
        return Err("a string is NULL".into());
    }
    Ok(unsafe { CStr::from_ptr(start) }.to_str()?)
}

unsafe fn manifest(json: *const c_char, length: usize) -> Fallible<Manifest> {
    let bytes = unsafe { slice(json.cast::<u8>(), length) };
    serde_json::from_slice(bytes).map_err(|error| format!("this is no manifest of wpd's: {error}").into())
}

fn with_changes(settings: &Settings, json: &str) -> Fallible<Settings> {
    let mut all = serde_json::to_value(settings)?;
    for (name, value) in serde_json::from_str::<Map<String, Value>>(json)? {
        *all.get_mut(&name).ok_or_else(|| format!("there is no setting `{name}`"))? = value;
    }
    Ok(serde_json::from_value(all)?)
}

/// Takes the bytes of an export's manifest.json. Returns NULL if they cannot be streamed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wpd_streamer_new(manifest_json: *const c_char, length: usize) -> Option<Box<WpdStreamer>> {
    let manifest = report(|| unsafe { manifest(manifest_json, length) })?;
    let streamer = report(|| Ok(Streamer::new(manifest, Settings::default())?))?;
    Some(Box::new(WpdStreamer { streamer, actions: Vec::new() }))
}

/// NULL is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_streamer_free(streamer: Option<Box<WpdStreamer>>) {
    drop(streamer);
}

/// Takes a later manifest of the same world. Only the files that differ load, and they all swap in one tick.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wpd_streamer_update(
    streamer: &mut WpdStreamer,
    manifest_json: *const c_char,
    length: usize,
) -> bool {
    report(|| Ok(streamer.streamer.update(unsafe { manifest(manifest_json, length) }?)?)).is_some()
}

/// Changes the settings that a JSON object names, as in {"is_server": true, "ranges": {"MainGrid": 300}}.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wpd_streamer_configure(streamer: &mut WpdStreamer, settings_json: *const c_char) -> bool {
    let settings = &mut streamer.streamer.settings;
    report(|| with_changes(settings, unsafe { text(settings_json) }?).map(|changed| *settings = changed)).is_some()
}

/// A layer that is active is loaded too. Each starts as neither.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wpd_streamer_set_data_layer(
    streamer: &mut WpdStreamer,
    name: *const c_char,
    is_loaded: bool,
    is_active: bool,
) -> bool {
    let Some(name) = report(|| unsafe { text(name) }) else { return false };
    let state = match (is_loaded, is_active) {
        (_, true) => DataLayerState::Active,
        (true, false) => DataLayerState::Loaded,
        (false, false) => DataLayerState::Unloaded,
    };
    streamer.streamer.settings.data_layers.insert(name.into(), state);
    true
}

/// Call it once a frame. Returns how many actions there are, which must all take effect in the same frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wpd_streamer_tick(
    streamer: &mut WpdStreamer,
    sources: *const WpdSource,
    source_count: usize,
) -> usize {
    let sources: Vec<Source> = unsafe { slice(sources, source_count) }.iter().map(Source::from).collect();
    streamer.actions = streamer.streamer.tick(&sources).into_iter().map(OwnedAction::from).collect();
    streamer.actions.len()
}

/// An action of the last tick, or NULL beyond the last. It and its strings last until the next tick.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_streamer_action(streamer: &WpdStreamer, index: usize) -> Option<&WpdAction> {
    streamer.actions.get(index).map(|owned| &owned.action)
}

/// Says that a load has succeeded.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_streamer_loaded(streamer: &mut WpdStreamer, ticket: u64) {
    streamer.streamer.loaded(Ticket(ticket));
}

/// Says that a load has failed, and holds nothing. It is tried again under a new ticket.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_streamer_failed(streamer: &mut WpdStreamer, ticket: u64) {
    streamer.streamer.failed(Ticket(ticket));
}

/// Says that a file is ready to draw.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_streamer_warmed_up(streamer: &mut WpdStreamer, ticket: u64) {
    streamer.streamer.warmed_up(Ticket(ticket));
}

/// How well loading keeps up with the source that fares worst.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_streamer_rating(streamer: &WpdStreamer) -> WpdRating {
    streamer.streamer.rating().into()
}

/// Whether the game should stand still, and only tick, until this is false.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_streamer_should_block(streamer: &WpdStreamer) -> bool {
    streamer.streamer.should_block()
}

/// Whether every cell is as the sources ask, and no later manifest waits.
#[unsafe(no_mangle)]
pub extern "C" fn wpd_streamer_is_settled(streamer: &WpdStreamer) -> bool {
    streamer.streamer.is_settled()
}

/// Gives the state of the cell with this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wpd_streamer_cell_state(streamer: &WpdStreamer, cell: *const c_char) -> WpdCellState {
    unsafe { text(cell) }.map_or(WpdCellState::Removed, |cell| streamer.streamer.state(cell).into())
}

/// Leaves an instance out, or brings it back. `number` counts through the actor's instances, from 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wpd_streamer_hide_instance(
    streamer: &mut WpdStreamer,
    guid: *const c_char,
    number: usize,
    hidden: bool,
) -> bool {
    report(|| Ok(streamer.streamer.hide_instance(&InstanceHandle::new(unsafe { text(guid) }?, number), hidden)?))
        .is_some()
}

/// Puts an instance's origin at three coordinates within the bounds of its batch, or with NULL back in its own place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wpd_streamer_move_instance(
    streamer: &mut WpdStreamer,
    guid: *const c_char,
    number: usize,
    position: *const f64,
) -> bool {
    let position = unsafe { position.cast::<[f64; 3]>().as_ref() }.copied();
    report(|| Ok(streamer.streamer.move_instance(&InstanceHandle::new(unsafe { text(guid) }?, number), position)?))
        .is_some()
}
