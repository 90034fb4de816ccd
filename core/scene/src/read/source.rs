//! All that a model is read from, with the bytes of each buffer view, wherever they lie and however they are compressed.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;
use std::sync::{Mutex, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use wpd_base::locked;

use super::compression::MeshoptView;
use super::document::Document;
use super::{ReadError, Result, Sidecars, invalid, item};
use crate::limits::MAX_DECOMPRESSED_BYTES;
use crate::{Library, is_lfs_pointer};

pub(super) struct GltfReader<'a> {
    pub(super) document: &'a Document<'a>,
    pub(super) files: &'a dyn Sidecars,
    /// The images that the model uses are added to it.
    pub(super) library: &'a Library,
    buffers: Vec<Cow<'a, [u8]>>,
    decompressed: Vec<OnceLock<Result<Vec<u8>>>>,
    warnings: Mutex<BTreeSet<String>>,
}

pub(super) fn unescape(uri: &str) -> String {
    percent_encoding::percent_decode_str(uri).decode_utf8_lossy().into_owned()
}

/// The bytes of a data URI, or `None` for any other.
pub(super) fn embedded(uri: &str) -> Option<Result<Vec<u8>>> {
    let (header, payload) = uri.strip_prefix("data:")?.split_once(',').unwrap_or_default();
    Some(if header.ends_with(";base64") {
        STANDARD_PAD_INDIFFERENT.decode(payload).or_else(|error| invalid(format!("a data URI is damaged: {error}")))
    } else {
        Ok(percent_encoding::percent_decode_str(payload).collect())
    })
}

impl<'a> GltfReader<'a> {
    pub(super) fn load(document: &'a Document<'a>, files: &'a dyn Sidecars, library: &'a Library) -> Result<Self> {
        let views = (0..document.root.buffer_views.len()).map(|index| &document.json["bufferViews"][index]);
        let sizes = views.filter_map(|view| Some(MeshoptView::of(view).ok()??.decompressed_bytes()));
        let decompressed_bytes = sizes.fold(0, u64::saturating_add);
        if decompressed_bytes > MAX_DECOMPRESSED_BYTES {
            let size = decompressed_bytes >> 20;
            return invalid(format!("its meshopt views would decompress to {size} MiB, over the limit of 2 GiB"));
        }
        let mut buffers = Vec::<Cow<[u8]>>::new();
        let mut total = 0;
        for (index, buffer) in document.root.buffers.iter().enumerate() {
            let extensions = &document.json["buffers"][index]["extensions"];
            let is_fallback = MeshoptView::EXTENSIONS.iter().any(|name| extensions[name]["fallback"] == true);
            buffers.push(match &buffer.uri {
                Some(uri) if !is_fallback => {
                    Cow::Owned(embedded(uri).unwrap_or_else(|| external(uri, buffer.byte_length.0, files))?)
                }
                _ => Cow::Borrowed(document.binary.filter(|_| index == 0).unwrap_or_default()),
            });
            total += buffers[index].len() as u64;
            if total > 2 * MAX_DECOMPRESSED_BYTES {
                let size = total >> 20;
                return invalid(format!("its first {} buffers hold {size} MiB, over the limit of 4 GiB", index + 1));
            }
        }
        let decompressed = document.root.buffer_views.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { document, files, library, buffers, decompressed, warnings: Mutex::default() })
    }

    pub(super) fn warn(&self, warning: impl Into<String>) {
        locked(&self.warnings).insert(warning.into());
    }

    pub(super) fn into_warnings(self) -> BTreeSet<String> {
        std::mem::take(&mut locked(&self.warnings))
    }

    pub(super) fn view(&self, index: usize) -> Result<&[u8]> {
        let view = item(&self.document.root.buffer_views, index, "buffer view")?;
        let Some(compressed) = MeshoptView::of(&self.document.json["bufferViews"][index])? else {
            return self.slice(view.buffer.value(), view.byte_offset.map_or(0, |offset| offset.0), view.byte_length.0);
        };
        let decode =
            || compressed.decode(self.slice(compressed.buffer, compressed.byte_offset, compressed.byte_length)?);
        self.decompressed[index].get_or_init(decode).as_deref().map_err(Clone::clone)
    }

    fn slice(&self, buffer: usize, offset: u64, length: u64) -> Result<&[u8]> {
        let bytes = item(&self.buffers, buffer, "buffer")?;
        let slice = bytes.get(offset as usize..offset.saturating_add(length) as usize);
        slice.map_or_else(|| invalid(format!("a buffer view runs past the end of buffer {buffer}")), Ok)
    }
}

fn external(uri: &str, length: u64, files: &dyn Sidecars) -> Result<Vec<u8>> {
    let uri = unescape(uri);
    let cause = match files.read(&uri) {
        Ok(bytes) if is_lfs_pointer(&bytes) => "it is a Git LFS pointer, not the buffer; run `git lfs pull`".into(),
        Ok(bytes) if (bytes.len() as u64) < length => {
            format!("it is truncated: it has {} of {length} bytes", bytes.len())
        }
        Ok(bytes) => return Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::NotFound => "the file is missing".into(),
        Err(error) => error.to_string(),
    };
    Err(ReadError::Referenced { uri, cause })
}
