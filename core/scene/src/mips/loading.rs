//! Gives a stored image's mips. From afar a photograph is seldom sampled at its two finest levels, which are fifteen
//! sixteenths of its memory, so those are decoded only when they are, and memory holds them apart.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use glam::UVec2;
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, BlobKind, Digest, Memory, Store, StoreError, Weigh};

use super::Mips;
use crate::decoded_image::{DecodedImage, PngRows, visit_jpeg_bands};
use crate::{Image, ImageError, ImageRef, Library, LibraryError};

/// Raise it with any change to the pixels that an image decodes or halves to.
const VERSION: u32 = 2;
pub(super) const DEFERRED_LEVELS: usize = 2;
/// A smaller image is kept whole.
const MIN_DEFERRED_PIXELS: usize = 512 * 512;
/// From this size every image is deferred, and its coarse levels are a memo, since they take long to decode again.
const MIN_LARGE_PIXELS: usize = 2048 * 2048;
/// A file with more pixels for each byte is a palette. The UVs on one barely move, so its finest level is the one that is sampled.
const MAX_PIXELS_A_BYTE: usize = 16;
/// So many rows stay in the processor's cache while they are halved.
const BAND_ROWS: u32 = 16 << DEFERRED_LEVELS;

/// An image's first level that is not deferred, with what only the whole image tells.
#[derive(Serialize, Deserialize)]
struct FirstLevel {
    size: UVec2,
    min_alpha: u8,
    image: Arc<Image>,
    /// A large image with alpha has them. An alpha test passes as much of them as of its finest level.
    picked: Option<Arc<Image>>,
}

/// What memory holds of every image that is sampled.
struct KeptLevels {
    size: UVec2,
    min_alpha: u8,
    /// They start from the first level.
    mips: Arc<Mips>,
    picked: Option<Arc<Image>>,
}

struct FinestLevels([Arc<Image>; DEFERRED_LEVELS]);

/// It holds the finest levels from when they are first sampled.
pub(super) struct DeferredLevels {
    pub(super) picked: Option<Arc<Image>>,
    file: Blob,
    srgb: bool,
    store: Arc<dyn Store>,
    memory: Memory,
    levels: OnceLock<Result<Arc<FinestLevels>, StoreError>>,
}

impl Weigh for KeptLevels {
    fn weight(&self) -> usize {
        self.mips.weight() + self.picked.as_ref().map_or(0, |picked| picked.weight())
    }
}

impl Weigh for FinestLevels {
    fn weight(&self) -> usize {
        self.0.iter().map(|level| level.weight()).sum()
    }
}

fn key_of(file: Digest, srgb: bool) -> Digest {
    Digest::of(&("mips", VERSION, file, srgb))
}

fn is_large(size: UVec2) -> bool {
    size.element_product() as usize >= MIN_LARGE_PIXELS
}

fn is_deferred(size: UVec2, file: &[u8]) -> bool {
    let is_photograph =
        (MIN_DEFERRED_PIXELS..MAX_PIXELS_A_BYTE * file.len()).contains(&(size.element_product() as usize));
    is_photograph || is_large(size)
}

/// Gives the pixels of the band's first level that is not deferred.
fn past_deferred(band: &Image, srgb: bool) -> Vec<[u8; 4]> {
    (1..DEFERRED_LEVELS).fold(band.halved(srgb), |band, _| band.halved(srgb)).pixels
}

/// One pixel from each square that the deferred levels would halve to one.
///
/// `top` is the band's first row in its image. A regular choice would beat against a regular pattern.
fn pick(band: &Image, top: u32) -> Image {
    const SIDE: u32 = 1 << DEFERRED_LEVELS;
    Image::from_fn(band.width.div_ceil(SIDE), band.height.div_ceil(SIDE), |x, y| {
        let seed = x.wrapping_mul(0x9E37_79B1) ^ (top / SIDE + y).wrapping_mul(0x85EB_CA6B);
        let hash = (seed ^ seed >> 15).wrapping_mul(0x2C1B_3C6D);
        let x = (x * SIDE + (hash >> 24) % SIDE).min(band.width - 1);
        let y = (y * SIDE + (hash >> 28) % SIDE).min(band.height - 1);
        band.pixels[(y * band.width + x) as usize]
    })
}

impl FirstLevel {
    fn whole(image: Arc<Image>) -> Self {
        Self { size: UVec2::new(image.width, image.height), min_alpha: image.min_alpha(), image, picked: None }
    }

    /// None if the image is small and has alpha, since an alpha test then reads the finest level, or if some rows are missing.
    fn halved(size: UVec2, srgb: bool, mut rows: impl FnMut(Range<u32>) -> Option<Image>) -> Option<Self> {
        let [width, height] = size.to_array().map(|side| side.div_ceil(1 << DEFERRED_LEVELS));
        let mut pixels = Vec::with_capacity((width * height) as usize);
        let mut picked = Vec::new();
        let mut min_alpha = u8::MAX;
        for top in (0..size.y).step_by(BAND_ROWS as usize) {
            let band = rows(top..(top + BAND_ROWS).min(size.y))?;
            min_alpha = min_alpha.min(band.min_alpha());
            if min_alpha < u8::MAX && !is_large(size) {
                return None;
            }
            pixels.extend(past_deferred(&band, srgb));
            if min_alpha < u8::MAX {
                // Only the alpha of the picked pixels is read, and the bands so far are opaque.
                picked.resize((width * (top >> DEFERRED_LEVELS)) as usize, [u8::MAX; 4]);
                picked.extend(pick(&band, top).pixels);
            }
        }
        let picked = (min_alpha < u8::MAX).then(|| Arc::new(Image { width, height, pixels: picked }));
        Some(Self { size, min_alpha, image: Arc::new(Image { width, height, pixels }), picked })
    }

    /// It never holds the whole image. None unless the file is a usual PNG or JPEG whose finest levels are deferred.
    fn in_bands(file: &[u8], srgb: bool) -> Option<Self> {
        let size = Image::dimensions(file).map(UVec2::from).filter(|&size| is_deferred(size, file))?;
        if Image::core_kind(file) == Some(BlobKind::Png) {
            let mut png = PngRows::of(file).filter(|png| is_large(size) || !png.has_alpha())?;
            return Self::halved(size, srgb, |rows| png.next_band(rows.len() as u32)).filter(|_| png.ends_soundly());
        }
        let [width, height] = size.to_array().map(|side| side.div_ceil(1 << DEFERRED_LEVELS));
        let mut pixels = Vec::new();
        visit_jpeg_bands(file, BAND_ROWS, |band| pixels.extend(past_deferred(band, srgb)))?;
        pixels.shrink_to_fit();
        Some(Self { size, min_alpha: u8::MAX, image: Arc::new(Image { width, height, pixels }), picked: None })
    }

    /// The file is a PNG or a JPEG.
    fn decode(file: &[u8], srgb: bool) -> Result<Self, ImageError> {
        let _span = tracing::info_span!("decode image").entered();
        if let Some(first) = Self::in_bands(file, srgb) {
            return Ok(first);
        }
        let decoded = DecodedImage::of(file)?;
        let size = UVec2::new(decoded.width(), decoded.height());
        let halved = is_deferred(size, file).then(|| Self::halved(size, srgb, |rows| Some(decoded.rows(rows))));
        Ok(halved.flatten().unwrap_or_else(|| Self::whole(Arc::new(decoded.into_image()))))
    }

    fn of_decoded(image: Arc<Image>, srgb: bool) -> Self {
        let size = UVec2::new(image.width, image.height);
        let band = |rows: Range<u32>| {
            let pixels = image.pixels[(rows.start * size.x) as usize..(rows.end * size.x) as usize].to_vec();
            Some(Image { width: size.x, height: rows.len() as u32, pixels })
        };
        is_large(size).then(|| Self::halved(size, srgb, band)).flatten().unwrap_or_else(|| Self::whole(image))
    }
}

impl Library {
    /// It does as [`Self::add_image_file`] does, for an image that will only be sampled, and keeps its mips in its place.
    pub(crate) fn add_texture_file(&self, bytes: &[u8], srgb: bool) -> Result<ImageRef, LibraryError> {
        let Some(kind) = Image::core_kind(bytes) else { return self.add_image_file(bytes) };
        let blob = self.store.write(kind, bytes)?;
        let kept = self.kept_levels(blob.digest, srgb, || FirstLevel::decode(bytes, srgb))?;
        let [width, height] = kept.size.to_array();
        Ok(ImageRef { blob, width, height, min_alpha: kept.min_alpha })
    }

    /// Call [`Mips::check`] once they have been sampled.
    pub fn mips(&self, file: Blob, srgb: bool) -> Result<Arc<Mips>, StoreError> {
        let kept = self.kept_levels(file.digest, srgb, || match self.memory.get::<Image>(file.digest) {
            Some(image) => Ok(FirstLevel::of_decoded(image, srgb)),
            None => FirstLevel::decode(&self.store.read(file)?, srgb).map_err(|_| StoreError::Lost(file)),
        })?;
        let KeptLevels { size, min_alpha, ref mips, ref picked } = *kept;
        if size == mips.size {
            return Ok(mips.clone());
        }
        let store = self.store.clone();
        let memory = self.memory.clone();
        let deferred = DeferredLevels { picked: picked.clone(), file, srgb, store, memory, levels: OnceLock::new() };
        Ok(Arc::new(Mips { size, min_alpha, deferred: Some(deferred), levels: mips.levels.clone(), curve: mips.curve }))
    }

    fn kept_levels<E>(
        &self,
        file: Digest,
        srgb: bool,
        decode: impl FnOnce() -> Result<FirstLevel, E>,
    ) -> Result<Arc<KeptLevels>, E> {
        let key = key_of(file, srgb);
        self.memory.get_or_make(key, || {
            let stored = self.store.read_memo(key).and_then(|bytes| wpd_base::decode::<FirstLevel>(&bytes));
            let is_new = stored.is_none();
            let first = stored.map_or_else(decode, Ok)?;
            if is_new && is_large(first.size) {
                self.store.write_memo(key, &wpd_base::encode(&first));
            }
            let FirstLevel { size, min_alpha, image, picked } = first;
            Ok(KeptLevels { size, min_alpha, mips: Arc::new(Mips::new(image, srgb)), picked })
        })
    }
}

impl DeferredLevels {
    /// None if the file cannot be read.
    #[inline(always)]
    pub(super) fn level(&self, level: usize) -> Option<&Arc<Image>> {
        Some(&self.levels.get_or_init(|| self.load()).as_ref().ok()?.0[level])
    }

    pub(super) fn error(&self) -> Option<&StoreError> {
        self.levels.get()?.as_ref().err()
    }

    #[inline(never)]
    fn load(&self) -> Result<Arc<FinestLevels>, StoreError> {
        self.memory.get_or_make(key_of(self.file.digest, self.srgb), || {
            let _span = tracing::info_span!("decode finest mips").entered();
            let decode = || Image::decode(&self.store.read(self.file)?).map_err(|_| StoreError::Lost(self.file));
            let finest = self.memory.get::<Image>(self.file.digest).map_or_else(|| decode().map(Arc::new), Ok)?;
            let halved = Arc::new(finest.halved(self.srgb));
            Ok(FinestLevels([finest, halved]))
        })
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec2;
    use wpd_base::{BlobKind, MemoryStore};

    use super::*;
    use crate::Sampler;

    const MEMORY: u64 = 1 << 28;

    /// It holds one memo, which other stores may share.
    #[derive(Default)]
    struct StoreWithMemo(MemoryStore, Arc<OnceLock<(Digest, Vec<u8>)>>);

    impl Store for StoreWithMemo {
        fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
            self.0.read(blob)
        }

        fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError> {
            self.0.write(kind, bytes)
        }

        fn contains(&self, blob: Blob) -> bool {
            self.0.contains(blob)
        }

        fn read_memo(&self, key: Digest) -> Option<Vec<u8>> {
            self.1.get().filter(|(known, _)| *known == key).map(|(_, bytes)| bytes.clone())
        }

        fn write_memo(&self, key: Digest, bytes: &[u8]) {
            self.1.set((key, bytes.to_vec())).unwrap();
        }
    }

    fn noise(width: u32, height: u32, last_alpha: u8) -> Image {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut image = Image::from_fn(width, height, |_, _| (rng.u32(..) | 0xFF << 24).to_le_bytes());
        image.pixels[(width * height - 1) as usize][3] = last_alpha;
        image
    }

    fn assert_are_of(mips: &Mips, image: Image, srgb: bool) {
        let whole = Mips::new(Arc::new(image), srgb);
        assert_eq!((mips.size, mips.min_alpha, mips.last_level()), (whole.size, whole.min_alpha, whole.last_level()));
        assert!((0..=whole.last_level()).all(|level| mips.image(level) == whole.image(level)));
        assert_eq!(mips.check(), Ok(()));
    }

    #[test]
    fn a_photographs_finest_levels_take_memory_only_once_sampled_and_all_are_those_of_the_whole_image() {
        for (srgb, last_alpha) in [(true, 255), (false, 255), (true, 254)] {
            let library = Library::new(Arc::new(MemoryStore::default()), MEMORY);
            let image = noise(517, 515, last_alpha);
            let whole_weight = image.weight() as u64;
            let file = library.add_texture_file(&image.encode_png(), srgb).unwrap();
            let mips = library.mips(file.blob, srgb).unwrap();
            assert_eq!(mips.sample_alpha(Vec2::ZERO, 0, Sampler::default()) == 1.0, last_alpha == 255);
            assert_eq!(library.memory.weight() < whole_weight / 10, last_alpha == 255);
            assert_are_of(&mips, image, srgb);
            assert!(library.memory.weight() > whole_weight);
        }
    }

    #[test]
    fn a_png_of_any_kind_gives_in_bands_what_it_does_whole_and_half_of_one_is_refused() {
        use png::{BitDepth, ColorType};
        let mut rng = fastrand::Rng::with_seed(1);
        let size = UVec2::new(517, 515);
        let wide = [ColorType::Grayscale, ColorType::Rgb].map(|colour| (colour, BitDepth::Sixteen));
        for (colour, depth) in
            [(ColorType::Indexed, BitDepth::Four), (ColorType::Rgb, BitDepth::Eight), wide[0], wide[1]]
        {
            let mut file = Vec::new();
            let mut encoder = png::Encoder::new(&mut file, size.x, size.y);
            encoder.set_color(colour);
            encoder.set_depth(depth);
            encoder.set_compression(png::Compression::NoCompression);
            encoder.set_palette(Vec::from_iter(100..148));
            let mut samples = vec![0; (517 * colour.samples() * depth as usize).div_ceil(8) * 515];
            rng.fill(&mut samples);
            encoder.write_header().unwrap().write_image_data(&samples).unwrap();
            let whole = Mips::new(Arc::new(Image::decode(&file).unwrap()), true);
            assert!(FirstLevel::in_bands(&file, true).unwrap().image == *whole.image(DEFERRED_LEVELS), "{colour:?}");
            assert!(matches!(FirstLevel::decode(&file[..file.len() / 2], true), Err(ImageError::Damaged(_))));
        }
    }

    #[test]
    fn a_large_images_coarse_levels_need_no_file_after_a_restart_and_its_finest_report_a_lost_one() {
        let image = noise(2048, 2049, 7);
        let png = image.encode_png();
        let store = StoreWithMemo::default();
        let with_memo_alone = StoreWithMemo(MemoryStore::default(), store.1.clone());
        let first = Library::new(Arc::new(store), MEMORY);
        let file = first.add_image_file(&png).unwrap().blob;
        assert_are_of(&first.mips(file, true).unwrap(), image, true);

        let mips = Library::new(Arc::new(with_memo_alone), MEMORY).mips(file, true).unwrap();
        assert_eq!(mips.image(2), first.mips(file, true).unwrap().image(2));
        assert_eq!(mips.check(), Ok(()));
        mips.sample(Vec2::ZERO, 1, Sampler::default());
        assert_eq!(mips.check(), Err(StoreError::Lost(file)));
    }

    #[test]
    fn an_alpha_test_of_a_large_wire_fence_passes_as_much_from_afar_and_needs_no_finest_level() {
        let library = Library::new(Arc::new(MemoryStore::default()), MEMORY);
        let fence = Image::from_fn(2050, 2047, |x, _| [90, 90, 90, if x % 4 == 1 { 255 } else { 0 }]);
        let mips = library.mips(library.add_texture_file(&fence.encode_png(), true).unwrap().blob, true).unwrap();
        assert_eq!(mips.level_for_test(1), 0);
        let mut rng = fastrand::Rng::with_seed(1);
        let alpha = |_| mips.sample_alpha(Vec2::new(rng.f32(), rng.f32()), mips.level_for_test(5), Sampler::default());
        let alphas = Vec::from_iter((0..40_000).map(alpha));
        assert!(alphas.iter().all(|&alpha| alpha == 0.0 || alpha == 1.0));
        assert!((alphas.iter().sum::<f32>() / alphas.len() as f32 - 0.25).abs() < 0.01);
        assert!(library.memory.weight() < fence.weight() as u64 / 5);
    }
}
