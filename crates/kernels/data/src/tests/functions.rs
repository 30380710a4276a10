//! The functions that test pipelines call.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use ff_framework::testing::{scalar, vector};
use ff_framework::{FuncRef, FunctionRunner, FunctionSnapshot, RunEnv};
use ff_tensor::{Bool, Object, Result, Tensor, require, status};
use parking_lot::Mutex;

use super::{batches, call, on, range};

/// Lets one call wait until another has begun.
pub struct Meeting(mpsc::Sender<()>, Mutex<mpsc::Receiver<()>>);

impl Meeting {
    pub fn tensor() -> Tensor {
        let (sender, receiver) = mpsc::channel();
        scalar(Object::new(Meeting(sender, Mutex::new(receiver))))
    }

    pub fn of(tensor: &Tensor) -> &Meeting {
        tensor.item::<Object>().unwrap().get().unwrap()
    }

    pub fn wait(&self) {
        self.1.lock().recv_timeout(Duration::from_secs(60)).expect("the calls overlap");
    }
}

pub struct Functions;

impl FunctionSnapshot for Functions {
    fn call_alone(&self, function: &FuncRef, args: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.call(function, args, &super::env())
    }
}

impl FunctionRunner for Functions {
    fn snapshot(&self) -> Option<Arc<dyn FunctionSnapshot>> {
        Some(Arc::new(Functions))
    }

    fn call(&self, function: &FuncRef, args: Vec<Tensor>, env: &RunEnv) -> Result<Vec<Tensor>> {
        let int = |index: usize| args[index].to_index().unwrap();
        let meeting = || Meeting::of(args.last().unwrap());
        let result = match &*function.name {
            "same" => return Ok(args),
            "square" => scalar(int(0) * int(0)),
            "add" => scalar(int(0) + int(1)),
            "zero" => scalar(0i64),
            "three" => scalar(3i64),
            "falling_key" => scalar(2 - int(0) % 3),
            "is_odd" => scalar(Bool::from(int(0) % 2 == 1)),
            "is_small" => scalar(Bool::from(int(0) < 3)),
            "refuse_2" => require!(int(0) != 2, "two").map(|()| args[0].clone())?,
            "end_at_2" if int(0) == 2 => return Err(status!(OutOfRange, "two")),
            "end_at_2" => args[0].clone(),
            "count_up_to" => vector((0..int(0)).collect::<Vec<_>>()),
            "sum_and_product" => return Ok(vec![scalar(int(0) + int(1)), scalar(int(0) * int(1))]),
            "short_range" => range(int(0) * 10, int(0) * 10 + int(0) * 7 % 4),
            "batch_window" => batches(&args[1], 9),
            "meeting_range" => {
                let one = on(&range(int(0), int(0) + 1)).with("other_arguments", args[1].clone());
                one.function("f", "meet").make("MapDataset")
            }
            "three_numbers" => range(0, 3),
            "new_counter" => {
                let iterator = call().make("AnonymousIterator");
                on(&range(0, 3))
                    .with("iterator", iterator.clone())
                    .run("MakeIterator")
                    .map(|_| iterator)?
            }
            "count" => {
                return call()
                    .with("iterator", args.last().unwrap().clone())
                    .run_in(env, "IteratorGetNext");
            }
            "signal_at_1" | "wait_at_0" | "meet" => {
                let element = int(args.len() - 2);
                match (element, &*function.name) {
                    (0, "wait_at_0" | "meet") => meeting().wait(),
                    (1, "signal_at_1" | "meet") => meeting().0.send(()).unwrap(),
                    _ => {}
                }
                scalar(element)
            }
            other => return Err(status!(NotFound, "no function {other}")),
        };
        Ok(vec![result])
    }
}
