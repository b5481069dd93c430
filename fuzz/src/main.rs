//! libFuzzer's entry. `FUZZ_TARGET` names the target, and `FUZZ_SEEDS` a folder to write its seeds to.

#![no_main]

use std::sync::LazyLock;

use tfproto_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(
    init: {
        let folder = std::path::PathBuf::from(std::env::var_os("FUZZ_SEEDS").expect("FUZZ_SEEDS is set"));
        for seed in 0..1000 {
            let input = (TARGET.seed)(&mut fastrand::Rng::with_seed(seed));
            std::fs::write(folder.join(format!("seed-{seed}")), input).expect("the folder can be written");
        }
    },
    |input: &[u8]| (TARGET.check)(input)
);
