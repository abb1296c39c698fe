//! From tar streams to an archive.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use pipewright_worker::Cancel;
use zip::write::SimpleFileOptions;

use crate::Format;

/// A folder name to put in front, and a tar file. Of two entries with one name, the first is taken.
type Sources<'a> = Vec<(&'a str, File)>;

type Entry<'a> = tar::Entry<'a, BufReader<File>>;

pub fn from_tars(format: Format, sources: Sources<'_>, to: &mut File, cancel: &Cancel) -> io::Result<()> {
    let to = BufWriter::new(to);
    match format {
        Format::Zip => zip(sources, to, cancel),
        Format::Tar => tar(sources, to, cancel)?.flush(),
        Format::TarGz => tar(sources, flate2::write::GzEncoder::new(to, Default::default()), cancel)?.finish()?.flush(),
        Format::TarBz2 => tar(sources, bzip2::write::BzEncoder::new(to, Default::default()), cancel)?.finish()?.flush(),
        Format::TarXz => tar(sources, lzma_rust2::XzWriter::new(to, Default::default())?, cancel)?.finish()?.flush(),
        Format::TarZstd => Err(io::Error::other("zstd archives can be extracted, but not created")),
    }
}

fn each_entry(
    sources: Sources<'_>,
    cancel: &Cancel,
    mut take: impl FnMut(&Path, &mut Entry<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut taken = HashSet::new();
    for (prefix, file) in sources {
        for entry in tar::Archive::new(BufReader::new(file)).entries()? {
            if cancel.is_canceled() {
                return Err(io::Error::other("canceled"));
            }
            let mut entry = entry?;
            let name: PathBuf = Path::new(prefix).join(entry.path()?).components().collect();
            if taken.insert(name.clone()) {
                take(&name, &mut entry)?;
            }
        }
    }
    Ok(())
}

fn tar<W: Write>(sources: Sources<'_>, to: W, cancel: &Cancel) -> io::Result<W> {
    let mut builder = tar::Builder::new(to);
    each_entry(sources, cancel, |name, entry| {
        let mut header = entry.header().clone();
        match entry.link_name()?.map(|target| target.into_owned()) {
            Some(target) => builder.append_link(&mut header, name, target),
            None => builder.append_data(&mut header, name, entry),
        }
    })?;
    builder.into_inner()
}

fn zip(sources: Sources<'_>, to: BufWriter<&mut File>, cancel: &Cancel) -> io::Result<()> {
    let mut zip = zip::ZipWriter::new(to);
    each_entry(sources, cancel, |name, entry| {
        let name = name.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let options = SimpleFileOptions::default()
            .unix_permissions(entry.header().mode()?)
            .last_modified_time(zip_time(entry.header().mtime()?).unwrap_or_default())
            .large_file(entry.size() >= u64::from(u32::MAX / 2));
        match entry.link_name()?.map(|target| target.to_string_lossy().into_owned()) {
            Some(target) => Ok(zip.add_symlink(name, target, options)?),
            None if entry.header().entry_type().is_dir() => Ok(zip.add_directory(name, options)?),
            None => {
                zip.start_file(name, options)?;
                io::copy(entry, &mut zip).map(drop)
            }
        }
    })?;
    zip.finish()?.flush()
}

fn zip_time(seconds: u64) -> Option<zip::DateTime> {
    let at = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds.try_into().ok()?).ok()?);
    let [month, day, hour, minute, second] =
        [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|n| n as u8);
    zip::DateTime::from_date_and_time(at.year() as u16, month, day, hour, minute, second).ok()
}
