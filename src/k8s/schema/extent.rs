//! Finds where a JSON object ends, 64 bytes at a time. In each mask, bit n stands for byte n.

use wide::u8x64;

const BLOCK: usize = 64;

/// `json` begins with `{`. `None` if that is never closed. Nothing else is validated.
pub fn length_of_object(json: &[u8]) -> Option<usize> {
    let (blocks, rest) = json.as_chunks::<BLOCK>();
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let (mut strings, mut depth) = (Strings::default(), 0_usize);
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let block = u8x64::from_array(*block);
        let outside = !strings.mask(mask_of(block, b'"'), mask_of(block, b'\\'));
        let opening = mask_of(block, b'{');
        let mut braces = (opening | mask_of(block, b'}')) & outside;
        while braces != 0 {
            let at = braces.trailing_zeros();
            depth = (depth + 2 * usize::from(opening >> at & 1 == 1)).checked_sub(1)?;
            if depth == 0 {
                return Some(index * BLOCK + at as usize + 1);
            }
            braces &= braces - 1;
        }
    }
    None
}

#[inline(always)]
fn mask_of(block: u8x64, byte: u8) -> u64 {
    block.simd_eq(u8x64::splat(byte)).to_bitmask()
}

/// What one block leaves to the next.
#[derive(Default)]
struct Strings {
    is_open: bool,
    ends_in_escape: bool,
}

impl Strings {
    /// The bytes of the next block that are within a string.
    fn mask(&mut self, quotes: u64, backslashes: u64) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.ends_in_escape));
        let mut escapes = backslashes & !escaped;
        while escapes != 0 {
            let first = escapes & escapes.wrapping_neg();
            self.ends_in_escape = first << 1 == 0;
            escaped |= first << 1;
            escapes &= !(first | first << 1);
        }
        // Each bit becomes the parity of the quotes up to it.
        let mut within = (quotes & !escaped) ^ u64::from(self.is_open);
        for shift in [1, 2, 4, 8, 16, 32] {
            within ^= within << shift;
        }
        self.is_open = within >> (BLOCK - 1) == 1;
        within
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::for_all;

    #[test]
    fn an_object_ends_where_serde_ended_it_wherever_the_blocks_do() {
        let text = || {
            let characters = prop::sample::select(&['\\', '\\', '"', '{', '}', 'é', 'x'][..]);
            prop::collection::vec(characters, 0..90).prop_map(String::from_iter)
        };
        for_all((text(), text(), text()), |(key, value, after)| {
            let object = json!({&key: {"a": [{}, &value]}, "z": {&value: &key}}).to_string();
            let followed = format!("{object}{after}");
            assert_eq!(length_of_object(followed.as_bytes()), Some(object.len()), "{followed}");
            assert_eq!(length_of_object(&object.as_bytes()[..object.len() - 1]), None);
        });
    }
}
