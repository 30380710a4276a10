//! `doctor`, on programs and stand-in libraries that are compiled here. `ctests/installed` tests
//! it, and `compare`, with the real library.

use std::process::Command;

use serde_json::{Value, json};

use super::{Scratch, echo};

const LIBRARY: &str = "-shared -fPIC -Wl,-soname,libtensorflow.so.2";

impl Scratch {
    fn compile(&self, output: &str, source: &str, flags: &str) -> &Scratch {
        let mut cc = Command::new("cc");
        cc.current_dir(&self.write(&format!("{output}.c"), source).0).args([
            &format!("{output}.c"),
            "-o",
            output,
        ]);
        assert!(cc.args(flags.split_whitespace()).status().unwrap().success(), "{output}");
        self
    }

    /// A program that calls `function`, and would leave the file `ran` behind.
    fn program(&self, name: &str, function: &str, flags: &str) -> &Scratch {
        let main = format!(
            "int {function}(void); int main(void) {{ fopen(\"ran\", \"w\"); return {function}(); \
             }}"
        );
        self.compile(name, &format!("#include <stdio.h>\n{main}"), flags)
    }

    fn diagnose(&self, program: &str, environment: &[(&str, &str)]) -> Value {
        let mut command = self.command(&format!("doctor {program} --library ours --json"));
        let output = command
            .env_remove("LD_LIBRARY_PATH")
            .envs(environment.iter().copied())
            .output()
            .unwrap();
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

/// The function `TF_Which` gives 1 in the other library, and 2 in ours.
fn with_libraries() -> Scratch {
    let scratch = Scratch::new();
    let theirs = "int TF_Which(void) { return 1; } int TF_Rare(void) { return 0; } int \
                  helper(void) { return 0; }";
    let ours = "int TF_Which(void) { return 2; } int FF_Version(void) { return 0; }";
    scratch.compile("other/libtensorflow.so.2", theirs, LIBRARY).compile(
        "ours/libtensorflow.so.2",
        ours,
        LIBRARY,
    );
    scratch
}

#[test]
fn the_advice_switches_the_program() {
    let scratch = with_libraries();
    let wrapper = "int TF_Which(void); int wrapped(void) { return TF_Which(); }";
    scratch.compile("other/libwrapper.so", wrapper, "-shared -fPIC other/libtensorflow.so.2");
    let direct = ("TF_Which", "other/libtensorflow.so.2");
    let wrapped = ("wrapped", "-Lother -lwrapper -Wl,-rpath-link,other");
    let cases = [
        (
            direct,
            "-Wl,--enable-new-dtags,-rpath,$ORIGIN/other",
            json!("RUNPATH"),
            "LD_LIBRARY_PATH",
        ),
        (direct, "-Wl,--disable-new-dtags,-rpath,${ORIGIN}/other", json!("RPATH"), "LD_PRELOAD"),
        (wrapped, "-Wl,--disable-new-dtags,-rpath,$ORIGIN/other", json!("RPATH"), "LD_PRELOAD"),
    ];
    for ((function, library), flags, route, variable) in cases {
        let before =
            scratch.program("app", function, &format!("{library} {flags}")).diagnose("app", &[]);
        let ran = scratch.0.path().join("ran");
        assert!(!ran.exists(), "doctor ran the program");
        assert_eq!(
            [&before["libraries"][0]["found_by"], &before["imports"]],
            [&route, &json!(["TF_Which"])]
        );
        assert_eq!(before["switch"]["variable"], variable, "{flags}");

        let setting = [(variable, before["switch"]["value"].as_str().unwrap())];
        let mut app = Command::new(scratch.0.path().join("app"));
        assert_eq!(
            app.current_dir(&scratch.0).envs(setting).status().unwrap().code(),
            Some(2),
            "{flags}"
        );
        std::fs::remove_file(ran).unwrap();
        let after = scratch.diagnose("app", &setting);
        assert_eq!(
            [&after["libraries"][0]["is_ferroflow"], &after["switch"]],
            [&json!(true), &Value::Null]
        );
    }
}

#[test]
fn what_ferroflow_lacks_is_named() {
    let scratch = with_libraries();
    let which = "int TF_Which(void) { return 1; }";
    scratch.compile(
        "other/libtensorflow.so.1",
        which,
        "-shared -fPIC -Wl,-soname,libtensorflow.so.1",
    );
    scratch.write("versions", "NEW { *; };").compile(
        "new.so",
        which,
        &format!("{LIBRARY},--version-script=versions"),
    );
    let cases = [
        ("TF_Rare", "other/libtensorflow.so.2", "TF_Rare"),
        ("helper", "other/libtensorflow.so.2", "helper"),
        ("TF_Which", "other/libtensorflow.so.1", "libtensorflow.so.1"),
        ("TF_Which", "new.so", "TF_Which@NEW"),
    ];
    for (function, library, missing) in cases {
        let report = scratch
            .program("app", function, library)
            .diagnose("app", &[("LD_LIBRARY_PATH", "other")]);
        assert_eq!([&report["missing"], &report["switch"]], [&json!([missing]), &Value::Null]);
    }
    assert!(
        scratch
            .program("plain", "getpid", "")
            .succeeds("doctor plain --library ours")
            .contains("links to no")
    );
}

#[test]
fn wrong_files_are_refused() {
    let scratch = with_libraries();
    let program = std::fs::read(scratch.program("app", "getpid", "").0.path().join("app")).unwrap();
    scratch
        .write("cut", &program[..200])
        .write("script", "#!/bin/sh\n")
        .write("app.exe", "MZ\0\0")
        .write("g.pbtxt", echo("DT_FLOAT"));
    let cases = [
        ("doctor absent --library ours", "absent"),
        ("doctor script --library ours", "not an ELF program"),
        ("doctor app.exe --library ours", "is for Windows"),
        ("doctor cut --library ours", "damaged or cut short"),
        ("doctor ours --library ours", "is not a file"),
        ("doctor app --library other", "is not ferroflow's library"),
        ("compare g.pbtxt --shape 2 --library ours --with absent", "absent is no file"),
        ("compare g.pbtxt --shape 2 --library ours --with other", "it lacks TF_Version"),
        ("compare g.pbtxt --shape 2 --library script --with other", "it does not load"),
    ];
    cases.iter().for_each(|(arguments, fragment)| scratch.fails(arguments, fragment));
}
