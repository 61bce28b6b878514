//! Who is in a sample, and how often its intervals hold the truth.

use cohortkit_core::{Estimate, Id, IdMap, IdSpace, Ids, Sample, hash_id};

const RATES: [f64; 7] = [0.001, 0.01, 0.05, 0.2, 0.5, 0.9, 0.99];

fn sample(rate: f64) -> Sample {
    Sample::new(rate).unwrap()
}

/// The logarithms of 0!, 1!, 2! and so on.
struct Factorials(Vec<f64>);

impl Factorials {
    fn up_to(limit: u64) -> Self {
        let mut logarithms = vec![0.0];
        for number in 1..=limit {
            logarithms.push(logarithms[number as usize - 1] + (number as f64).ln());
        }
        Self(logarithms)
    }

    /// The chance that exactly `sampled` of `users` are in a sample.
    fn binomial(&self, sampled: u64, users: u64, rate: f64) -> f64 {
        let others = users - sampled;
        let ways = self.0[users as usize] - self.0[sampled as usize] - self.0[others as usize];
        (ways + sampled as f64 * rate.ln() + others as f64 * (1.0 - rate).ln()).exp()
    }
}

#[test]
fn a_rate_is_above_0_and_up_to_1() {
    for rate in [0.0, -0.1, 1.000_001, 1e-300, f64::NAN, f64::INFINITY] {
        assert!(Sample::new(rate).is_err(), "{rate}");
    }
}

/// Stored samples depend on these values, which are from the reference XXH3.
#[test]
fn the_hash_never_changes() {
    let users = ["17850", "0a1b2c3d-0000-4000-8000-00000000000f", "ada@example.com"];
    let hashes = users.map(|user| Sample::hash(Id::from(user)));
    assert_eq!(hashes, [0x60b2_d5b5_3773_d0a5, 0x2ae5_764b_3b60_52bf, 0xd086_ad76_2442_79b6]);
    assert_eq!(sample(0.25).threshold(), 1 << 62);
}

#[test]
fn the_stand_in_is_in_no_sample_that_leaves_anyone_out() {
    assert!(!sample(1.0_f64.next_down()).contains(Sample::STAND_IN));
}

#[test]
fn patterns_in_the_ids_do_not_bias_a_sample() {
    const USERS: u64 = 40_000;
    let texts = Vec::from_iter((0..USERS).map(|user| format!("user{user}")));
    let patterns: [Ids; 6] = [
        (0..USERS).collect(),
        (0..USERS).map(|user| user * 1000).collect(),
        (0..USERS).map(|user| user << 40).collect(),
        (0..USERS).map(|user| Id::Uuid(u128::from(user) << 80)).collect(),
        texts.iter().collect(),
        // These are the users whom a sketch would put first.
        (0..).filter(|&user| hash_id(user) < u64::MAX / 8).take(USERS as usize).collect(),
    ];
    for (pattern, users) in patterns.iter().enumerate() {
        for rate in [0.01, 0.1, 0.5] {
            let sampled = sample(rate).select(users).0.len() as f64;
            let expected = USERS as f64 * rate;
            let deviation = (expected * (1.0 - rate)).sqrt();
            assert!((sampled - expected).abs() < 3.5 * deviation, "{pattern} at {rate}: {sampled}");
        }
    }
}

#[test]
fn a_map_numbers_only_the_sampled_users_and_samples_nest() {
    let users = Ids::from_iter((0..3000).chain(0..3000));
    let ids = IdMap::new(IdSpace::Sampled(sample(0.1))).resolve(&users).unwrap();
    assert_eq!(ids[..3000], ids[3000..]);
    let mut next = 0;
    for (user, &id) in (0..3000).zip(&ids) {
        if sample(0.1).contains(user) {
            assert!(sample(0.11).contains(user));
            assert_eq!(id, next);
            next += 1;
        } else {
            assert_eq!(id, Sample::OUTSIDE);
        }
    }
    assert!((250..350).contains(&next));
}

#[test]
fn a_sampled_zero_is_not_certain_unless_everyone_is_kept() {
    for rate in RATES {
        let none = sample(rate).estimate(0);
        assert!(none.value == 0.0 && none.low == 0.0 && none.high > 0.0);
        assert_eq!(sample(rate).share(0, 0), None);
        assert!(sample(rate).share(0, 5).unwrap().high > 0.0);
    }
    assert_eq!(sample(1.0).estimate(0), Estimate::exact(0));
    assert_eq!(sample(1.0).share(1, 4), Some(Estimate::new(0.25, 0.25, 0.25)));
}

/// The coverage is summed over every possible outcome, so nothing here is random.
#[test]
fn counts_are_covered_at_every_size() {
    let factorials = Factorials::up_to(20_000);
    for rate in RATES {
        let sample = sample(rate);
        let coverage = |users: u64| -> f64 {
            let covered = (0..=users).filter(|&sampled| sample.estimate(sampled).contains(users));
            covered.map(|sampled| factorials.binomial(sampled, users, rate)).sum()
        };
        let sizes = (0..400).chain((400..5000).step_by(37));
        let least = sizes.map(coverage).fold(1.0, f64::min);
        println!("counts at {rate}: at least {least:.4}, and {:.4} of 20,000", coverage(20_000));
        assert!(least >= 0.93, "{least} at {rate}");
        assert!(coverage(20_000) < 0.97, "the intervals at {rate} are needlessly wide");
    }
}

#[test]
fn shares_are_covered_at_every_size() {
    let factorials = Factorials::up_to(1000);
    let mut cases = Vec::new();
    for whole in 1..=30 {
        cases.extend((0..=whole).map(|part| (part, whole)));
    }
    for whole in [100, 300, 1000] {
        cases.extend([1, 2, 3, 5, 10, 17, whole / 4, whole / 2].map(|part| (part, whole)));
    }
    for rate in RATES {
        let coverages =
            cases.iter().map(|&(part, whole)| share_coverage(&factorials, rate, part, whole));
        let least = coverages.fold(1.0, f64::min);
        println!("shares at {rate}: at least {least:.4}");
        assert!(least >= 0.93, "{least} at {rate}");
    }
    // Without the finite-population correction this would be almost 1.
    assert!(share_coverage(&factorials, 0.5, 500, 1000) < 0.97);
}

/// The chance that a share's interval holds the truth, given that anyone was sampled.
fn share_coverage(factorials: &Factorials, rate: f64, part: u64, whole: u64) -> f64 {
    let likely = |users: u64| {
        let chances =
            (0..=users).map(|sampled| (sampled, factorials.binomial(sampled, users, rate)));
        Vec::from_iter(chances.filter(|(_, chance)| *chance > 1e-9))
    };
    let truth = part as f64 / whole as f64;
    let outcomes_outside = likely(whole - part);
    let mut covered = 0.0;
    let mut answered = 0.0;
    for (inside, chance_inside) in likely(part) {
        for &(outside, chance_outside) in &outcomes_outside {
            let Some(share) = sample(rate).share(inside, inside + outside) else { continue };
            answered += chance_inside * chance_outside;
            if (share.low..=share.high).contains(&truth) {
                covered += chance_inside * chance_outside;
            }
        }
    }
    covered / answered
}
