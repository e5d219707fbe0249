"""Trains the hybrid detector in PyTorch, on any device, for `evloom run hybrid_detect`.

Each labelled window stands alone, so the LSTMs' memory is reset for each.
"""

import argparse
from itertools import chain, islice, repeat

import evloom
import torch
from evloom.models import hybrid, yolox


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a data set of boxes, or simulated")
    parser.add_argument("output", help="where the weights go, as .safetensors")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rate", type=float, default=2e-4)
    parser.add_argument("--workers", type=int, default=4)
    given = parser.parse_args()

    prepare = evloom.Pipeline("random_flip", "stacked_histogram:halve=never")
    data = evloom.BoxDataset(given.data, "train", prepare)
    loader = torch.utils.data.DataLoader(
        data, given.batch, shuffle=True, num_workers=given.workers, collate_fn=data.collate
    )
    model = hybrid.Hybrid(given.width, classes=len(data.classes)).to(given.device)
    model.expect_few_objects()
    optimiser = torch.optim.AdamW(model.parameters(), given.rate, weight_decay=0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, given.steps)

    batches = islice(chain.from_iterable(repeat(loader)), given.steps)
    for step, (counts, boxes) in enumerate(batches, 1):
        levels, _ = model(counts.to(given.device).transpose(0, 1).float())
        labels = [yolox.labels_of(rows.to(given.device)) for rows in boxes]
        loss = yolox.loss(levels, labels)["total"]
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_value_(model.parameters(), 1)
        optimiser.step()
        schedule.step()
        if step % 100 == 0 or step == given.steps:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
            model.save(given.output, data.classes)


if __name__ == "__main__":
    main()
