"""
Cohort's jobs, as the users of other tools do them: `python peers.py FUNCTION [ARGUMENT...]`, in the folder of
the inputs. Each function imports what it needs, since that is part of its time.
"""

import json
import sys

DATABASE = ".cohort/cohort.db"
BATCH = 64


def read_rows(file):
    with open(file) as lines:
        return [json.loads(line) for line in lines]


def load_dataset():
    import datasets

    print(datasets.load_dataset("json", data_files="train.jsonl", cache_dir="datasets-cache"))


def import_transformers():
    from transformers import AutoModelForCausalLM

    print(AutoModelForCausalLM)


def math_verify():
    from math_verify import parse, verify

    for row in read_rows("outputs.jsonl"):
        print(verify(parse(f"${row['gold']}$"), parse(row["output"])))


def fetch_rows(sql):
    import sqlite3

    cursor = sqlite3.connect(DATABASE).execute(sql)
    names = [column[0] for column in cursor.description]
    print(len([dict(zip(names, row, strict=True)) for row in cursor]))


def write_csv(sql):
    import csv
    import sqlite3

    csv.writer(sys.stdout).writerows(sqlite3.connect(DATABASE).execute(sql))


def read_frame(sql):
    import sqlite3

    import pandas

    return pandas.read_sql(sql, sqlite3.connect(DATABASE))


def write_json_lines(sql):
    read_frame(sql).to_json(sys.stdout, orient="records", lines=True)


def write_parquet(sql):
    read_frame(sql).to_parquet("peer.parquet")


def compare():
    scores = read_frame(
        "SELECT variant, round, value FROM metric_history JOIN run_history USING (run) "
        "WHERE name LIKE '%held-out/pass@1'"
    )
    print(scores.groupby(["variant", "round"]).value.agg(["mean", "sem"]))


def generate(file, samples, *models):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    system = {"role": "system", "content": "Answer."}
    chats = [[system, {"role": "user", "content": row["problem"]}] for row in read_rows(file)]
    for folder in models:
        tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
        model = AutoModelForCausalLM.from_pretrained(folder)
        for first in range(0, len(chats), BATCH):
            batch = tokenizer.apply_chat_template(
                chats[first : first + BATCH], add_generation_prompt=True, padding=True, return_tensors="pt"
            )
            tokens = model.generate(
                **batch, do_sample=True, max_new_tokens=4, num_return_sequences=int(samples)
            )
            print(tokenizer.batch_decode(tokens[:, batch["input_ids"].shape[1] :]))


def merge():
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained("a"), "adapter")
    model.merge_and_unload().save_pretrained("peer-merged")


def track():
    import itertools
    import sqlite3

    import wandb

    run = wandb.init(project="bench")
    sql = "SELECT round, name, policy, stage, value FROM metric_history WHERE run = 'long' ORDER BY round"
    for _, rows in itertools.groupby(sqlite3.connect(DATABASE).execute(sql), key=lambda row: row[0]):
        run.log({f"{name}/{policy}/{stage}": value for _, name, policy, stage, value in rows})
    run.finish()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
