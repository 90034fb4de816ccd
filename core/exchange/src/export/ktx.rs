//! KTX2 files of GPU blocks with all their mips: BC5 for normals, and BC7 for the rest.

use std::sync::Arc;

use anyhow::Result;
use intel_tex_2::{RgSurface, RgbaSurface, bc5, bc7};
use ktx2::dfd::{Basic, Block};
use ktx2::{Format, Header, Index, LevelIndex};
use wpd_base::Digest;
use wpd_scene::Image;

use super::folder::SharedFiles;

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
pub(super) enum TexelRole {
    Color,
    Linear,
    /// X and y only; the shader finds z.
    Normal,
}

/// Returns the file's relative URI, or None in an export without such files. `key` is that of the image, which is made
/// only if the file is not there yet.
pub(super) fn add(
    key: Digest,
    encoding: TexelRole,
    shared: &mut SharedFiles,
    image: impl FnOnce() -> Result<Arc<Image>>,
) -> Result<Option<String>> {
    if !shared.options.ktx2 {
        return Ok(None);
    }
    let key = Digest::of(&(super::VERSION, key, encoding));
    shared.add("textures", key, "ktx2", || Ok(encode(image()?, encoding))).map(Some)
}

/// GPUs take only whole blocks. Padding would shift the texture on its mesh, so it is stretched.
fn in_whole_blocks(image: Arc<Image>) -> Arc<Image> {
    let size = [image.width, image.height];
    let [width, height] = size.map(|side| side.next_multiple_of(4));
    if [width, height] == size { image } else { Arc::new(image.stretched(width, height)) }
}

fn encode(image: Arc<Image>, encoding: TexelRole) -> Vec<u8> {
    let image = in_whole_blocks(image);
    let format = match encoding {
        TexelRole::Color => Format::BC7_SRGB_BLOCK,
        TexelRole::Linear => Format::BC7_UNORM_BLOCK,
        TexelRole::Normal => Format::BC5_UNORM_BLOCK,
    };
    let next = |level: &Arc<Image>| {
        // A GPU's mips round their sides down.
        let halved = (level.pixels.len() > 1).then(|| level.halved(encoding == TexelRole::Color))?;
        Some(Arc::new(resized(&halved, (level.width / 2).max(1), (level.height / 2).max(1))))
    };
    let levels: Vec<Vec<u8>> =
        std::iter::successors(Some(image.clone()), next).map(|level| blocks(&level, encoding)).collect();
    let (description, type_size) = Basic::from_format(format).expect("these formats have descriptions");
    let description = Block::Basic(description).to_vec();
    let description_at = Header::LENGTH + levels.len() * LevelIndex::LENGTH;
    let description_length = 4 + description.len();
    let header = Header {
        format: Some(format),
        type_size,
        pixel_width: image.width,
        pixel_height: image.height,
        pixel_depth: 0,
        layer_count: 0,
        face_count: 1,
        level_count: levels.len() as u32,
        supercompression_scheme: None,
        index: Index {
            dfd_byte_offset: description_at as u32,
            dfd_byte_length: description_length as u32,
            kvd_byte_offset: 0,
            kvd_byte_length: 0,
            sgd_byte_offset: 0,
            sgd_byte_length: 0,
        },
    };

    // The index lists the largest level first, and the file holds it last.
    let mut file = header.as_bytes().to_vec();
    let start = (description_at + description_length).next_multiple_of(16);
    for (number, level) in levels.iter().enumerate() {
        let smaller = levels[number + 1..].iter().map(Vec::len).sum::<usize>();
        let byte_offset = (start + smaller) as u64;
        let byte_length = level.len() as u64;
        file.extend(LevelIndex { byte_offset, byte_length, uncompressed_byte_length: byte_length }.as_bytes());
    }
    file.extend((description_length as u32).to_le_bytes().into_iter().chain(description));
    file.resize(start, 0);
    file.extend(levels.into_iter().rev().flatten());
    file
}

/// Cropped, or with its last row and column repeated.
fn resized(image: &Image, width: u32, height: u32) -> Image {
    Image::from_fn(width, height, |x, y| {
        image.pixels[(y.min(image.height - 1) * image.width + x.min(image.width - 1)) as usize]
    })
}

fn blocks(level: &Image, encoding: TexelRole) -> Vec<u8> {
    let Image { width, height, pixels } =
        resized(level, level.width.next_multiple_of(4), level.height.next_multiple_of(4));
    if encoding == TexelRole::Normal {
        let data: Vec<u8> = pixels.iter().flat_map(|&[x, y, ..]| [x, y]).collect();
        return bc5::compress_blocks(&RgSurface { data: &data, width, height, stride: width * 2 });
    }
    let settings =
        if level.min_alpha() == u8::MAX { bc7::opaque_very_fast_settings() } else { bc7::alpha_very_fast_settings() };
    bc7::compress_blocks(&settings, &RgbaSurface { data: pixels.as_flattened(), width, height, stride: width * 4 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_image_gets_every_mip_in_whole_blocks() {
        let image = Arc::new(Image::from_fn(13, 5, |_, _| [200, 60, 255, 255]));
        let file = encode(image, TexelRole::Normal);
        let reader = ktx2::Reader::new(&file).unwrap();
        assert_eq!(reader.header().format, Some(Format::BC5_UNORM_BLOCK));
        assert_eq!(reader.levels().map(|level| level.data.len() / 16).collect::<Vec<_>>(), [8, 2, 1, 1, 1]);
        assert_eq!((reader.header().pixel_width, reader.header().pixel_height), (16, 8));
        // Each half of a BC5 block starts with one channel's two end values.
        let block = reader.levels().next().unwrap().data;
        assert!(block[0].abs_diff(200) <= 1 && block[8].abs_diff(60) <= 1, "{block:?}");
    }
}
