//! A texture's source image, and its channels packed as glTF wants them.

use std::rc::Rc;
use std::sync::Arc;

use glam::Vec4;
use serde::Serialize;
use wpd_base::{Digest, Weigh};
use wpd_scene::srgb::{linear_to_srgb, srgb_to_linear};
use wpd_scene::{Image, ImageRef, Library, Sampler, Texture, Wrap, to_byte};

use super::delta;
use super::graph::{Operand, Terms, TextureSample};
use crate::package::{Package, Payload, Properties};
use crate::{Fault, FaultKind, Gap, Oodle, Project, Result};

const MAX_SIDE: f64 = 16_384.0;

type ToRgba = fn(&[u8]) -> [u8; 4];

pub(crate) struct SourceTexture {
    package: Arc<Package>,
    payload: Payload,
    layout: SourceFormat,
    is_srgb: bool,
    pub(super) flips_green: bool,
    sampler: Sampler,
    /// The least and the greatest of each channel, linear, as the engine recorded them.
    color_range: Option<[Vec4; 2]>,
    oodle: Oodle,
}

#[derive(Serialize)]
struct SourceFormat {
    size: [u32; 2],
    format: String,
    compression: String,
}

impl SourceTexture {
    pub(super) fn open(path: &str, project: &Project) -> Result<Self> {
        Self::of(&project.object(path, &["Texture2D"])?.properties()?, project)
    }

    pub(crate) fn of(texture: &Properties, project: &Project) -> Result<Self> {
        let at_fault = |fault: Fault| fault.at(&texture.package.file);
        let source =
            texture.fields("Source").ok_or_else(|| at_fault(Fault::gap(Gap::Payload, "it has no source image")))?;
        let size = ["SizeX", "SizeY"].map(|name| source.number(name).filter(|side| (1.0..=MAX_SIDE).contains(side)));
        let [Some(width), Some(height)] = size else {
            return Err(at_fault(Fault::gap(Gap::TextureFormat, format!("a side of it is not from 1 to {MAX_SIDE}"))));
        };
        let old_png = (source.flag("bPNGCompressed") == Some(true)).then(|| "TSCF_PNG".into());
        let format = source.word("Format").unwrap_or_default();
        let compression = old_png.or(source.word("CompressionFormat")).unwrap_or("TSCF_None".into());
        let layout = SourceFormat { size: [width as u32, height as u32], format, compression };
        let wrap = ["AddressX", "AddressY"].map(|name| match texture.word(name).as_deref() {
            Some("TA_Clamp") => Wrap::Clamp,
            Some("TA_Mirror") => Wrap::Mirror,
            _ => Wrap::Repeat,
        });
        let pixel_size = if layout.format == "TSF_G8" { 1.0 } else { 4.0 };
        if layout.compression == "TSCF_UEDELTA" && width * height * pixel_size > delta::CONFIRMED_BYTES as f64 {
            let cause =
                "its image is delta-coded, and at this size the layout is a guess; look for bands in the result";
            project.note(at_fault(Fault::new(FaultKind::Remark, cause)));
        }
        let layers = [source.structs("LayerColorInfo_LockProtected")?, source.structs("LayerColorInfo")?].concat();
        let extreme = |name: &str| layers.first()?.get(name)?.color();
        let mut rest = texture.rest();
        Ok(Self {
            payload: rest.skip(6).and_then(|()| Payload::read(&mut rest)).map_err(at_fault)?,
            package: texture.package.clone(),
            layout,
            is_srgb: texture.flag("SRGB").unwrap_or(true),
            flips_green: texture.flag("bFlipGreenChannel").unwrap_or(false),
            sampler: Sampler { wrap, nearest: texture.word("Filter").as_deref() == Some("TF_Nearest") },
            color_range: extreme("ColorMin").zip(extreme("ColorMax")).map(Into::into),
            oodle: project.catalogue.oodle.clone(),
        })
    }

    /// Whether each channel spans what the engine recorded.
    fn has_recorded_range(&self, image: &Image) -> bool {
        let spans = |channel: usize, range: [Vec4; 2]| {
            let encode = if self.is_srgb && channel < 3 { linear_to_srgb } else { to_byte };
            let values = || image.pixels.iter().map(|pixel| pixel[channel]);
            let found = [values().min(), values().max()].map(Option::unwrap_or_default);
            found.into_iter().zip(range).all(|(found, recorded)| found.abs_diff(encode(recorded[channel])) <= 1)
        };
        self.color_range.is_some_and(|range| (0..4).all(|channel| spans(channel, range)))
    }

    pub(crate) fn decode(&self) -> Result<Image> {
        let SourceFormat { size: [width, height], format, compression } = &self.layout;
        let (size, pixel): (usize, ToRgba) = match format.as_str() {
            "TSF_BGRA8" => (4, |it| [it[2], it[1], it[0], it[3]]),
            "TSF_G8" => (1, |it| [it[0], it[0], it[0], 255]),
            "TSF_G16" => (2, |it| [it[1], it[1], it[1], 255]),
            "TSF_RGBA16" => (8, |it| [it[1], it[3], it[5], it[7]]),
            _ => return Err(Fault::gap(Gap::TextureFormat, format!("its pixels are {format}"))),
        };
        let is_delta = compression == "TSCF_UEDELTA" && matches!(format.as_str(), "TSF_BGRA8" | "TSF_G8");
        if !is_delta && !matches!(compression.as_str(), "TSCF_None" | "TSCF_PNG" | "TSCF_JPEG") {
            return Err(Fault::gap(Gap::TextureFormat, format!("its {format} pixels are compressed as {compression}")));
        }
        let mut bytes = self.payload.load(&self.package, &self.oodle)?;
        if is_delta || compression == "TSCF_None" {
            let row = *width as usize * size;
            let top_mip =
                bytes.get_mut(..row * *height as usize).ok_or_else(|| Fault::damage("it has too few pixels"))?;
            let is_decoded = !is_delta || delta::decode(top_mip, row);
            let image =
                Image { width: *width, height: *height, pixels: top_mip.chunks_exact(size).map(pixel).collect() };
            let is_confirmed = is_decoded && (!is_delta || self.has_recorded_range(&image));
            let unknown = || Fault::gap(Gap::TextureFormat, "its pixels are delta-coded in a layout that is not known");
            return is_confirmed.then_some(image).ok_or_else(unknown);
        }
        let mut image = Image::decode(&bytes).map_err(Fault::damage)?;
        // Unreal writes its blue-first pixels into a PNG as they are.
        if compression == "TSCF_PNG" && format == "TSF_BGRA8" {
            image.pixels.iter_mut().for_each(|stored| *stored = pixel(stored));
        }
        Ok(image)
    }
}

/// How one channel of an image is made.
struct ChannelSource {
    texture: SourceTexture,
    index: usize,
    /// The new byte for each old one.
    table: Vec<u8>,
}

struct Packed(ImageRef);

impl Weigh for Packed {
    fn weight(&self) -> usize {
        size_of::<Self>()
    }
}

/// Factors, and the texture that they multiply.
type Factored = ([f32; 4], Option<Texture>);

/// A plain scale goes into the factors, so that instances share an image.
pub(super) fn pack(channels: &Terms, is_srgb: bool, project: &Project, library: &Library) -> Result<Factored> {
    let mut factors = [1.0; 4];
    let mut recipes = [const { None }; 4];
    let mut first = None::<(Rc<TextureSample>, Sampler)>;
    for (number, channel) in channels.iter().enumerate() {
        let Operand::Texel(sample) = &channel.source else {
            factors[number] = channel.offset + channel.scale;
            continue;
        };
        let texture = SourceTexture::open(&sample.texture, project)?;
        first.get_or_insert((sample.clone(), texture.sampler));
        let is_plain = channel.offset == 0.0 && (0.0..=1.0).contains(&channel.scale);
        factors[number] = if is_plain { channel.scale } else { 1.0 };
        let convert = |byte: u8| {
            let value =
                if texture.is_srgb && channel.index < 3 { srgb_to_linear(byte) } else { f32::from(byte) / 255.0 };
            let value = if is_plain { value } else { value * channel.scale + channel.offset };
            if is_srgb && number < 3 { linear_to_srgb(value) } else { to_byte(value) }
        };
        recipes[number] =
            Some(ChannelSource { table: (0..=255).map(convert).collect(), index: channel.index, texture });
    }
    let Some((sample, sampler)) = first else { return Ok((factors, None)) };
    let present = recipes.each_ref().map(Option::as_ref);
    let key =
        Digest::of(&present.map(|it| it.map(|it| (it.texture.payload.id, &it.texture.layout, it.index, &it.table))));
    let stored =
        || library.memory.get_or_make(key, || Ok::<_, Fault>(Packed(library.add_image(&paint(&recipes, library)?)?)));
    if !library.store.contains(stored()?.0.blob) {
        library.memory.forget::<Packed>(key);
    }
    let TextureSample { uv_set, scale, offset, .. } = *sample;
    Ok((factors, Some(Texture { sampler, uv_set, scale, offset, ..Texture::new(stored()?.0) })))
}

/// It is as large as the largest source. Channels without a recipe are white.
fn paint(recipes: &[Option<ChannelSource>; 4], library: &Library) -> Result<Image> {
    let mut sources = Vec::new();
    for (number, recipe) in recipes.iter().enumerate().filter_map(|(number, recipe)| Some((number, recipe.as_ref()?))) {
        let texture = &recipe.texture;
        let image = library.memory.get_or_make(Digest::of(&(texture.payload.id, &texture.layout)), || texture.decode());
        sources.push((number, recipe, image.map_err(|fault| fault.at(&texture.package.file))?));
    }
    let (width, height) = sources.iter().fold((1, 1), |(x, y), (.., image)| (image.width.max(x), image.height.max(y)));
    Ok(Image::from_fn(width, height, |x, y| {
        let mut pixel = [u8::MAX; 4];
        for (number, recipe, image) in &sources {
            pixel[*number] = recipe.table[usize::from(image.stretched_pixel([x, y], [width, height])[recipe.index])];
        }
        pixel
    }))
}
