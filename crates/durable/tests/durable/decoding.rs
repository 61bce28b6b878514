//! Values that pass their checksums and are wrong all the same give errors, and never a panic.

use cohortkit_core::hash_id;

use super::*;

#[test]
fn no_changed_or_shortened_value_causes_a_panic() {
    let users = ["ada", "7", "0f8fad5b-d9cb-469f-a165-70867728950e", &"long".repeat(80)];
    let filled = || {
        let world = World::with_nodes(0, 2);
        write(&mut open(world.client()).unwrap(), &[day(0), day(1)], &users).unwrap();
        world
    };
    let values = Vec::from_iter(filled().snapshot());
    let mut refusals = 0;
    for seed in 0..600 {
        let draw = |purpose: u64, bound: usize| hash_id(seed << 8 | purpose) as usize % bound;
        let ((path, part), value) = &values[draw(0, values.len())];
        let mut content = value[..value.len() - 8].to_vec();
        let position = draw(1, content.len());
        match draw(2, 3) {
            0 => content.truncate(position),
            _ => content[position] ^= 1 << draw(3, 8),
        }
        let world = filled();
        world.put(path, *part, content);
        let use_everything = || {
            let mut store = open(world.client())?;
            store.members(&store.keys()?, |_, _| Ok::<_, Error>(()))?;
            write(&mut store, &[day(1), day(2)], &users)?;
            store.drop_before(day(1))?;
            store.forget(&Ids::from_iter(users))?;
            store.check()
        };
        refusals += usize::from(use_everything().is_err());
    }
    assert!(refusals > 200, "only {refusals} were noticed");
}
