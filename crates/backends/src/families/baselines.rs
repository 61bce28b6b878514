//! What people run on Redis without cohortkit: one plain key for each set, and the server's own
//! Bloom filter. They hold users' ids as text, so none has a dictionary.

use cohortkit_core::{Error, Operation, Result};
use cohortkit_redis::{Recipe, Redis, SERVER_BLOOM};

use super::{
    Family, Kind, Role, Sizes,
    hll::{HllModel, REDIS_PRECISION},
};
use crate::{
    constructors::Constructors,
    model::{FalsePositives, IdShape, Medium, Members, Model, Setting, jemalloc_size},
};

pub const PLAIN_SET: Family = Family {
    kind: Kind::PlainSet,
    name: "plain-set",
    about: "plain-set is one Redis set of raw ids for each period.",
    role: Role::Baseline(Some(Recipe::Set)),
    sizes: None,
    constructors: |_| Ok(of_recipe(Recipe::Set)),
    model: |_, setting| Ok(Box::new(PlainSetModel { ids: setting.ids })),
};

pub const PLAIN_BITMAP: Family = Family {
    kind: Kind::PlainBitmap,
    name: "plain-bitmap",
    about: "plain-bitmap is one Redis string for each period, with a bit at each user's own id.",
    role: Role::Baseline(Some(Recipe::Bitmap)),
    sizes: None,
    constructors: |_| Ok(of_recipe(Recipe::Bitmap)),
    model: |_, setting| Ok(Box::new(PlainBitmapModel { setting: *setting })),
};

pub const PLAIN_HLL: Family = Family {
    kind: Kind::PlainHll,
    name: "plain-hll",
    about: "plain-hll is one Redis HyperLogLog for each period, counted by PFCOUNT.",
    role: Role::Baseline(Some(Recipe::HyperLogLog)),
    sizes: None,
    constructors: |_| Ok(of_recipe(Recipe::HyperLogLog)),
    model: |_, setting| {
        let setting = Setting { counts_on_server: true, ..*setting };
        Ok(Box::new(HllModel::new(REDIS_PRECISION, &setting)?))
    },
};

pub const SERVER_FILTER: Family = Family {
    kind: Kind::ServerBloom,
    name: "bf",
    about: "bf-0.01 is the server's own Bloom filter of raw ids, reserved with an error rate of 1%.",
    role: Role::Baseline(None),
    sizes: Some(Sizes { prefix: "", default: 0.01, compared: &[0.01], all: Vec::new }),
    constructors: of_server_filter,
    model: |error_rate, setting| Ok(Box::new(ServerFilterModel { error_rate, setting: *setting })),
};

pub const FILTER_COMMANDS: &[(&str, &str)] = &[
    ("Make the filter", "BF.RESERVE seen ERROR_RATE CAPACITY"),
    ("Detect new users (each reply is 1)", "BF.MADD seen ID ..."),
];

fn of_recipe(recipe: Recipe) -> Constructors {
    Constructors {
        baseline: Some(Box::new(move |redis, _| redis.recipe(recipe))),
        ..Constructors::none(recipe.capabilities())
    }
}

fn of_server_filter(error_rate: f64) -> Result<Constructors> {
    if !(error_rate > 0.0 && error_rate < 1.0) {
        let cause = format!("a filter's error rate is between 0 and 1, not {error_rate}");
        return Err(Error::Invalid(cause));
    }
    let open = move |redis: &Redis, capacity| {
        if redis.has_bloom_commands()? {
            return redis.server_bloom(capacity, error_rate);
        }
        let reason = "this server has no BF.* commands";
        let operation = Operation::TestAndAdd;
        Err(Error::Unsupported { backend: SERVER_BLOOM.backend, operation, reason })
    };
    Ok(Constructors { baseline: Some(Box::new(open)), ..Constructors::none(SERVER_BLOOM) })
}

/// The layout is that of Redis 7.0. Later servers take about 40% less for a large set.
struct PlainSetModel {
    ids: IdShape,
}

impl Model for PlainSetModel {
    fn set_bytes(&self, set: &Members) -> f64 {
        let members = set.count();
        // Up to 512 signed 64-bit integers are kept as an array of the narrowest type that fits.
        let widths = [(2.0, i16::MAX as f64), (4.0, i32::MAX as f64), (8.0, i64::MAX as f64)];
        let highest = self.ids.integers.map_or(f64::INFINITY, |integers| integers.highest);
        let width = widths.into_iter().find(|(_, limit)| highest <= *limit);
        if let Some((width, _)) = width.filter(|_| members <= 512.0) {
            return Medium::Redis.value_of(members, |members| 2.0 + width * members);
        }
        // A member of a hash table is an entry and a string. The table of buckets doubles when it
        // is full, and the old one stays until later commands have emptied it.
        let member = 24.0 + jemalloc_size(self.ids.text_bytes + 2.0);
        let buckets = members.max(4.0).log2().ceil().exp2();
        let old_buckets = if members < 0.8 * buckets { buckets / 2.0 } else { 0.0 };
        let table = members * member + 8.0 * (buckets + old_buckets) * members.min(1.0);
        Medium::Redis.value_of(members, |_| 56.0) + table
    }
}

struct PlainBitmapModel {
    setting: Setting,
}

impl Model for PlainBitmapModel {
    /// A string is as long as its highest member's id.
    fn set_bytes(&self, set: &Members) -> f64 {
        let Some(integers) = self.setting.ids.integers else { return 0.0 };
        let last = set.0.iter().rposition(|group| group.share > 0.0).map_or(0, |last| last + 1);
        let joined: f64 = set.0[..last].iter().map(|group| group.users).sum();
        let yet_to_join = integers.range * integers.ordered * (1.0 - joined / self.setting.users);
        let length = (integers.highest - yet_to_join) / 8.0;
        // A string that has grown keeps spare room: up to its length again, or up to a megabyte.
        let spare = length.min(1e6) / 2.0;
        Medium::Redis.value_of(set.count(), |_| length + spare)
    }
}

struct ServerFilterModel {
    error_rate: f64,
    setting: Setting,
}

impl ServerFilterModel {
    /// RedisBloom gives its first filter half of the error rate, to leave room for growth.
    fn rate_when_full(&self) -> f64 {
        self.error_rate / 2.0
    }
}

impl Model for ServerFilterModel {
    fn set_bytes(&self, _: &Members) -> f64 {
        let bits_per_id = -self.rate_when_full().ln() / std::f64::consts::LN_2.powi(2);
        self.setting.capacity as f64 * bits_per_id / 8.0
    }

    fn false_positives(&self) -> FalsePositives {
        FalsePositives { when_full: self.rate_when_full(), bound: self.error_rate }
    }
}
