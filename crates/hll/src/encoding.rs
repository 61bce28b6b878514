//! Versions 1 to 3, one for each [`KeyRule`]: the precision; then 0, the number of tokens and each
//! as a `u32`; or 1 and a byte for each register.

use cohortkit_core::{
    Error, KeyRule, Result,
    encoding::{ensure, seal},
};
use fearless_simd::Level;

use crate::{Hll, State, packed::Packed, sparse::Tokens};

const SPARSE: u8 = 0;
const DENSE: u8 = 1;

pub fn encode(sketch: &Hll) -> Vec<u8> {
    seal::<Hll>(sketch.keys as u8, |out| match &sketch.state {
        State::Sparse(tokens) => {
            out.extend([sketch.precision, SPARSE]);
            out.extend((tokens.len() as u64).to_le_bytes());
            out.extend(tokens.0.iter().flat_map(|token| token.to_le_bytes()));
        }
        State::Dense(_) => {
            out.extend([sketch.precision, DENSE]);
            out.extend(sketch.registers());
        }
    })
}

pub fn decode(bytes: &[u8]) -> Result<Hll> {
    KeyRule::open(bytes, |keys, data| {
        let empty = Hll::new(data.u8()?).map_err(Error::corrupt)?;
        let state = match data.u8()? {
            SPARSE => {
                let count = data.u64()?;
                let tokens =
                    Tokens(data.arrays(count)?.iter().copied().map(u32::from_le_bytes).collect());
                ensure(tokens.len() <= empty.token_limit(), "there are too many tokens")?;
                ensure(tokens.is_valid(), "a token is out of order or out of range")?;
                State::Sparse(tokens)
            }
            DENSE => {
                let registers = data.take(1 << empty.precision)?;
                let highest = registers.iter().copied().max().unwrap_or(0);
                ensure(
                    (1..=65 - empty.precision).contains(&highest),
                    "a register is out of range",
                )?;
                State::Dense(Packed::new(Level::new(), registers))
            }
            _ => return Err(Error::corrupt("it is neither sparse nor dense")),
        };
        Ok(Hll { state, keys, ..empty })
    })
}

#[cfg(feature = "serde")]
cohortkit_core::serde_as_encoded!(Hll);
