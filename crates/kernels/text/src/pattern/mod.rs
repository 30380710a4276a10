//! Matching and replacing with regular expressions.

pub mod class;
mod replace;
mod syntax;

use std::sync::Arc;

use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_pool::fork::Mutex;
use ff_tensor::{Bool, Result, invalid};
use regex_automata::meta::Regex;
use regex_syntax::hir::{Hir, Look};
use replace::Template;

use crate::elements::{measure, rewrite, scalar_string};

/// Enough for the largest patterns that RE2 takes.
const MAX_AUTOMATON_BYTES: usize = 64 << 20;
/// The compiler recurses, and the caller's stack may be small.
const COMPILER_STACK: usize = 256 << 10;
const COMPILER_STACK_PER_LEVEL: usize = 32 << 10;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("RegexFullMatch", shape, build_match),
    KernelDef::new("RegexReplace", shape, build_replace),
    KernelDef::new("StaticRegexFullMatch", shape, build_match),
    KernelDef::new("StaticRegexReplace", shape, build_replace),
];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    (1..c.input_count()).try_for_each(|input| c.input(input).with_rank(0).map(drop))?;
    shapes::unchanged(c)
}

pub struct Compiled {
    pub regex: Regex,
    /// The number of capturing groups, with those that are repeated zero times.
    pub groups: usize,
    /// Whether the first group is the whole pattern.
    #[cfg(feature = "tokenizers")]
    pub is_one_group: bool,
    /// For callers that search many times in a row.
    #[cfg(feature = "tokenizers")]
    pub caches: Caches,
}

#[cfg(feature = "tokenizers")]
type Caches = regex_automata::util::pool::Pool<
    regex_automata::meta::Cache,
    Box<dyn Fn() -> regex_automata::meta::Cache + Send + Sync>,
>;

/// The expression of a kernel: compiled from its attribute, or else from the input that it last
/// saw.
pub struct Pattern {
    is_anchored: bool,
    latest: Mutex<Option<(Vec<u8>, Arc<Compiled>)>>,
}

impl Pattern {
    pub fn new(node: &NodeInfo, is_anchored: bool) -> Result<Pattern> {
        let pattern = Pattern { is_anchored, latest: Mutex::default() };
        node.attrs.optional("pattern")?.map(|source| pattern.get(Some(source))).transpose()?;
        Ok(pattern)
    }

    pub fn get(&self, source: Option<&[u8]>) -> Result<Arc<Compiled>> {
        let mut latest = self.latest.lock();
        if let Some((_, compiled)) =
            latest.as_ref().filter(|(known, _)| source.is_none_or(|source| source == known))
        {
            return Ok(compiled.clone());
        }
        let source = source.unwrap_or_default();
        let compiled = self.compile(source).map_err(|error| {
            invalid!("Invalid pattern: {}, error: {error}", String::from_utf8_lossy(source))
        })?;
        Ok(latest.insert((source.to_vec(), Arc::new(compiled))).1.clone())
    }

    fn compile(&self, source: &[u8]) -> Result<Compiled> {
        let syntax::Parsed { mut hir, groups, depth } =
            syntax::parse(str::from_utf8(source).map_err(|_| invalid!("invalid UTF-8"))?)?;
        if self.is_anchored {
            hir = Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]);
        }
        let config = Regex::config().utf8_empty(false).nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
        let stack = COMPILER_STACK + depth * COMPILER_STACK_PER_LEVEL;
        let build = || Regex::builder().configure(config).build_from_hir(&hir).ok();
        let regex = stacker::maybe_grow(stack, stack, build)
            .ok_or_else(|| invalid!("pattern too large"))?;
        Ok(Compiled {
            #[cfg(feature = "tokenizers")]
            is_one_group: matches!(
                hir.kind(),
                regex_syntax::hir::HirKind::Capture(group) if group.index == 1
            ),
            #[cfg(feature = "tokenizers")]
            caches: {
                let regex = regex.clone();
                Caches::new(Box::new(move || regex.create_cache()))
            },
            regex,
            groups,
        })
    }
}

fn build_match(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let pattern = Pattern::new(node, true)?;
    kernel(move |cx| {
        let compiled = pattern
            .get(cx.inputs().get(1).map(|source| scalar_string(source, "pattern")).transpose()?)?;
        measure(cx, |string| Bool::from(compiled.regex.is_match(string)))
    })
}

fn build_replace(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let pattern = Pattern::new(node, false)?;
    let fixed_template = node.attrs.optional::<&[u8]>("rewrite")?.unwrap_or_default().to_vec();
    let is_global = node.attrs.get("replace_global")?;
    kernel(move |cx| {
        let (compiled, template) = match cx.inputs() {
            [_, source, template] => (
                pattern.get(Some(scalar_string(source, "pattern")?))?,
                scalar_string(template, "rewrite")?,
            ),
            _ => (pattern.get(None)?, &fixed_template[..]),
        };
        match Template::parse(template, compiled.groups, is_global) {
            Some(template) => {
                rewrite(cx, |string, text| template.replace(&compiled.regex, string, text))
            }
            None => cx.set_output(0, cx.input(0).clone()),
        }
    })
}
