//! Parses batches of Example messages, with the device's kernel for ParseExampleV2.

use ff_framework::{AttrValue, Attrs, KernelDef, RunEnv};
use ff_kernels_common::Compose;
use ff_tensor::{ColdSort, DType, Result, TString, Tensor, invalid, require};

use super::batch::serialize_sparse;
use super::parallel::{Outcome, each_element};
use crate::args::{Args, datasets};
use crate::dataset::{Dataset, Element};

pub const KERNELS: &[KernelDef] = datasets! {
    parse_examples: "ParseExampleDataset" "ParseExampleDatasetV2" "ExperimentalParseExampleDataset";
};

struct Parser {
    attrs: Attrs,
    /// The inputs of ParseExampleV2 after the first.
    settings: Vec<Tensor>,
    /// How many features are sparse, dense and ragged.
    counts: [usize; 3],
    /// The features in the order of their keys, each by its position among the sparse, dense and
    /// ragged ones.
    order: Vec<usize>,
}

impl Parser {
    fn of(args: &Args) -> Result<Parser> {
        let list = |name| args.attrs.value(name).cloned().unwrap_or(AttrValue::List(Vec::new()));
        let mut settings = vec![Tensor::alloc(DType::String, &[0])?];
        let mut keys = Vec::new();
        let mut counts = [0; 3];
        let kinds = [
            ("sparse_keys", "sparse_types"),
            ("dense_keys", "Tdense"),
            ("ragged_keys", "ragged_value_types"),
        ];
        for (count, (name, types)) in counts.iter_mut().zip(kinds) {
            let own: Vec<&[u8]> = args.attrs.optional(name)?.unwrap_or_default();
            require!(
                own.len() == list(types).items().len(),
                "{name} and {types} differ in length"
            )?;
            settings.push(Tensor::vector(
                &own.iter().map(|&key| TString::from(key)).collect::<Vec<_>>(),
            )?);
            *count = own.len();
            keys.extend(own);
        }
        require!(
            list("ragged_split_types").items().len() == counts[2],
            "each ragged key needs a split type"
        )?;
        settings.extend_from_slice(args.list("dense_defaults")?);
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.cold_sort_by_key(|&feature| keys[feature]);
        if let Some(pair) = order.windows(2).find(|pair| keys[pair[0]] == keys[pair[1]]) {
            return Err(invalid!("Duplicate key not allowed: {}", keys[pair[0]].escape_ascii()));
        }
        let copied =
            ["Tdense", "dense_shapes", "sparse_types", "ragged_value_types", "ragged_split_types"];
        let attrs: Attrs = copied.into_iter().map(|name| (name.into(), list(name))).collect();
        Ok(Parser { attrs: attrs.with("num_sparse", counts[0] as i64), settings, counts, order })
    }

    fn parse(&self, env: &RunEnv, element: &[Tensor]) -> Result<Element> {
        let is_text = matches!(element, [only] if only.dtype() == DType::String);
        require!(is_text, "Examples must come as one string component, not {element:?}")?;
        let serialized = element[0].clone().reshape(&[element[0].len()])?;
        let parsed = env.call_all(
            "ParseExampleV2",
            self.attrs.clone(),
            &mut [&[serialized], &self.settings[..]].concat(),
        )?;
        // The outputs are three lists for the sparse features, one for the dense, and two for the
        // ragged.
        let [sparse, dense, ragged] = self.counts;
        let component = |&feature: &usize| {
            if feature < sparse {
                return serialize_sparse(
                    env,
                    (0..3).map(|list| parsed[list * sparse + feature].clone()).collect(),
                );
            }
            let values = parsed[2 * sparse + feature].clone();
            if feature < sparse + dense {
                return Ok(vec![values]);
            }
            let splits = parsed[2 * sparse + ragged + feature].clone();
            let attrs = Attrs::new().with("RAGGED_RANK", 1).with("batched_input", false);
            env.call_all("RaggedTensorToVariant", attrs, &mut [splits, values])
        };
        Ok(self.order.iter().map(component).collect::<Result<Vec<_>>>()?.concat())
    }
}

fn parse_examples(args: &Args) -> Result<Dataset> {
    let parser = Parser::of(args)?;
    let cardinality = args.input()?.cardinality;
    each_element(
        args,
        cardinality,
        Box::new(move |env, element| parser.parse(env, &element).map(Outcome::Keep)),
    )
}
