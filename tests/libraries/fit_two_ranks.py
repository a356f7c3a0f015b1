"""Trains with two of Lightning's ranks on the CPU. Each writes to $NOTES the examples that it saw."""

import os

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        with open(os.environ["NOTES"] + "/seen", "a") as file:
            file.write(f"{int(batch.item())}\n")
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


trainer = lightning.Trainer(
    accelerator="cpu", devices=2, max_epochs=1, logger=False, enable_checkpointing=False, enable_progress_bar=False
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.arange(8.0)[:, None]))
