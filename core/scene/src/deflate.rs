//! Compresses an atlas's filtered rows as a zlib stream, with one fixed Huffman code and runs of zeros.
//!
//! `fdeflate` does the same at half the speed, since it branches at each word that it fills. A save waits for this.

use std::sync::LazyLock;

use simd_adler32::Adler32;

const END_OF_BLOCK: usize = 256;
/// The last stands for the longest run.
const SYMBOLS: usize = 285;
/// Four codes and the bits left from earlier ones fit a word.
const MAX_CODE_BITS: u32 = 12;
/// A run of zeros has whole chunks, so that one test a chunk finds it.
const CHUNK: usize = 16;
const MAX_RUN_CHUNKS: usize = 16;

/// Its first bit is the lowest.
#[derive(Clone, Copy, Default)]
struct Code {
    bits: u32,
    length: u32,
}

struct Codes {
    of_symbols: [Code; SYMBOLS],
    /// Each has the bits of two bytes' codes, above a byte with their length.
    of_pairs: Box<[u32; 1 << 16]>,
}

/// They suit the differences between rows of atlases, half of which are zero. Together they leave no code unused.
fn code_length(symbol: usize) -> u32 {
    match symbol {
        ..END_OF_BLOCK => match (symbol as u8).cast_signed().unsigned_abs() {
            0 => 1,
            1 => 4,
            2 => 5,
            3 => 6,
            4..=7 => 7,
            8..=14 => 8,
            15..=28 => 9,
            29..=46 => 10,
            47..=91 => 11,
            _ => 12,
        },
        END_OF_BLOCK => 12,
        257..267 => 0,
        267..284 => 11,
        _ => 8,
    }
}

static CODES: LazyLock<Codes> = LazyLock::new(|| {
    let mut of_symbols = [Code::default(); SYMBOLS];
    let mut next = 0u32;
    for length in 1..=MAX_CODE_BITS {
        next *= 2;
        for symbol in (0..SYMBOLS).filter(|&symbol| code_length(symbol) == length) {
            of_symbols[symbol] = Code { bits: next.reverse_bits() >> (u32::BITS - length), length };
            next += 1;
        }
    }
    let mut of_pairs: Box<[u32; 1 << 16]> = bytemuck::zeroed_box();
    for (pairs, second) in of_pairs.chunks_mut(256).zip(of_symbols) {
        for (pair, first) in pairs.iter_mut().zip(of_symbols) {
            *pair = (first.bits | second.bits << first.length) << 8 | (first.length + second.length);
        }
    }
    Codes { of_symbols, of_pairs }
});

/// It holds the fewer than eight bits that do not fill a byte yet.
#[derive(Clone, Copy, Default)]
struct Pending {
    bits: u64,
    count: u32,
}

struct BitWriter<'a> {
    room: &'a mut [u8],
    written: usize,
    pending: Pending,
}

impl BitWriter<'_> {
    /// It stores a whole word each time, and so needs no branch.
    #[inline(always)]
    fn put(&mut self, bits: u64, length: u32) {
        let word = self.pending.bits | bits << self.pending.count;
        let count = self.pending.count + length;
        self.room[self.written..self.written + 8].copy_from_slice(&word.to_le_bytes());
        self.written += count as usize / 8;
        self.pending = Pending { bits: word >> (count & !7), count: count % 8 };
    }

    #[inline(always)]
    fn put_code(&mut self, code: Code) {
        self.put(code.bits.into(), code.length);
    }

    #[inline(always)]
    fn put_chunk(&mut self, chunk: &[u8; CHUNK], of_pairs: &[u32; 1 << 16]) {
        for four in chunk.as_chunks().0.iter().copied().map(u32::from_le_bytes) {
            let [first, second] = [four & 0xFFFF, four >> 16].map(|pair| of_pairs[pair as usize]);
            self.put(u64::from(first >> 8) | u64::from(second >> 8) << (first & 63), (first & 63) + (second & 63));
        }
    }

    /// Repeats the last byte, as RFC 1951 says in 3.2.5.
    #[inline(always)]
    fn put_run(&mut self, length: usize, codes: &Codes) {
        let excess = length as u32 - 3;
        let extra_bits = excess.ilog2() - 2;
        self.put_code(codes.of_symbols[(257 + 4 * extra_bits + (excess >> extra_bits)) as usize]);
        // One more bit, a zero, is the code for a distance of one.
        self.put((excess % (1 << extra_bits)).into(), extra_bits + 1);
    }

    /// It starts the stream's only block, as RFC 1951 says in 3.2.7.
    fn put_header(&mut self) {
        const ZLIB_HEADER: u64 = 0x0178;
        const LAST_AND_DYNAMIC: u64 = 0b101;
        const DISTANCE_LENGTHS: [u32; 2] = [1, 1];
        self.put(ZLIB_HEADER, 16);
        self.put(LAST_AND_DYNAMIC, 3);
        self.put(SYMBOLS as u64 - 257, 5);
        self.put(DISTANCE_LENGTHS.len() as u64 - 1, 5);
        // Of all 19 codes for lengths, the three that repeat are unused, and the others have four bits each.
        self.put(19 - 4, 4);
        (0..19).for_each(|number| self.put(if number < 3 { 0 } else { 4 }, 3));
        for length in (0..SYMBOLS).map(code_length).chain(DISTANCE_LENGTHS) {
            self.put((length.reverse_bits() >> 28).into(), 4);
        }
    }
}

pub(crate) struct Deflater {
    stream: Vec<u8>,
    room: Vec<u8>,
    pending: Pending,
    checksum: Adler32,
}

impl Deflater {
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        let stream = Vec::with_capacity(bytes);
        let mut deflater = Self { stream, room: Vec::new(), pending: Pending::default(), checksum: Adler32::new() };
        deflater.append(SYMBOLS, |writer| writer.put_header());
        deflater
    }

    #[inline(always)]
    pub(crate) fn write(&mut self, row: &[u8]) {
        self.checksum.write(row);
        let codes = &*CODES;
        let of_pairs = &*codes.of_pairs;
        self.append(
            row.len(),
            #[inline(always)]
            |writer| {
                let (mut chunks, rest) = row.as_chunks::<CHUNK>();
                while let Some((chunk, later)) = chunks.split_first() {
                    writer.put_chunk(chunk, of_pairs);
                    chunks = later;
                    while chunks.first() == Some(&[0; CHUNK]) && chunk[CHUNK - 1] == 0 {
                        let run = chunks.iter().take(MAX_RUN_CHUNKS).take_while(|it| **it == [0; CHUNK]).count();
                        writer.put_run(run * CHUNK, codes);
                        chunks = &chunks[run..];
                    }
                }
                rest.iter().for_each(|&byte| writer.put_code(codes.of_symbols[usize::from(byte)]));
            },
        );
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.append(2, |writer| {
            writer.put_code(CODES.of_symbols[END_OF_BLOCK]);
            writer.put(0, 7);
        });
        self.stream.extend(self.checksum.finish().to_be_bytes());
        self.stream
    }

    /// `write` puts at most so many codes.
    #[inline(always)]
    fn append(&mut self, codes: usize, write: impl FnOnce(&mut BitWriter)) {
        self.room.resize(self.room.len().max(2 * codes + 16), 0);
        let mut writer = BitWriter { room: &mut self.room, written: 0, pending: self.pending };
        write(&mut writer);
        self.pending = writer.pending;
        self.stream.extend_from_slice(&writer.room[..writer.written]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// zlib, and so every browser and engine, refuses a code that is not complete.
    #[test]
    fn no_code_is_unused_and_none_is_used_twice() {
        let lengths = (0..SYMBOLS).map(code_length).filter(|&length| length > 0);
        assert_eq!(lengths.map(|length| 1 << (MAX_CODE_BITS - length)).sum::<u32>(), 1 << MAX_CODE_BITS);
    }
}
