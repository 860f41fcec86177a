"""ESMM written for speed in PyTorch: one sparse table, one first layer for both towers, and fused Adam."""

from stopwatch import timed

with timed("import"):
    import numpy as np
    import torch
    from esmm_stages import Stages
    from torch import nn

stages = Stages()
table_optimizer, table_rate, tower_rate = stages.settings
ids, test_ids = (torch.tensor(stages.work[name] + stages.offsets[:-1]) for name in ("ids", "test_ids"))
click, conversion = (torch.tensor(labels, dtype=torch.float32) for labels in (stages.click, stages.conversion))
torch.sparse.check_sparse_tensor_invariants.disable()


class ESMM(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        start = torch.empty(int(stages.offsets[-1]), 18).normal_(std=0.01)
        self.table = nn.Embedding.from_pretrained(start, freeze=False, sparse=True)
        self.first = nn.Linear(18 * ids.shape[1], 400)
        self.rest = nn.ModuleList(nn.Sequential(nn.Linear(200, 80), nn.ReLU(True), nn.Linear(80, 1)) for _ in range(2))
        for tower, rate in zip(self.rest, stages.base_rates, strict=True):
            nn.init.constant_(tower[-1].bias, np.log(rate / (1 - rate)))
        self.optimizers = (
            getattr(torch.optim, table_optimizer)(self.table.parameters(), lr=float(table_rate)),
            torch.optim.Adam([*self.first.parameters(), *self.rest.parameters()], lr=float(tower_rate), fused=True),
        )

    def forward(self, ids):
        halves = self.first(self.table(ids).flatten(1)).relu_().chunk(2, dim=1)
        return [tower(half)[:, 0] for tower, half in zip(self.rest, halves, strict=True)]


def prepare(stage):
    return [
        (ids[rows], click[rows], conversion[rows]) for rows in torch.tensor(stages.rows(stage)).split(stages.batch_size)
    ]


def train(model, batches):
    cross_entropy = nn.functional.binary_cross_entropy
    for batch, clicked, converted in batches:
        ctr_logit, cvr_logit = model(batch)
        ctr = (ctr_logit - np.log(stages.kept)).sigmoid()
        model.zero_grad()
        (cross_entropy(ctr, clicked) + cross_entropy(ctr * cvr_logit.sigmoid(), converted)).backward()
        for optimizer in model.optimizers:
            optimizer.step()
    return model


@torch.no_grad()
def predict(model):
    return torch.cat([torch.stack(model(batch)).sigmoid().prod(0) for batch in test_ids.split(4096)]).numpy()


stages.run(ESMM, prepare, train, predict)
