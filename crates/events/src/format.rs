//! Tells a source's compression and format from its first bytes, and hands it to the right parser.

use std::{
    fs::File,
    io::{self, BufRead, Read, Seek},
    path::Path,
    thread,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{
    Encoding, Error, Options, Source,
    chunks::{Chunks, first_line_end},
    columns::Request,
    csv,
    gzip::GzipReader,
    json,
    read_ahead::ReadAhead,
    scan::{Scan, Scanned, Sink},
    source::{Bytes, Progress},
};

type Stream<'a> = Box<dyn Read + Send + 'a>;

/// The parser of a format that is read from its end, so not as a stream.
type Seeking = fn(Scan, File, &Progress) -> Scanned;

/// Reads a source, and gives its rows to `sink`.
pub fn scan(source: Source, options: &Options, sink: &mut Sink) -> Scanned {
    parse(source, options, Some(sink))
}

/// Reads only enough of a source to choose its columns.
pub fn find_columns(source: Source, options: &Options) -> Scanned {
    parse(source, options, None)
}

fn parse(source: Source, options: &Options, sink: Option<&mut Sink>) -> Scanned {
    let Source { name: file, mut bytes, progress, frame, is_excerpt, is_one_of_many, folders } =
        source;
    let failed = |cause: io::Error| Error::io(&file, cause);
    let is_relayed = frame.is_some();
    // A file has all its text at hand.
    let is_stream = matches!(bytes, Bytes::Stream(_));
    let is_prompt = is_relayed && is_stream;
    let is_member = matches!(bytes, Bytes::Member(_));
    let seeking = |magic: &[u8]| match seeking(magic)? {
        Some(_) if is_relayed => Err(io::Error::other("only rows of CSV or JSON can be passed on")),
        parser => Ok(parser),
    };
    let scan = Scan {
        file: file.clone(),
        request: Request { options, folders: &folders, is_one_of_many },
        sink: sink.map(|sink| sink as &mut Sink),
        frame,
        is_excerpt,
        counts_from_1904: false,
    };
    let stream: Stream = match &mut bytes {
        Bytes::Stream(stream) => Box::new(stream),
        Bytes::Member(member) => Box::new(member.open().map_err(failed)?),
        Bytes::File(path, _) => {
            let opened = File::open(path).map_err(failed)?;
            let (magic, stream) =
                peek(Box::new(opened.try_clone().map_err(failed)?)).map_err(failed)?;
            if let Some(parse) = seeking(&magic).map_err(failed)? {
                return parse(scan, opened, &progress);
            }
            stream
        }
    };
    let (is_compressed, stream) = decompressed(Box::new(progress.watch(stream))).map_err(failed)?;
    let (magic, stream) = peek(stream).map_err(failed)?;
    if let Some(parse) = seeking(&magic).map_err(failed)? {
        let copy = spooled(|copy| io::copy(&mut { stream }, copy).map(drop)).map_err(failed)?;
        return parse(scan, copy, &Progress::default());
    }

    if is_stream || !(is_compressed || is_member) {
        return parse_text(scan, stream, is_prompt);
    }
    thread::scope(|scope| {
        let stream = ReadAhead::start(scope, stream).map_err(failed)?;
        parse_text(scan, Box::new(stream), false)
    })
}

fn parse_text(scan: Scan, stream: Stream, is_prompt: bool) -> Scanned {
    let text = decoded(stream, scan.request.options.dialect.encoding);
    let chunks = Chunks::new(text, is_prompt).map_err(|cause| Error::io(&scan.file, cause))?;
    match chunks.pending() {
        text if text[..first_line_end(text)].contains(&0) => Err(Error::io(
            &scan.file,
            "it is not CSV, JSON, Parquet or xlsx, nor a gzip, zstd or zip of one. \
             If it is text in UTF-16, add --encoding utf-16le",
        )),
        text if json::begins(text) || json::begins_mid_line(text) => json::scan(scan, chunks),
        _ => csv::scan(scan, chunks, csv::Table::Text),
    }
}

/// The first bytes, and the stream with them put back.
pub fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut magic = Vec::new();
    // No format's mark has a line feed, and a slow stream may stop at one.
    io::BufReader::with_capacity(1, stream.by_ref().take(5)).read_until(b'\n', &mut magic)?;
    Ok((magic.clone(), Box::new(io::Cursor::new(magic).chain(stream))))
}

/// Whether a stream was compressed, and its bytes once they are not.
fn decompressed(stream: Stream) -> io::Result<(bool, Stream)> {
    let (magic, stream) = peek(stream)?;
    let decoder: Stream = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(GzipReader::new(stream)),
        // The second is a skippable frame, with which `pzstd` begins.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::new(stream)?)
        }
        _ => return Ok((false, stream)),
    };
    Ok((true, decoder))
}

fn seeking(magic: &[u8]) -> io::Result<Option<Seeking>> {
    let refusal = match magic {
        #[cfg(feature = "parquet")]
        [b'P', b'A', b'R', b'1', 0x15] => return Ok(Some(crate::parquet::scan)),
        #[cfg(feature = "xlsx")]
        [b'P', b'K', 3, 4, ..] => return Ok(Some(crate::xlsx::scan)),
        #[cfg(not(all(feature = "parquet", feature = "xlsx")))]
        [b'P', b'A', b'R', b'1', 0x15] | [b'P', b'K', 3, 4, ..] => {
            "this build leaves out its format"
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "it is an old .xls workbook, or has a password: save it as a plain .xlsx or as CSV"
        }
        [b'B', b'Z', b'h', _, b'1'] | [0xfd, b'7', b'z', b'X', b'Z'] | [b'7', b'z', 0xbc, ..] => {
            "only gzip, zstd and zip are unpacked here: unpack it first, or into a pipe"
        }
        b"redb\x1a" => "it is a store, not a log: give it with --store",
        _ => return Ok(None),
    };
    Err(io::Error::other(refusal))
}

/// A temporary file with what `write` wrote, ready to be read.
pub fn spooled(write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    write(&mut file)?;
    file.rewind()?;
    Ok(file)
}

/// A whole text file of at most `limit` bytes, such as results that a Windows shell saved as UTF-16.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let text = io::read_to_string(decoded(File::open(path)?, None).take(limit + 1))?;
    if text.len() as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(text)
}

/// Text as UTF-8. With no encoding and no byte-order mark, the bytes are passed on unchanged.
fn decoded<R: Read>(bytes: R, encoding: Option<Encoding>) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new()
        .encoding(encoding.map(|encoding| encoding.0))
        .bom_override(true)
        .utf8_passthru(encoding.is_none())
        .strip_bom(true)
        .build(bytes)
}
