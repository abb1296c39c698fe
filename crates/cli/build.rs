//! Links the binary for a fixed address. Moving it to a random one means patching 30,000 pointers at every start, of the
//! engine and of each worker, which is a sixth of a short run. Libraries, heap and stacks still move.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
