//! Keeps the driver's compiled pipelines on disk, a file a kernel.
//!
//! A file is a checksum followed by the driver's data. The checksum covers the key too, because
//! drivers may crash on data that is damaged or not theirs. Any failure here only costs time.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ash::vk;
use xxhash_rust::xxh3::Xxh3;

use super::{Gpu, failed};
use crate::Result;
use crate::shader::Lowered;

const EXTENSION: &str = "gridsync-pipeline";
/// The oldest files are deleted beyond this.
const MAX_DIRECTORY_BYTES: u64 = 256 << 20;

pub struct PipelineCache {
    directory: Option<PathBuf>,
    pruned: std::sync::Once,
}

impl PipelineCache {
    /// With no directory, nothing is kept.
    pub fn new(directory: Option<PathBuf>) -> Self {
        Self { directory, pruned: std::sync::Once::new() }
    }

    /// Calls `create` with a Vulkan cache that holds what was stored for this shader, if anything was.
    pub(super) fn with_entry<T>(
        &self,
        gpu: &Gpu,
        shader: &Lowered,
        create: impl FnOnce(vk::PipelineCache) -> Result<T>,
    ) -> Result<T> {
        let Some(directory) = &self.directory else { return create(vk::PipelineCache::null()) };
        let key = key(gpu, shader);
        let path = directory.join(format!("{key:032x}.{EXTENSION}"));
        let stored = load(&path, key);
        let info = vk::PipelineCacheCreateInfo::default()
            .initial_data(stored.as_deref().unwrap_or_default());
        // SAFETY: the checksum shows that any data is what this driver returned for this device.
        let cache = unsafe { gpu.raw.create_pipeline_cache(&info, None) }
            .map_err(failed("vkCreatePipelineCache"))?;
        let created = create(cache);
        // SAFETY: the cache is this function's own, and is not used after it is destroyed.
        let data = unsafe {
            let data = (created.is_ok() && stored.is_none())
                .then(|| gpu.raw.get_pipeline_cache_data(cache));
            gpu.raw.destroy_pipeline_cache(cache, None);
            data
        };
        if let Some(Ok(data)) = data {
            self.pruned.call_once(|| drop(prune(directory, MAX_DIRECTORY_BYTES)));
            let _ = store(directory, &path, key, &data);
        }
        created
    }
}

fn key(gpu: &Gpu, shader: &Lowered) -> u128 {
    let properties = &gpu.adapter.properties;
    let mut hash = Xxh3::new();
    hash.update(&properties.pipeline_cache_uuid);
    hash.update(bytemuck::cast_slice(&[
        properties.vendor_id,
        properties.device_id,
        properties.driver_version,
    ]));
    hash.update(
        format!("{} {:?} {}", gpu.info(), gpu.info().features, shader.entry_point).as_bytes(),
    );
    hash.update(bytemuck::cast_slice(&shader.words));
    hash.digest128()
}

fn checksum(key: u128, data: &[u8]) -> [u8; 16] {
    let mut hash = Xxh3::new();
    hash.update(&key.to_le_bytes());
    hash.update(data);
    hash.digest128().to_le_bytes()
}

fn load(path: &Path, key: u128) -> Option<Vec<u8>> {
    let file = fs::read(path).ok()?;
    let (stated, data) = file.split_first_chunk()?;
    (*stated == checksum(key, data)).then(|| data.to_vec())
}

/// Renames the file into place, so that another process never reads half of one.
fn store(directory: &Path, path: &Path, key: u128, data: &[u8]) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&checksum(key, data))?;
    file.write_all(data)?;
    file.persist(path)?;
    Ok(())
}

fn prune(directory: &Path, max_bytes: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            let metadata = path.metadata()?;
            files.push((std::cmp::Reverse(metadata.modified()?), metadata.len(), path));
        }
    }
    files.sort();
    let mut kept = 0;
    for (_, bytes, path) in files {
        kept += bytes;
        if kept > max_bytes {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn only_an_intact_file_under_its_own_key_is_loaded() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("entry");
        store(directory.path(), &path, 7, b"driver data").unwrap();
        assert_eq!(load(&path, 7).unwrap(), b"driver data");
        assert_eq!(load(&path, 8), None);

        let whole = fs::read(&path).unwrap();
        for len in 0..whole.len() {
            fs::write(&path, &whole[..len]).unwrap();
            assert_eq!(load(&path, 7), None);
        }
    }

    #[test]
    fn pruning_deletes_the_oldest_entries_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        let names =
            [format!("new.{EXTENSION}"), format!("old.{EXTENSION}"), "notes.txt".to_owned()];
        for (age, name) in (0..).zip(&names) {
            let mut file = fs::File::create(directory.path().join(name)).unwrap();
            file.write_all(&[0; 100]).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age * 60)).unwrap();
        }
        prune(directory.path(), 150).unwrap();
        assert_eq!(names.map(|name| directory.path().join(name).exists()), [true, false, true]);
    }
}
