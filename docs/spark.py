"""Marks each user's first event in Spark. Usage: spark.py --redis URL, with cohortkit on the path."""

import os
import sys

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

# Spark's own JSON formats stop at milliseconds.
TIMES = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


def mark_first_seen(events: DataFrame, url: str) -> DataFrame:
    """Returns the events with is_new. A task that Spark runs again gets the same marks."""
    command = "cohortkit first-seen --user user_id --event-id event_id"
    # Spark prints the command of a task that fails, and the URL may hold a password.
    environment = {"PATH": os.environ["PATH"], "COHORTKIT_STORE": url}
    rows = events.select(f.to_json(f.struct("*"), {"ignoreNullFields": "false", **TIMES}))
    marked = rows.rdd.map(lambda row: row[0]).pipe(command, env=environment, checkCode=True)
    schema = f"{events.schema.toDDL()}, is_new BOOLEAN"
    return events.sparkSession.read.schema(schema).options(**TIMES).json(marked)


if __name__ == "__main__":
    builder = SparkSession.builder.master("local[2]").config("spark.driver.host", "127.0.0.1")
    spark = builder.config("spark.ui.enabled", False).getOrCreate()
    events = spark.range(200_000, numPartitions=8).select(
        f.col("id").alias("event_id"),
        f.concat(f.lit("user-"), f.pmod(f.hash("id"), f.lit(50_000))).alias("user_id"),
        f.timestamp_micros(f.col("id") + 1_780_272_000_000_000).alias("time"),
    )
    marked = mark_first_seen(events, sys.argv[-1])

    # Nothing is cached, so each of these runs every partition again.
    firsts, again = (sorted(marked.where("is_new").collect()) for _ in range(2))
    users = events.select("user_id").distinct().count()
    assert marked.count() == 200_000 and firsts == again
    assert events.exceptAll(marked.drop("is_new")).isEmpty()
    assert len(firsts) == len({row.user_id for row in firsts}) == users
    print(f"One first event for each of {users:,} users, and the same ones on a second run")
