//! The functions of a graph or context. They stay messages until they are called.

use std::collections::BTreeMap;
use std::sync::Arc;

use ff_framework::{Attrs, FuncRef, OpDef};
use ff_pool::fork::Mutex;
use ff_proto::{FunctionDef, FunctionDefLibrary, GradientDef, NodeDef, RegisteredGradient};
use ff_tensor::{ColdSort, Result, require, status};
use foldhash::HashMap;

use crate::{FunctionBody, Signature};

/// Bodies kept at once. Past this the cache starts again, since attribute values could make any
/// number of them.
const MAX_CACHED_BODIES: usize = 1 << 16;

/// A clone is cheap, and does not see later changes to the original.
#[derive(Clone, Default)]
pub struct FunctionLibrary(Arc<Contents>);

#[derive(Default)]
struct Contents {
    functions: BTreeMap<String, Arc<FunctionDef>>,
    /// From a function's name to that of its gradient.
    gradients: BTreeMap<String, String>,
    registered_gradients: Vec<RegisteredGradient>,
    /// Functions made from nodes. They can be instantiated, but are not listed or exported.
    internal: HashMap<String, Arc<FunctionBody>>,
    bodies: Mutex<HashMap<FuncRef, Arc<FunctionBody>>>,
}

impl Clone for Contents {
    fn clone(&self) -> Contents {
        Contents {
            functions: self.functions.clone(),
            gradients: self.gradients.clone(),
            registered_gradients: self.registered_gradients.clone(),
            internal: self.internal.clone(),
            bodies: Mutex::new(self.bodies.lock().clone()),
        }
    }
}

/// Bytes settle it where a NaN makes a definition differ from itself.
fn is_same(a: &FunctionDef, b: &FunctionDef) -> bool {
    a == b || ff_proto::encode(a).is_ok_and(|bytes| ff_proto::encode(b) == Ok(bytes))
}

impl FunctionLibrary {
    pub fn len(&self) -> usize {
        self.0.functions.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.functions.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.functions.contains_key(name)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<FunctionDef>> {
        self.0.functions.get(name)
    }

    /// Sorted by name.
    pub fn functions(&self) -> impl Iterator<Item = &Arc<FunctionDef>> {
        self.0.functions.values()
    }

    /// The name of the function that was given as the gradient of `function`.
    pub fn gradient(&self, function: &str) -> Option<&str> {
        self.0.gradients.get(function).map(String::as_str)
    }

    /// The signature of the op or function of this name.
    pub fn signature(&self, name: &str) -> Result<Signature<'_>> {
        let function =
            |error| self.get(name).map(|def| Signature::Function(&def.signature)).ok_or(error);
        OpDef::named(name).map(Signature::Builtin).or_else(function)
    }

    /// Adding the same function again changes nothing.
    pub fn add(&mut self, def: FunctionDef) -> Result<()> {
        self.add_with_gradient(def, None)
    }

    pub(crate) fn add_with_gradient(
        &mut self,
        def: FunctionDef,
        gradient: Option<FunctionDef>,
    ) -> Result<()> {
        self.check_new(&def)?;
        if let Some(gradient) = gradient {
            self.check_new(&gradient)?;
            let name = &gradient.signature.name;
            require!(
                *name != def.signature.name || is_same(&def, &gradient),
                "two functions are named '{name}'"
            )?;
            self.set_gradient(&def.signature.name, name)?;
            self.insert(gradient);
        }
        self.insert(def);
        Ok(())
    }

    /// Adds an internal function, and returns its name, which is `name` made unique.
    pub(crate) fn add_body(&mut self, name: &str, body: FunctionBody) -> String {
        let mut name = format!("{name}#{}", self.0.internal.len());
        while self.contains(&name) {
            name.insert(0, '_');
        }
        Arc::make_mut(&mut self.0).internal.insert(name.clone(), Arc::new(body));
        name
    }

    /// Adds functions and gradient links until one is refused.
    pub(crate) fn add_all(&mut self, library: FunctionDefLibrary) -> Result<()> {
        library.function.into_iter().try_for_each(|def| self.add(def))?;
        library
            .gradient
            .iter()
            .try_for_each(|link| self.set_gradient(&link.function_name, &link.gradient_func))?;
        if !library.registered_gradients.is_empty() {
            let registered = &mut Arc::make_mut(&mut self.0).registered_gradients;
            registered.extend(library.registered_gradients);
            registered.cold_sort_by(|a, b| a.gradient_func.cmp(&b.gradient_func));
            registered.dedup();
        }
        Ok(())
    }

    fn check_new(&self, def: &FunctionDef) -> Result<()> {
        let name = &def.signature.name;
        require!(
            OpDef::find(name).is_none(),
            "Cannot add function '{name}' because an op with the same name already exists."
        )?;
        require!(
            self.get(name).is_none_or(|known| is_same(known, def)),
            "Cannot add function '{name}' because a different function with the same name already \
             exists."
        )
    }

    fn insert(&mut self, def: FunctionDef) {
        if !self.contains(&def.signature.name) {
            Arc::make_mut(&mut self.0).functions.insert(def.signature.name.clone(), Arc::new(def));
        }
    }

    fn set_gradient(&mut self, function: &str, gradient: &str) -> Result<()> {
        if let Some(known) = self.gradient(function) {
            return require!(
                known == gradient,
                "Cannot assign gradient function '{gradient}' to '{function}' because it already \
                 has gradient function '{known}'"
            );
        }
        Arc::make_mut(&mut self.0).gradients.insert(function.into(), gradient.into());
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        require!(self.contains(name), "Tried to remove non-existent function '{name}'.")?;
        let contents = Arc::make_mut(&mut self.0);
        contents.functions.remove(name);
        contents.gradients.remove(name);
        // The bodies of callers were checked against its signature.
        contents.bodies.get_mut().clear();
        Ok(())
    }

    /// The body of a function for these values of its attributes. Values that it does not declare
    /// are ignored.
    pub fn instantiate(&self, function: &FuncRef) -> Result<Arc<FunctionBody>> {
        let name = &function.name;
        if let Some(body) = self.0.internal.get(name) {
            return Ok(body.clone());
        }
        let def =
            self.get(name).ok_or_else(|| status!(NotFound, "Function {name} is not defined."))?;
        let declared = def.signature.attr.iter().map(|attr| &attr.name);
        let given = declared
            .filter_map(|name| Some((name.clone().into(), function.attrs.value(name)?.clone())));
        let key = FuncRef { name: name.clone(), attrs: given.collect::<Attrs>() };
        if let Some(body) = self.0.bodies.lock().get(&key) {
            return Ok(body.clone());
        }
        let body = FunctionBody::new(def, key.attrs.clone(), self);
        let body = body.map_err(|error| error.context(format_args!("Function '{name}'")))?;
        let mut bodies = self.0.bodies.lock();
        if bodies.len() >= MAX_CACHED_BODIES {
            bodies.clear();
        }
        Ok(bodies.entry(key).or_insert(Arc::new(body)).clone())
    }

    /// The functions that these nodes call, directly or not.
    pub fn called_by<'a>(&'a self, nodes: &'a [NodeDef]) -> Vec<&'a FunctionDef> {
        crate::called_functions(nodes, |name| self.get(name).map(|def| &**def))
    }

    pub fn to_proto(&self) -> FunctionDefLibrary {
        let link = |(function, gradient): (&String, &String)| GradientDef {
            function_name: function.clone(),
            gradient_func: gradient.clone(),
            ..GradientDef::default()
        };
        FunctionDefLibrary {
            function: self.functions().map(|def| FunctionDef::clone(def)).collect(),
            gradient: self.0.gradients.iter().map(link).collect(),
            registered_gradients: self.0.registered_gradients.clone(),
            ..FunctionDefLibrary::default()
        }
    }
}
