//! Reads a stream on a thread of its own. Inflating cannot be shared among threads and is the
//! longest stage, so it must never wait for the others.

use std::{
    io::{self, Cursor, Read},
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, Scope},
};

const BLOCK_BYTES: usize = 512 << 10;

/// How many blocks the thread may be ahead of the reader.
const BLOCKS_AHEAD: usize = 8;

/// The same bytes as the stream that it was made from. Dropping it ends the thread.
pub struct ReadAhead {
    /// The thread hangs up after the last block, or after an error.
    filled: Receiver<io::Result<Vec<u8>>>,
    /// Gives blocks back to be filled again.
    emptied: Sender<Vec<u8>>,
    current: Cursor<Vec<u8>>,
}

impl ReadAhead {
    /// The scope waits for the thread's last read, so `stream` must not be one that can stall.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        mut stream: impl Read + Send + 'scope,
    ) -> io::Result<Self> {
        let (fill, filled) = mpsc::sync_channel(BLOCKS_AHEAD);
        let (emptied, spare) = mpsc::channel();
        thread::Builder::new().spawn_scoped(scope, move || {
            loop {
                let mut block = spare.try_recv().unwrap_or_default();
                let has_more = fill_block(&mut stream, &mut block);
                let is_last = !matches!(has_more, Ok(true));
                if fill.send(has_more.map(|_| block)).is_err() || is_last {
                    return;
                }
            }
        })?;
        Ok(Self { filled, emptied, current: Cursor::default() })
    }
}

/// Replaces a block's bytes with the stream's next ones, and says whether the stream may have more.
fn fill_block(stream: &mut impl Read, block: &mut Vec<u8>) -> io::Result<bool> {
    block.resize(BLOCK_BYTES, 0);
    let mut filled = 0;
    let has_more = crate::chunks::read_until_full(stream, block, &mut filled, |_| false)?;
    block.truncate(filled);
    Ok(has_more)
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Ok(next) = self.filled.recv()
        {
            let used = std::mem::replace(&mut self.current, Cursor::new(next?));
            // The thread may have ended already.
            _ = self.emptied.send(used.into_inner());
        }
        self.current.read(buffer)
    }
}
