//! Gives the stage its layers. An identifier is a path from the folder of the stage's own file.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, Cursor, ErrorKind};
use std::rc::Rc;
use std::sync::mpsc::{self, Sender};

use openusd::ar::{self, Asset, ResolvedPath, Resolver};
use wpd_scene::{ReadError, is_lfs_pointer};

use super::paths::line_of_endless_path;
use super::probe::is_safe_to_decode;
use crate::model_file::{ModelFile, Result, extension_of};
use crate::nearby;

/// The parser of text recurses once for each bracket.
const MAX_NESTING: usize = 1024;

/// The parser refuses each of the first, and the second serves as well for drawing.
const UNPARSED: [(&str, &str); 5] = [
    ("append inactiveIds", "inactiveIds"),
    ("prepend inactiveIds", "inactiveIds"),
    ("add inactiveIds", "inactiveIds"),
    ("delete inactiveIds", "activatedIds"),
    (" pathExpression ", " string "),
];

/// Where it was found, and its bytes.
type LayerFile = (String, Vec<u8>);

pub(super) struct LayerRequest {
    path: String,
    reply: Sender<Result<Option<LayerFile>>>,
}

impl LayerRequest {
    pub(super) fn answer(self, model: ModelFile) {
        let layer = find(model, &self.path).and_then(|found| found.map(|layer| checked(layer, model)).transpose());
        let _ = self.reply.send(layer);
    }
}

fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || path.contains(':')
}

/// Many layers share a name, such as `geo.usd`, so only a path from another machine is looked for elsewhere.
fn find(model: ModelFile, path: &str) -> Result<Option<LayerFile>> {
    if is_absolute(path) {
        return nearby::find(model, path);
    }
    match model.files.read(path) {
        Ok(bytes) => Ok(Some((path.into(), bytes))),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(ReadError::Referenced { uri: path.into(), cause: error.to_string() }),
    }
}

fn checked((path, bytes): LayerFile, model: ModelFile) -> Result<LayerFile> {
    let is_binary = bytes.starts_with(b"PXR-USDC");
    let is_package = bytes.starts_with(b"PK") && extension_of(&path) == "usdz";
    if is_package || (is_binary && is_safe_to_decode(&bytes, model.library)?) {
        return Ok((path, bytes));
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    let step = |depth: &mut usize, byte: u8| {
        *depth = (*depth + usize::from(b"([{".contains(&byte))).saturating_sub(usize::from(b")]}".contains(&byte)));
        Some(*depth)
    };
    let cause = match () {
        () if is_binary => "it is damaged: the USD reader gave up".into(),
        () if is_lfs_pointer(&bytes) => "it is a Git LFS pointer, not the layer; run `git lfs pull`".into(),
        () if bytes.is_empty() => "the file is empty".into(),
        () if !text.starts_with("#usda") => "it is not a USD file".into(),
        () if text.bytes().scan(0, step).any(|depth| depth > MAX_NESTING) => {
            format!("its brackets nest deeper than the limit of {MAX_NESTING}")
        }
        () if let Some(line) = line_of_endless_path(&text) => format!("the path at line {line} is malformed"),
        () => {
            // The parser takes anything after the version for part of it.
            let (header, rest) = text.split_once('\n').unwrap_or((&text, ""));
            let rest = UNPARSED.iter().fold(rest.to_owned(), |text, (written, instead)| text.replace(written, instead));
            return Ok((path, format!("{}\n{rest}", header.trim_end()).into_bytes()));
        }
    };
    Err(if path == model.name { ReadError::Invalid(cause) } else { ReadError::Referenced { uri: path, cause } })
}

/// `written` as the layer `anchor` means it.
pub(super) fn anchored(written: &str, anchor: &str) -> String {
    let written = written.replace('\\', "/");
    if let Some((package, inner)) = ar::split_package_relative_path_outer(&written).filter(|_| written.ends_with(']')) {
        return ar::join_package_relative_path(&anchored(&package, anchor), &inner);
    }
    if is_absolute(&written) {
        return written;
    }
    if let Some((package, inner)) = ar::split_package_relative_path_outer(anchor).filter(|_| anchor.ends_with(']')) {
        return ar::join_package_relative_path(&package, &anchored(&written, &inner));
    }
    let mut parts: Vec<&str> = anchor.split('/').collect();
    parts.pop();
    for part in written.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub(super) struct LayerResolver {
    requests: Sender<LayerRequest>,
    /// They are by the path that was asked for, and by the one that was found.
    layers: RefCell<BTreeMap<String, Option<Rc<LayerFile>>>>,
    /// It will hold why a layer was withheld, which the stage takes for a missing one.
    pub(super) refusal: Rc<Cell<Option<ReadError>>>,
}

impl LayerResolver {
    pub(super) fn new(requests: Sender<LayerRequest>) -> Self {
        Self { requests, layers: RefCell::default(), refusal: Rc::default() }
    }

    fn layer(&self, path: &str) -> Option<Rc<LayerFile>> {
        if let Some(known) = self.layers.borrow().get(path) {
            return known.clone();
        }
        let (reply, answer) = mpsc::channel();
        self.requests.send(LayerRequest { path: path.into(), reply }).ok()?;
        let layer = answer.recv().ok()?.map_err(|error| self.refusal.set(Some(error))).ok().flatten().map(Rc::new);
        let mut layers = self.layers.borrow_mut();
        layers.extend(layer.iter().map(|layer| (layer.0.clone(), Some(layer.clone()))));
        layers.insert(path.into(), layer.clone());
        layer
    }
}

impl Resolver for LayerResolver {
    fn create_identifier(&self, written: &str, anchor: Option<&ResolvedPath>) -> String {
        let anchor = anchor.filter(|_| !written.is_empty()).map(ToString::to_string);
        anchor.map_or(written.into(), |anchor| anchored(written, &anchor))
    }

    /// Anything but a layer is looked for later, if it is needed.
    fn resolve(&self, path: &str) -> Option<ResolvedPath> {
        match extension_of(path.trim_end_matches(']')).as_str() {
            "usd" | "usda" | "usdc" | "usdz" => self.layer(path).map(|layer| ResolvedPath::new(&layer.0)),
            _ => Some(ResolvedPath::new(path)),
        }
    }

    fn resolve_for_new_asset(&self, _: &str) -> Option<ResolvedPath> {
        None
    }

    fn open_asset(&self, path: &ResolvedPath) -> io::Result<Box<dyn Asset>> {
        Ok(Box::new(Cursor::new(self.layer(&path.to_string()).ok_or(ErrorKind::NotFound)?.1.clone())))
    }

    fn get_modification_timestamp(&self, _: &str, _: &ResolvedPath) -> Option<std::time::SystemTime> {
        None
    }
}
