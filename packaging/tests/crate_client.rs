//! A program that knows only the `tensorflow` crate. Its argument is a SavedModel.

use tensorflow::{
    Graph, SavedModelBundle, Scope, Session, SessionOptions, SessionRunArgs, Tensor, eager, ops,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

unsafe extern "C" {
    // It is written in C, so it reaches the program by another route.
    fn TF_Log(level: std::ffi::c_int, format: *const std::ffi::c_char, ...);
}

fn saved_model(path: &str) -> Result<Tensor<f32>> {
    let mut graph = Graph::new();
    let model = SavedModelBundle::load(&SessionOptions::new(), ["serve"], &mut graph, path)?;
    let x = Tensor::new(&[1, 2]).with_values(&[10f32, -2.0])?;
    let bias = Tensor::from(0.5f32);
    let mut run = SessionRunArgs::new();
    run.add_feed(&graph.operation_by_name_required("features")?, 0, &x);
    run.add_feed(&graph.operation_by_name_required("offset")?, 0, &bias);
    let y = run.request_fetch(&graph.operation_by_name_required("add")?, 0);
    model.session.run(&mut run)?;
    Ok(run.fetch(y)?)
}

fn gradient_of_square(x: f32) -> Result<Tensor<f32>> {
    let mut scope = Scope::new_root_scope();
    let x = ops::constant(x, &mut scope)?;
    let y = ops::square(x.clone(), &mut scope)?;
    let gradients = scope.graph_mut().add_gradients(None, &[y.into()], &[x.into()], None)?;
    let gradient = gradients[0].as_ref().ok_or("no gradient")?;
    let mut run = SessionRunArgs::new();
    let fetch = run.request_fetch(&gradient.operation, gradient.index);
    Session::new(&SessionOptions::new(), &scope.graph())?.run(&mut run)?;
    Ok(run.fetch(fetch)?)
}

fn eager_upper(text: &str) -> Result<Tensor<String>> {
    let context = eager::Context::new(eager::ContextOptions::new())?;
    let text = Tensor::from(text.to_owned()).freeze();
    let upper = eager::raw_ops::string_upper(&context, &text)?.resolve::<String>()?;
    Ok(Tensor::from(upper[0].clone()))
}

fn main() -> Result<()> {
    let model = std::env::args().nth(1).ok_or("no model given")?;
    println!("y = {}", saved_model(&model)?[0]);
    println!("gradient = {}", gradient_of_square(3.0)?[0]);
    println!("{}", eager_upper("a string too long to fit in its cell")?[0]);
    println!("{}", saved_model("absent").is_err_and(|e| e.to_string().contains("NotFound")));

    // SAFETY: the format is a C string, and matches its argument.
    unsafe { TF_Log(2, c"logged %d".as_ptr(), 7) };
    let _ = std::panic::catch_unwind(|| panic!("the program's own panic"));
    Ok(())
}
