//! Which of the machine's cards can be used, and with which release of CUDA's libraries.

use std::cell::LazyCell;
use std::sync::LazyLock;

use ff_pool::fork;
use ff_tensor::{Result, Status, status};

use crate::api::{self, Cublas, Driver, fetch};
use crate::card::Card;
use crate::compiler::Compiler;

/// The major versions whose interfaces `api` describes, the preferred first. A driver runs the
/// libraries of its own version and of earlier ones.
const CUDA_VERSIONS: [i32; 2] = [13, 12];
const MULTIPROCESSOR_COUNT: i32 = 16;
const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
const COMPUTE_CAPABILITY_MINOR: i32 = 76;

/// The libraries of one major version of CUDA.
pub struct Toolkit {
    pub version: i32,
    pub compiler: Compiler,
    pub blas: &'static Cublas,
}

/// What the driver says of a card.
#[derive(Clone, Copy)]
pub struct Description {
    /// CUDA's number for it, among those that `CUDA_VISIBLE_DEVICES` shows.
    pub ordinal: usize,
    pub device: i32,
    pub memory_bytes: usize,
    /// The compute capability, such as 90.
    pub architecture: i32,
    pub multiprocessors: usize,
}

const SYSTEM_SUITS: bool =
    cfg!(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"));
/// Every way to a card tests this first, so that a build without the device holds none of it.
pub const IS_BUILT: bool = SYSTEM_SUITS && cfg!(feature = "device");

static DRIVER: LazyLock<Result<&Driver>> = LazyLock::new(api::load_driver);
static CARDS: LazyLock<Result<Vec<Card>>> = LazyLock::new(discover);

/// The cards that can be used, or why there is none. Starts the driver, the first time.
pub fn cards() -> Result<&'static [Card]> {
    if !IS_BUILT {
        let reason = match SYSTEM_SUITS {
            true => "ferroflow was built without its feature 'gpu'",
            false => "the GPU device needs 64-bit Linux with glibc",
        };
        return Err(status!(Unimplemented, "{reason}"));
    }
    let _finished_before_a_fork = fork::defer();
    let cards = CARDS.as_deref().map_err(Status::clone)?;
    cards.iter().try_for_each(Card::expect_usable).map(|()| cards)
}

#[inline]
pub fn card(ordinal: usize) -> Option<&'static Card> {
    IS_BUILT.then(cards)?.ok()?.iter().find(|card| card.ordinal == ordinal)
}

/// Why no GPU can be used, if none can.
pub fn absence() -> Option<Status> {
    cards().err()
}

/// Whether NVIDIA's driver is installed. This does not start it.
pub fn has_driver() -> bool {
    let _finished_before_a_fork = fork::defer();
    IS_BUILT && DRIVER.is_ok()
}

fn discover() -> Result<Vec<Card>> {
    let driver = DRIVER.clone()?;
    // SAFETY: the pointer is to an integer.
    let version = fetch(|out| unsafe { driver.cuDriverGetVersion(out) })? / 1000;
    let mut versions = CUDA_VERSIONS.into_iter().filter(|&each| each <= version).peekable();
    if versions.peek().is_none() {
        return Err(status!(
            FailedPrecondition,
            "the driver is for CUDA {version}, but 12 or later is needed"
        ));
    }
    // Starting the driver is slow, and of no use without the other libraries.
    let described = LazyCell::new(|| describe_all(driver));
    let mut reasons = Vec::new();
    for version in versions {
        let outcome = match Compiler::load(version) {
            Ok(compiler) => equip(driver, version, compiler, &described.clone()?),
            Err(reason) => Err(reason),
        };
        match outcome {
            Ok(cards) => return Ok(cards),
            Err(reason) => reasons.push(reason.message().to_owned()),
        }
    }
    Err(status!(NotFound, "{}", reasons.join("; ")))
}

fn describe_all(driver: &Driver) -> Result<Vec<Description>> {
    // SAFETY: each pointer is to an integer of the function's type.
    unsafe {
        driver.cuInit(0)?;
        let describe = |ordinal| {
            let device = fetch(|out| driver.cuDeviceGet(out, ordinal))?;
            let attribute = |which| fetch(|out| driver.cuDeviceGetAttribute(out, which, device));
            Ok(Description {
                ordinal: ordinal as usize,
                device,
                memory_bytes: fetch(|out| driver.cuDeviceTotalMem_v2(out, device))?,
                architecture: 10 * attribute(COMPUTE_CAPABILITY_MAJOR)?
                    + attribute(COMPUTE_CAPABILITY_MINOR)?,
                multiprocessors: attribute(MULTIPROCESSOR_COUNT)? as usize,
            })
        };
        match fetch(|out| driver.cuDeviceGetCount(out))? {
            0 => Err(status!(NotFound, "the driver lists no card")),
            count => (0..count).map(describe).collect(),
        }
    }
}

/// The cards that this version's libraries serve, of which there must be one.
fn equip(
    driver: &'static Driver,
    version: i32,
    compiler: Compiler,
    described: &[Description],
) -> Result<Vec<Card>> {
    let targeted = |each: &Description| Some((*each, compiler.target(each.architecture)?));
    let served: Vec<_> = described.iter().filter_map(targeted).collect();
    if served.is_empty() {
        let [major, minor] = [described[0].architecture / 10, described[0].architecture % 10];
        return Err(status!(
            FailedPrecondition,
            "NVRTC {version} cannot compile for a card of compute capability {major}.{minor}"
        ));
    }
    let toolkit =
        &*Box::leak(Box::new(Toolkit { version, compiler, blas: api::load_blas(version)? }));
    Ok(served.into_iter().map(|(each, target)| Card::new(driver, toolkit, each, target)).collect())
}
