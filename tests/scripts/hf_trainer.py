"""Fine-tune a small BERT classifier with the Hugging Face Trainer."""

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments, set_seed

set_seed(0)


class Reviews(torch.utils.data.Dataset):
    """Random token ids, padded to 128."""

    def __init__(self, size):
        self.ids = torch.randint(1, 8000, (size, 128))
        self.mask = (torch.arange(128) < torch.randint(32, 128, (size, 1))).long()
        self.labels = torch.randint(0, 2, (size,))

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, i):
        return {"input_ids": self.ids[i] * self.mask[i], "attention_mask": self.mask[i], "labels": self.labels[i]}


def compute_metrics(prediction):
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean()}


config = BertConfig(
    vocab_size=8000, hidden_size=256, num_hidden_layers=4, num_attention_heads=4, intermediate_size=1024
)
arguments = TrainingArguments(
    output_dir="results",
    max_steps=3,
    per_device_train_batch_size=16,
    per_device_eval_batch_size=32,
    bf16=torch.cuda.is_available(),
    logging_steps=1,
    eval_strategy="steps",
    eval_steps=3,
    save_steps=3,
    report_to="none",
)
trainer = Trainer(
    model=BertForSequenceClassification(config),
    args=arguments,
    train_dataset=Reviews(64),
    eval_dataset=Reviews(64),
    compute_metrics=compute_metrics,
)
trainer.train()
trainer.save_model("final")
