//! Reads a field from a PNG, r16, TIFF or EXR file.

use std::io::Cursor;

use glam::UVec2;
use image::{DynamicImage, ImageDecoder};
use tiff::decoder::DecodingResult;

use super::{Field, Precision, voids};
use crate::{MAX_DECOMPRESSED_BYTES, is_lfs_pointer};

const MAX_SIDE: u32 = 32_768;

type Result<T, E = FieldError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum FieldError {
    #[error("{0}")]
    Unreadable(String),
    #[error("it is a Git LFS pointer, not the map; run `git lfs pull`")]
    LfsPointer,
    #[error("it is not a PNG, TIFF, EXR or .r16 file")]
    UnknownFormat,
    #[error("it cannot be decoded: {0}")]
    Damaged(String),
    #[error("its samples are of a type that wpd does not read")]
    SampleType,
    #[error("it has no such channel")]
    NoChannel,
    #[error("it is {} × {}; a side must be from 1 to {MAX_SIDE}", .0.x, .0.y)]
    Size(UVec2),
    #[error("it would decompress to {} MiB, over the limit of 2 GiB; split it", .0 >> 20)]
    TooLarge(u64),
    #[error("its {0} bytes are not {x} × {y} 16-bit samples; give its `size`", x = .1.x, y = .1.y)]
    RawSize(usize, UVec2),
    #[error("it has {0} samples, or {side} × {side}, over the limit of {MAX_SIDE} a side; split it", side = .0.isqrt())]
    RawLength(u64),
    #[error("sample ({x}, {y}) is {value}, which is no height; fill the voids")]
    Void { x: usize, y: usize, value: f32 },
    #[error("it is all one void: every sample has its no-data value")]
    NoData,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    #[default]
    Little,
    Big,
}

/// What the file itself cannot say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldRequest {
    /// These two are for a raw file, which has 16-bit samples and is by default square.
    pub size: Option<UVec2>,
    pub byte_order: ByteOrder,
    pub channel: usize,
    /// Only heights have voids to fill: a weight without data is what its value says.
    pub is_height: bool,
}

/// Says which samples of an interleaved image to take.
#[derive(Clone, Copy)]
struct ChannelSelection {
    size: UVec2,
    channel: usize,
}

impl ChannelSelection {
    fn from<T: Copy, const N: usize>(self, all: &[T], encoding: Precision, bytes: fn(T) -> [u8; N]) -> Result<Field> {
        let channels = all.len() / (self.size.x as usize * self.size.y as usize);
        // Grey has one value for every colour channel, and may have alpha after it.
        let channel = match (channels, self.channel) {
            (0, _) => return Err(FieldError::SampleType),
            (1 | 2, 0..=2) => 0,
            (2, _) => 1,
            (_, channel) if channel < channels => channel,
            _ => return Err(FieldError::NoChannel),
        };
        let samples: Vec<[u8; N]> = all.chunks_exact(channels).map(|pixel| bytes(pixel[channel])).collect();
        Ok(Field { size: self.size, encoding, bytes: samples.into_flattened() })
    }
}

fn checked(size: UVec2) -> Result<UVec2> {
    let fits = size.min_element() >= 1 && size.max_element() <= MAX_SIDE;
    fits.then_some(size).ok_or(FieldError::Size(size))
}

fn check_bytes(size: UVec2, bytes_a_pixel: u64) -> Result<()> {
    match size.as_i64vec2().element_product() as u64 * bytes_a_pixel {
        ..=MAX_DECOMPRESSED_BYTES => Ok(()),
        bytes => Err(FieldError::TooLarge(bytes)),
    }
}

/// The mean bend along some rows, as a share of their range. Ground is far below noise, which has about a half.
fn roughness(samples: &[[u8; 2]], size: UVec2, read: fn([u8; 2]) -> u16) -> f64 {
    let rows = || samples.chunks(size.x as usize).step_by(size.y.div_ceil(256) as usize);
    let values = || rows().flatten().map(|&sample| read(sample));
    let range = values().max().unwrap_or(0) - values().min().unwrap_or(0);
    let value = |sample: [u8; 2]| f64::from(read(sample));
    let bends =
        rows().flat_map(|row| row.windows(3)).map(|it| (value(it[0]) - 2.0 * value(it[1]) + value(it[2])).abs());
    bends.sum::<f64>() / values().count() as f64 / f64::from(range.max(1))
}

fn damaged(error: impl std::fmt::Display) -> FieldError {
    FieldError::Damaged(error.to_string())
}

fn is_raw(file_name: &str) -> bool {
    [".r16", ".raw"].iter().any(|end| file_name.to_lowercase().ends_with(end))
}

impl Field {
    /// A raw file's length tells that it is too large, before any of it is read.
    pub fn check_length(file_name: &str, bytes: u64) -> Result<()> {
        let is_too_long = is_raw(file_name) && bytes > 2 * u64::from(MAX_SIDE).pow(2);
        if is_too_long { Err(FieldError::RawLength(bytes / 2)) } else { Ok(()) }
    }

    /// It also returns a warning, if it has one.
    pub fn decode(bytes: Vec<u8>, file_name: &str, request: FieldRequest) -> Result<(Self, Option<String>)> {
        let _span = tracing::info_span!("decode field").entered();
        let (field, warning) = match &bytes[..] {
            _ if is_lfs_pointer(&bytes) => return Err(FieldError::LfsPointer),
            _ if is_raw(file_name) => Self::from_raw(bytes, request)?,
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::from_tiff(&bytes, request)?,
            [0x76, 0x2F, 0x31, 0x01, ..] => (Self::from_exr(&bytes, request.channel)?, None),
            _ => (Self::from_image(&bytes, request.channel)?, None),
        };
        let may_have_voids = matches!(field.encoding, Precision::I16 | Precision::F32);
        // Elevation models mark a void with the least value that they can hold.
        let is_void = |(_, value): &(usize, f32)| !(-32_767.0..=1e9).contains(value);
        if may_have_voids && let Some((index, value)) = field.values().enumerate().find(is_void) {
            let width = field.size.x as usize;
            return Err(FieldError::Void { x: index % width, y: index / width, value });
        }
        Ok((field, warning))
    }

    fn values(&self) -> impl ExactSizeIterator<Item = f32> {
        (0..self.bytes.len() / self.encoding.width()).map(|index| self.encoding.read(&self.bytes, index))
    }

    fn from_raw(mut bytes: Vec<u8>, request: FieldRequest) -> Result<(Self, Option<String>)> {
        let size = request.size.unwrap_or(UVec2::splat((bytes.len() / 2).isqrt() as u32));
        if bytes.len() as u64 != 2 * u64::from(size.x) * u64::from(size.y) {
            return Err(FieldError::RawSize(bytes.len(), size));
        }
        let size = checked(size)?;
        let samples: &mut [[u8; 2]] = bytes.as_chunks_mut().0;
        let other = match request.byte_order {
            ByteOrder::Little => "big",
            ByteOrder::Big => {
                samples.iter_mut().for_each(|sample| sample.reverse());
                "little"
            }
        };
        let [as_read, swapped] = [u16::from_le_bytes, u16::from_be_bytes].map(|read| roughness(samples, size, read));
        let warning = (as_read > 0.002 && as_read > 4.0 * swapped).then(|| {
            format!("its samples are noise in this byte order, and smooth as {other}-endian; set `byte_order` to \"{other}\"")
        });
        Ok((Self { size, encoding: Precision::U16, bytes }, warning))
    }

    /// Returns how many there were.
    fn fill_voids(&mut self, no_data: f32) -> Result<usize> {
        let is_void = |value: &f32| *value == no_data || value.is_nan();
        let count = match self.values().filter(is_void).count() {
            0 => return Ok(0),
            count if count == self.values().len() => return Err(FieldError::NoData),
            count => count,
        };
        let mut heights: Vec<f32> = self.values().map(|value| if is_void(&value) { f32::NAN } else { value }).collect();
        voids::fill(&mut heights, self.size);
        for (sample, height) in self.bytes.chunks_exact_mut(self.encoding.width()).zip(heights) {
            match self.encoding {
                Precision::U8 => sample[0] = height.round() as u8,
                Precision::U16 => sample.copy_from_slice(&(height.round() as u16).to_le_bytes()),
                Precision::I16 => sample.copy_from_slice(&(height.round() as i16).to_le_bytes()),
                Precision::F32 => sample.copy_from_slice(&height.to_le_bytes()),
            }
        }
        Ok(count)
    }

    fn from_image(bytes: &[u8], channel: usize) -> Result<Self> {
        let format = image::guess_format(bytes).map_err(|_| FieldError::UnknownFormat)?;
        let mut reader = image::ImageReader::with_format(Cursor::new(bytes), format);
        let mut limits = image::Limits::default();
        limits.max_alloc = Some(MAX_DECOMPRESSED_BYTES);
        reader.limits(limits);
        let decoder = reader.into_decoder().map_err(damaged)?;
        let pick = ChannelSelection { size: checked(decoder.dimensions().into())?, channel };
        check_bytes(pick.size, decoder.color_type().bytes_per_pixel().into())?;
        let image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        match image.as_flat_samples_u16() {
            Some(wide) => pick.from(wide.samples, Precision::U16, u16::to_le_bytes),
            None => pick.from(image.as_bytes(), Precision::U8, u8::to_le_bytes),
        }
    }

    fn from_tiff(bytes: &[u8], request: FieldRequest) -> Result<(Self, Option<String>)> {
        let channel = request.channel;
        let mut limits = tiff::decoder::Limits::default();
        limits.decoding_buffer_size = MAX_DECOMPRESSED_BYTES as usize;
        limits.intermediate_buffer_size = MAX_DECOMPRESSED_BYTES as usize;
        let mut decoder = tiff::decoder::Decoder::new(Cursor::new(bytes)).map_err(damaged)?.with_limits(limits);
        let pick = ChannelSelection { size: checked(decoder.dimensions().map_err(damaged)?.into())?, channel };
        let layout = decoder.colortype().map_err(damaged)?;
        check_bytes(pick.size, (u64::from(layout.bit_depth()) * u64::from(layout.num_samples())).div_ceil(8))?;
        let declared = decoder.get_tag_ascii_string(tiff::tags::Tag::GdalNodata).ok().filter(|_| request.is_height);
        let no_data = declared.and_then(|text| text.trim().replace(',', ".").parse::<f64>().ok());
        let mut field = match decoder.read_image().map_err(damaged)? {
            DecodingResult::U8(all) => pick.from(&all, Precision::U8, u8::to_le_bytes),
            DecodingResult::U16(all) => pick.from(&all, Precision::U16, u16::to_le_bytes),
            DecodingResult::I16(all) => pick.from(&all, Precision::I16, i16::to_le_bytes),
            DecodingResult::I32(all) => pick.from(&all, Precision::F32, |value| (value as f32).to_le_bytes()),
            DecodingResult::F16(all) => pick.from(&all, Precision::F32, |value| value.to_f32().to_le_bytes()),
            DecodingResult::F32(all) => pick.from(&all, Precision::F32, f32::to_le_bytes),
            DecodingResult::F64(all) => pick.from(&all, Precision::F32, |value| (value as f32).to_le_bytes()),
            _ => Err(FieldError::SampleType),
        }?;
        let voids = no_data.map_or(Ok(0), |value| field.fill_voids(value as f32))?;
        let warning = format!("{voids} samples have no data; these voids are filled from their rims");
        Ok((field, (voids > 0).then_some(warning)))
    }

    /// Block by block, since the crate's image reader believes what a block says of its own place.
    fn from_exr(bytes: &[u8], channel: usize) -> Result<Self> {
        use exr::block::reader::ChunksReader;
        use exr::prelude::{Error, SampleType, f16};
        let file = exr::block::read(Cursor::new(bytes), false).map_err(damaged)?;
        let layer = file.headers().iter().position(|header| !header.deep).ok_or(FieldError::SampleType)?;
        let header = file.headers()[layer].clone();
        let size = checked(UVec2::new(header.layer_size.0 as u32, header.layer_size.1 as u32))?;
        check_bytes(size, header.channels.bytes_per_pixel.max(4) as u64)?;
        let channels = &header.channels.list;
        let named = channels.iter().position(|known| known.name == *["R", "G", "B", "A"][channel]);
        let channel = named.or(channels.len().checked_sub(1)).ok_or(FieldError::NoChannel)?;

        // What no block fills is a void.
        let mut samples = vec![f32::NAN.to_le_bytes(); header.layer_size.area()];
        let is_wanted = |block: exr::block::BlockIndex| block.layer == layer && block.level == exr::math::Vec2(0, 0);
        let blocks = file.filter_chunks(false, |_, _, block| is_wanted(block)).map_err(damaged)?;
        let filled = blocks.decompress_sequential(false, |_, block| {
            let misplaced = || Error::Invalid("a block's place".into());
            is_wanted(block.index).then_some(()).ok_or_else(misplaced)?;
            for line in block.lines(&header.channels).filter(|line| line.location.channel == channel) {
                let start = line.location.position.1 * size.x as usize + line.location.position.0;
                let row = samples.get_mut(start..start + line.location.sample_count).ok_or_else(misplaced)?;
                let values: Result<Vec<f32>, Error> = match channels[channel].sample_type {
                    SampleType::F16 => line.read_samples::<f16>().map(|value| Ok(value?.to_f32())).collect(),
                    SampleType::F32 => line.read_samples::<f32>().collect(),
                    SampleType::U32 => line.read_samples::<u32>().map(|value| Ok(value? as f32)).collect(),
                };
                row.iter_mut().zip(values?).for_each(|(sample, value)| *sample = value.to_le_bytes());
            }
            Ok(())
        });
        filled.map(|()| Self { size, encoding: Precision::F32, bytes: samples.into_flattened() }).map_err(damaged)
    }
}

#[cfg(test)]
mod tests {
    use glam::{IVec2, Vec2};
    use tiff::encoder::{TiffEncoder, colortype};

    use super::*;

    const SAMPLES: [u16; 6] = [0, 300, 600, 900, 1200, 30_000];

    fn tiff<C: colortype::ColorType>(samples: &[C::Inner]) -> Vec<u8>
    where
        [C::Inner]: tiff::encoder::TiffValue,
    {
        let mut bytes = Cursor::new(Vec::new());
        TiffEncoder::new(&mut bytes).unwrap().write_image::<C>(3, 2, samples).unwrap();
        bytes.into_inner()
    }

    fn exr() -> Vec<u8> {
        use exr::prelude::*;
        let channel = AnyChannel::new("Y", FlatSamples::F32(SAMPLES.map(f32::from).to_vec()));
        let mut bytes = Cursor::new(Vec::new());
        Image::from_channels((3, 2), AnyChannels::sort(SmallVec::from_elem(channel, 1)))
            .write()
            .to_buffered(&mut bytes)
            .unwrap();
        bytes.into_inner()
    }

    #[test]
    fn every_format_gives_the_same_samples() {
        let sized = FieldRequest { size: Some(UVec2::new(3, 2)), ..FieldRequest::default() };
        let mut png = Vec::new();
        let grey = image::ImageBuffer::<image::Luma<u16>, _>::from_raw(3, 2, SAMPLES.to_vec()).unwrap();
        grey.write_to(&mut Cursor::new(&mut png), image::ImageFormat::Png).unwrap();
        for (name, bytes) in [
            ("a.png", png),
            ("a.R16", SAMPLES.map(u16::to_le_bytes).concat()),
            ("unsigned.tif", tiff::<colortype::Gray16>(&SAMPLES)),
            ("signed.tif", tiff::<colortype::GrayI16>(&SAMPLES.map(|sample| sample as i16))),
            ("float.tif", tiff::<colortype::Gray32Float>(&SAMPLES.map(f32::from))),
            ("a.exr", exr()),
        ] {
            let field = Field::decode(bytes.clone(), name, sized).unwrap().0;
            assert_eq!([0, 1, 2, 3, 4, 5].map(|n| field.at(n % 3, n / 3)), SAMPLES.map(f32::from), "{name}");
            assert_eq!(field.window(IVec2::new(1, -5), IVec2::splat(9)).0.sample(Vec2::new(0.0, 0.5)), 750.0);
            assert!(Field::decode(bytes[..bytes.len() / 2].to_vec(), name, sized).is_err(), "{name}");
        }
    }

    #[test]
    fn no_changed_byte_of_an_exr_file_panics() {
        let whole = exr();
        let refused = (0..whole.len()).flat_map(|at| [1, 3].map(|bits| (at, bits))).filter(|&(at, bits)| {
            let mut damaged = whole.clone();
            damaged[at] ^= bits;
            Field::decode(damaged, "a.exr", FieldRequest::default()).is_err()
        });
        assert!(refused.count() > 100);
    }

    #[test]
    fn a_small_file_that_claims_a_huge_picture_is_refused_before_it_is_decoded() {
        let mut png = Vec::new();
        let side = 30_000;
        let mut encoder = png::Encoder::new(&mut png, side, side);
        encoder.set_color(png::ColorType::Rgba);
        encoder.write_header().unwrap().write_chunk(png::chunk::IDAT, &[0; 8]).unwrap();
        assert!(
            Field::decode(png, "a.png", FieldRequest::default()).unwrap_err().to_string().contains("limit of 2 GiB")
        );
    }

    #[test]
    fn a_declared_void_is_filled_from_its_rim_unless_it_is_a_weight_or_all_there_is() {
        let decode = |samples: &[f32], declared: &str, is_height: bool| {
            let mut bytes = Cursor::new(Vec::new());
            let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
            let mut image = encoder.new_image::<colortype::Gray32Float>(5, 1).unwrap();
            image.encoder().write_tag(tiff::tags::Tag::GdalNodata, declared).unwrap();
            image.write_data(samples).unwrap();
            Field::decode(bytes.into_inner(), "dem.tif", FieldRequest { is_height, ..FieldRequest::default() })
        };
        for (declared, void) in
            [("-9999", -9999.0), ("0", 0.0), ("nan", f32::NAN), ("-3.4028234663852886e+38", f32::MIN)]
        {
            let (field, warning) = decode(&[10.0, void, void, void, 20.0], declared, true).unwrap();
            assert_eq!([0, 1, 2, 3, 4].map(|x| field.at(x, 0)), [10.0, 10.0, 15.0, 20.0, 20.0], "{declared}");
            assert!(warning.unwrap().starts_with("3 samples"));
        }
        assert_eq!(decode(&[1.0, 0.0, 1.0, 1.0, 1.0], "0", false).unwrap().0.at(1, 0), 0.0);
        assert!(matches!(decode(&[-9999.0; 5], "-9999", true), Err(FieldError::NoData)));
    }

    #[test]
    fn only_a_raw_file_that_is_plainly_in_the_other_byte_order_gets_a_warning() {
        let hills =
            |index: u32| 0.5 + 0.25 * (libm::sinf((index % 64) as f32 / 9.0) + libm::cosf((index / 64) as f32 / 7.0));
        let steep = |index| (hills(index) * 65_535.0) as u16;
        let gentle = |index| 30_000 + (hills(index) * 300.0) as u16;
        let from_eight_bits = |index| steep(index) & 0xFF00;
        let noise = |index: u32| (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 16) as u16;
        let maps: [(&dyn Fn(u32) -> u16, bool); 5] =
            [(&steep, true), (&gentle, true), (&from_eight_bits, false), (&noise, false), (&|_| 7, false)];
        for (height, can_tell) in maps {
            let big: Vec<u8> = (0..64 * 64).flat_map(|index| height(index).to_be_bytes()).collect();
            let read =
                |byte_order| Field::decode(big.clone(), "a.r16", FieldRequest { byte_order, ..Default::default() });
            let (field, warning) = read(ByteOrder::Big).unwrap();
            assert_eq!((field.at(5, 1), warning), (f32::from(height(69)), None));
            assert_eq!(read(ByteOrder::Little).unwrap().1.is_some_and(|it| it.contains("\"big\"")), can_tell);
        }
    }

    #[test]
    fn a_void_and_a_raw_file_of_unknown_shape_are_refused() {
        let void = tiff::<colortype::Gray32Float>(&[0.0, 0.0, 0.0, 0.0, f32::NAN, 0.0]);
        assert!(
            Field::decode(void, "a.tif", FieldRequest::default()).unwrap_err().to_string().contains("sample (1, 1)")
        );
        assert!(
            Field::decode(vec![0; 12], "a.r16", FieldRequest::default()).unwrap_err().to_string().contains("`size`")
        );
    }
}
