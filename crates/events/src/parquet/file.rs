//! A file that several threads can read at once. Clones of a `File` share one position.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use bytes::Bytes;
use parquet::{
    errors::{ParquetError, Result},
    file::reader::{ChunkReader, Length},
};

#[derive(Clone)]
pub struct SharedFile {
    file: Arc<Mutex<File>>,
    size: u64,
    position: u64,
}

impl SharedFile {
    pub fn new(file: File) -> Self {
        Self { size: file.len(), file: Arc::new(Mutex::new(file)), position: 0 }
    }

    fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    /// The file, at this clone's position.
    fn lock(&self) -> io::Result<MutexGuard<'_, File>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        Ok(file)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.lock()?.read(buffer)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(1024, self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let past_the_end = || ParquetError::EOF("a page lies past the end of the file".into());
        if length as u64 > self.size.saturating_sub(start) {
            return Err(past_the_end());
        }
        // Straight from a file, `read_to_end` need not clear the buffer first.
        let mut bytes = Vec::with_capacity(length);
        if self.at(start).lock()?.by_ref().take(length as u64).read_to_end(&mut bytes)? < length {
            return Err(past_the_end());
        }
        Ok(bytes.into())
    }
}
