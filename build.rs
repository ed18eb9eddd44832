//! Rebuilds the binary when the migrations change.

fn main() {
    // A new migration is a new file, which the compiler would not notice by itself.
    println!("cargo::rerun-if-changed=migrations");
}
