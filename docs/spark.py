"""Marks each user's first event in Spark. Usage: spark.py --redis URL, with cohortkit on the path."""

import os
import shlex
import sys

from pyspark.sql import SparkSession, functions as f


def mark_first_seen(events, url):
    """The events, with is_new. A task that Spark runs again gets the same marks."""
    command = ["cohortkit", "first-seen", "--store", url, "--user", "user_id", "--event-id", "event_id"]
    rows = events.select(f.to_json(f.struct("*"), {"ignoreNullFields": False})).rdd.map(lambda row: row[0])
    marked = rows.pipe(shlex.join(command), env={"PATH": os.environ["PATH"]}, checkCode=True)
    return events.sparkSession.read.schema(f"{events.schema.toDDL()}, is_new BOOLEAN").json(marked)


if __name__ == "__main__":
    spark = SparkSession.builder.master("local[2]").config("spark.driver.host", "127.0.0.1")
    spark = spark.config("spark.ui.enabled", False).getOrCreate()
    user = f.concat(f.lit("user-"), f.pmod(f.hash("id"), f.lit(50_000)))
    events = spark.range(200_000, numPartitions=8).select(f.col("id").alias("event_id"), user.alias("user_id"))
    marked = mark_first_seen(events, sys.argv[-1])

    # Nothing is cached, so each of these runs every partition again.
    firsts, again = (sorted(marked.where("is_new").collect()) for _ in range(2))
    users = events.select("user_id").distinct().count()
    assert marked.count() == 200_000 and firsts == again
    assert len(firsts) == len({row.user_id for row in firsts}) == users
    print(f"One first event for each of {users:,} users, and the same ones on a second run")
