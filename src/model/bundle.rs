//! A model on disk: a manifest, ONNX graphs and static fields.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    ops::Range,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use ndarray::{Array, Array3, ArrayD, ArrayView3, Dimension};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::Manifest;
use crate::{
    error::{Context, Error, Kind, Result},
    read::{
        Input,
        format::{ArrayInfo, Container, Numbers},
    },
};

pub const MANIFEST: &str = "manifest.json";

pub struct Bundle {
    pub manifest: Manifest,
    /// The manifest's SHA-256, which covers every file through the checksums in it.
    pub checksum: String,
    pub folder: PathBuf,
    wet: OnceLock<Result<Array3<bool>>>,
    statics: OnceLock<Result<Statics>>,
    /// Its climatology, for each calendar month that was asked for.
    pub(super) normals: [OnceLock<Array3<f32>>; 12],
}

/// The arrays in one of its NetCDF files.
pub struct Statics(Container);

impl Bundle {
    /// Reads the manifest alone.
    pub fn open(folder: &Path) -> Result<Self> {
        let place = format!("the bundle {}", folder.display());
        let bytes = fs::read(folder.join(MANIFEST)).or_fail(Kind::Invalid, format!("{place}: {MANIFEST}"))?;
        let manifest = Manifest::parse(&bytes).map_err(|error| error.within(place))?;
        Ok(Self {
            manifest,
            checksum: hex::encode(Sha256::digest(&bytes)),
            folder: folder.to_owned(),
            wet: OnceLock::new(),
            statics: OnceLock::new(),
            normals: Default::default(),
        })
    }

    /// The sea cells of each channel. The first call checks all of the bundle's files.
    pub fn wet(&self) -> Result<ArrayView3<'_, bool>> {
        let load = || {
            self.manifest.checksums.par_iter().try_for_each(|(name, expected)| {
                let found = checksum(&self.folder.join(name)).context(name)?;
                ensure!(
                    found == *expected,
                    Internal,
                    "{name} does not match its checksum; install the bundle again"
                );
                Ok(())
            })?;
            let wet: Array3<bool> = self.statics()?.read("wet", |flag| flag != 0.0)?;
            ensure!(
                wet.dim() == self.manifest.layout.shape(),
                Internal,
                "its sea mask does not have the shape of its layout"
            );
            Ok(wet)
        };
        let wet = self.wet.get_or_init(|| {
            load().map_err(|error: Error| error.within(format!("the bundle {}", self.manifest.name)))
        });
        wet.as_ref().map(|wet| wet.view()).map_err(Error::clone)
    }

    /// The names of all that it needs, the manifest last.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.manifest.checksums.keys().map(String::as_str).chain([MANIFEST])
    }

    pub(super) fn path_of(&self, name: &str) -> Result<PathBuf> {
        ensure!(
            self.manifest.checksums.contains_key(name),
            Internal,
            "the manifest has no checksum for {name}"
        );
        Ok(self.folder.join(name))
    }

    pub fn statics(&self) -> Result<&Statics> {
        self.statics.get_or_init(|| self.arrays_in("static.nc")).as_ref().map_err(Error::clone)
    }

    pub(super) fn arrays_in(&self, name: &str) -> Result<Statics> {
        Container::open(&Input::named(name, &self.path_of(name)?)).map(Statics)
    }

    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        self.files().try_for_each(|name| {
            let copy = folder.join(name);
            copy.parent()
                .map(fs::create_dir_all)
                .transpose()
                .and_then(|_| fs::copy(self.folder.join(name), &copy))
                .context(name)
                .map(drop)
        })
    }

    /// Puts the checksum of a file that was added to a copy into the copy's manifest.
    pub fn list_in_copy(&self, folder: &Path, name: &str) -> Result<()> {
        let text = fs::read(folder.join(MANIFEST)).context(MANIFEST)?;
        let mut entries: serde_json::Map<_, _> = serde_json::from_slice(&text).context(MANIFEST)?;
        entries["checksums"][name] = checksum(&folder.join(name)).context(name)?.into();
        let lines: Vec<_> = entries.iter().map(|(key, value)| format!("  {key:?}: {value}")).collect();
        fs::write(folder.join(MANIFEST), format!("{{\n{}\n}}\n", lines.join(",\n"))).context(MANIFEST)
    }
}

impl Statics {
    pub fn has(&self, name: &str) -> bool {
        self.0.array(name).is_some()
    }

    pub fn read<T, D: Dimension>(&self, name: &str, convert: impl Fn(f64) -> T) -> Result<Array<T, D>> {
        self.read_part(name, &self.array(name)?.whole(), convert)
    }

    pub fn read_part<T, D: Dimension>(
        &self,
        name: &str,
        part: &[Range<usize>],
        convert: impl Fn(f64) -> T,
    ) -> Result<Array<T, D>> {
        let values = match self.0.read(self.array(name)?, part)? {
            Numbers::Single(values) => values.into_iter().map(|value| convert(value.into())).collect(),
            Numbers::Double(values) => values.into_iter().map(convert).collect(),
        };
        ArrayD::from_shape_vec(part.iter().map(Range::len).collect::<Vec<_>>(), values)
            .and_then(ArrayD::into_dimensionality)
            .context(format!("the bundle's array {name}"))
    }

    fn array(&self, name: &str) -> Result<&ArrayInfo> {
        self.0.array(name).ok_or_else(|| error!(Internal, "the bundle has no array {name}"))
    }
}

pub fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) = (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let block @ [_, ..] = file.fill_buf()? {
        hash.update(block);
        let length = block.len();
        file.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}
