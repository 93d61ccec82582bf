"""Loads files into a table from the tasks of a Spark job, and publishes them in one commit.

    spark-submit spark_fanout.py TABLE LOAD FILE...

The table must exist. Every executor needs hudictl, and must reach the table and the files. LOAD names this load, such as
a date. Each file is written once under that name, however often a task or the whole job is run.
"""

import argparse
import subprocess
import time

from pyspark.sql import SparkSession

SAFE_TO_RETRY = {11, 14}


def run(command: list[str]) -> None:
    """Outwaits a busy table. Any other failure fails the task, which Spark then runs again."""
    for pause in (1, 2, 4, 8, 0):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode not in SAFE_TO_RETRY:
            break
        time.sleep(pause)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)}: exit {done.returncode}: {done.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table")
    parser.add_argument("load")
    parser.add_argument("files", nargs="+")
    parser.add_argument("--pipeline", default="fanout", help="one that no other job uses")
    parser.add_argument("--hudictl", default="hudictl", help="the program's path")
    args = parser.parse_args()
    where = [args.table, "--pipeline", args.pipeline]

    def stage(file: str) -> None:
        # The id names the input and not the attempt, so a retried or speculative task adds no row.
        run([args.hudictl, "write", *where, file, "--op", "insert", "--no-commit", "--id", f"{args.load}/{file}"])

    spark = SparkSession.builder.appName(f"load {args.load}").getOrCreate()
    spark.sparkContext.parallelize(args.files, len(args.files)).foreach(stage)
    run([args.hudictl, "commit", *where, "--flush"])


if __name__ == "__main__":
    main()
