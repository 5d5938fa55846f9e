//! Link settings of the program `ase`. A program that embeds the library is not affected.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // A position-independent program would patch 150,000 addresses at each start, most of them V8's, and so copy
    // every page that holds one. The official builds of Node.js are linked the same way.
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo:rustc-link-arg-bins=-no-pie");
    }
}
