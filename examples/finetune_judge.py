"""Fine-tunes a causal language model on a dataset of prompts and answers. See docs/prompts.md."""

import argparse

from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

from pipeline import Collator, open_dataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", help="built with --layout prompt, --answer and --split train=...,validation=...")
parser.add_argument("out", help="the folder for the fine-tuned model")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="one with the dataset's tokenizer")
parser.add_argument("--epochs", type=float, default=1)
parser.add_argument("--learning-rate", type=float, default=5e-5)
arguments = parser.parse_args()

dataset = open_dataset(arguments.dataset)
if not {"train", "validation"} <= set(dataset) or not dataset["train"].shape.has_answers:
    parser.error("build the dataset with --layout prompt, --answer and --split train=0.9,validation=0.1")

trainer = Trainer(
    model=AutoModelForCausalLM.from_pretrained(arguments.model, dtype="float32"),
    args=TrainingArguments(
        arguments.out,
        num_train_epochs=arguments.epochs,
        learning_rate=arguments.learning_rate,
        save_strategy="no",
        report_to="none",
    ),
    train_dataset=dataset["train"],
    eval_dataset=dataset["validation"],
    data_collator=Collator(arguments.dataset),  # Its labels are -100 over the prompt, so only answers are learned.
)
before = trainer.evaluate()["eval_loss"]
trainer.train()
after = trainer.evaluate()["eval_loss"]
trainer.save_model()
print(f"Loss on the validation answers: {before:.3f} before, {after:.3f} after")
